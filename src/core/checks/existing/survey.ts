import { storageVersionOf } from "../../k8s/crd.js";
import { keyOf, versionOf } from "../../k8s/object.js";
import { counted, shortened } from "../../primitives/index.js";
import { numberAt } from "../../primitives/json.js";
import { type ExistingObject, UnlistableError } from "../../release/existing-objects.js";
import type { NotChecked } from "../../release/finding.js";
import { type CrdChange, crdChanges, droppedStoredVersions, serves, treatsAlike } from "../crd-changes.js";
import { mayQuoteFrom, type Upgrade } from "../rule.js";
import { couldExist, type Evaluation, evaluate } from "./evaluate.js";
import { schemaPathOf, Tally } from "./tally.js";
import { invalidity, pruning, refusalOnReturn, unserving } from "./violations.js";
import { type Writer, writersOf } from "./writers.js";

/** A conversion webhook's failure may quote an object of any namespace. A denial quotes none. */
export function whyUnlisted(error: UnlistableError, upgrade: Upgrade): string {
  const status = numberAt(error.cause, "status");
  if (status === undefined || status === 403 || mayQuoteFrom(undefined, upgrade)) return error.message;
  return `the server answered ${status} when they were listed`;
}

const MAX_REMEMBERED = 200;

function remember(set: Set<string>, item: string): void {
  if (set.size < MAX_REMEMBERED) set.add(item);
}

/** What a change of one CRD does to its objects, gathered in one reading for all the rules that ask. */
export class Survey {
  readonly change: CrdChange;
  readonly invalid = new Tally();
  readonly pruned = new Tally();
  readonly unserved = new Tally();
  readonly onReturn = new Tally();
  /** The paths at which some object breaks. */
  readonly broken = new Set<string>();
  /** The paths that some object has, and that the new storage version cannot hold. */
  readonly unstorable = new Set<string>();
  objects = 0;
  readonly #gaps = new Map<string, NotChecked>();
  readonly #upgrade: Upgrade;
  readonly #rewritten: ReadonlySet<string>;

  constructor(change: CrdChange, upgrade: Upgrade, rewritten: ReadonlySet<string>) {
    this.change = change;
    this.#upgrade = upgrade;
    this.#rewritten = rewritten;
  }

  get notChecked(): NotChecked[] {
    return [...this.#gaps.values()];
  }

  async read(): Promise<void> {
    const { before, after } = this.change;
    const { existing } = this.#upgrade.facts;
    const main = this.#mainVersion();
    const otherVersions = new Set<string>();
    try {
      for await (const item of existing.of(before, main)) {
        if (item.standIn ? !(await couldExist(item, before)) : this.#rewritten.has(keyOf(item.object))) continue;
        this.objects++;
        const writers = this.#writersOf(item);
        this.unserved.add(item, unserving(item, writers, this.change));
        // An object that everyone writes in another version is checked as they see it.
        const other = item.manifest ? undefined : this.#otherVersion(writers, main);
        if (other === undefined) await this.#evaluate(item);
        else otherVersions.add(other);
      }
      for (const version of otherVersions) {
        for await (const item of existing.of(before, version)) {
          const isDue = this.#otherVersion(this.#writersOf(item), main) === version;
          if (isDue && !this.#rewritten.has(keyOf(item.object))) await this.#evaluate(item);
        }
      }
    } catch (error) {
      if (!(error instanceof UnlistableError)) throw error;
      const beyond = this.objects > 0 ? ` beyond the first ${counted(this.objects, "object")}` : "";
      this.#gap(`the existing objects of ${after.name}${beyond}`, whyUnlisted(error, this.#upgrade));
    }
  }

  /** The version to read in: one that outlives the upgrade, if there is any, so that the server converts. */
  #mainVersion(): string {
    const { before, after } = this.change;
    const stored = storageVersionOf(before);
    // With no converter, reading in another version than the stored one would already prune.
    if (!before.convertsByWebhook && serves(before, stored)) return stored;
    const candidates = [stored, storageVersionOf(after), ...before.versions.map(({ name }) => name)];
    return candidates.find((name) => serves(before, name) && serves(after, name)) ?? stored;
  }

  #otherVersion(writers: readonly Writer[], main: string): string | undefined {
    const { before, after } = this.change;
    const version = writers[0]?.version;
    if (version === undefined || version === main || writers.some((writer) => writer.version !== version))
      return undefined;
    // If its view stays the same, the change can reach the object only through the main version.
    return serves(before, version) && serves(after, version) && !treatsAlike(this.change, version)
      ? version
      : undefined;
  }

  #writersOf({ object, manifest, standIn }: ExistingObject): Writer[] {
    const recorded = standIn ? [] : writersOf(object);
    return recorded.length > 0 || !manifest ? recorded : [{ version: versionOf(object.apiVersion) }];
  }

  async #evaluate(item: ExistingObject): Promise<void> {
    const { before, after } = this.change;
    const own = versionOf(item.object.apiVersion);
    if (!serves(after, own)) {
      const what = `the objects of ${after.name} that are in ${own}`;
      if (before.convertsByWebhook || after.convertsByWebhook) {
        return this.#gap(what, "only the operator's converter can tell what they become");
      }
      // An example says how objects are written. What is stored of it matters only if it has to be migrated.
      if (item.standIn && !droppedStoredVersions(this.change).includes(own)) return;
    }
    const evaluation = await evaluate(item, this.change);
    if (evaluation) this.#record(item, evaluation);
    else this.#gap(`the objects of ${after.name} that are in ${own}`, "the old CRD has no such version");
  }

  #record(item: ExistingObject, evaluation: Evaluation): void {
    const { version, breaches, losses, unevaluated } = evaluation;
    const { after } = this.change;
    for (const { path } of [...breaches, ...losses]) remember(this.broken, schemaPathOf(path));
    for (const { path, inStorage } of losses) if (inStorage) remember(this.unstorable, schemaPathOf(path));
    // The server accepts such an example as it is. The fault is the CRD's, and is reported there.
    const own = item.standIn ? losses.filter(({ inStorage }) => !inStorage) : losses;
    const quoted = mayQuoteFrom(item.object.metadata.namespace, this.#upgrade) ? item.object : undefined;
    this.invalid.add(item, invalidity(evaluation, this.#upgrade.facts, quoted));
    this.pruned.add(item, pruning(own, version, storageVersionOf(after), quoted));
    this.onReturn.add(item, refusalOnReturn(evaluation, quoted));
    for (const { rule, why } of unevaluated) {
      this.#gap(`the rule "${shortened(rule, 80)}" of ${after.name}`, quoted ? why : "only the server can evaluate it");
    }
  }

  #gap(what: string, why: string): void {
    if (this.#gaps.size < MAX_REMEMBERED) this.#gaps.set(what, { what, why });
  }
}

/** A new scope or kind is refused outright, so nothing follows from it for the objects. */
function reachesObjects(change: CrdChange): boolean {
  const { before, after } = change;
  if (before.kind !== after.kind || before.namespaced !== after.namespaced) return false;
  if (storageVersionOf(before) !== storageVersionOf(after) || before.convertsByWebhook !== after.convertsByWebhook) {
    return true;
  }
  return before.versions.some(({ name }) => !treatsAlike(change, name));
}

async function surveyAll(upgrade: Upgrade): Promise<Survey[]> {
  // The release's own objects are replaced or deleted, and other rules check what replaces them.
  const { release, facts } = upgrade;
  const retired = [...facts.inventory].filter(([, { kept }]) => !kept).map(([key]) => key);
  const rewritten = new Set([...release.manifests.map(({ object }) => keyOf(object)), ...retired]);
  const surveys = crdChanges(upgrade)
    .filter(reachesObjects)
    .map((change) => new Survey(change, upgrade, rewritten));
  // One at a time, so that only one page is held.
  for (const survey of surveys) await survey.read();
  return surveys;
}

const finished = new WeakMap<Upgrade, Promise<Survey[]>>();

/** A survey for each CRD whose change can reach its objects. The others' objects are never listed. */
export function surveysOf(upgrade: Upgrade): Promise<Survey[]> {
  const known = finished.get(upgrade) ?? surveyAll(upgrade);
  finished.set(upgrade, known);
  return known;
}
