import { isExpectation } from "../../k8s/cluster-operator.js";
import { hookOf } from "../../k8s/hooks.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, withMetadata } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import { ADOPT, type Advice, advice, counted, groupBy, listed } from "../../primitives/index.js";
import { jsonEqual } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import { type Facts } from "../../release/facts.js";
import { type NotChecked, remedyOf } from "../../release/finding.js";
import { type InstallerRef, isSucceededBy } from "../../release/ownership/installer.js";
import { belongsTo, RELEASE_LABEL, releaseOf, sharersOf } from "../../release/ownership/labels.js";
import type { Manifest } from "../../release/release.js";
import { ownershipRefusals } from "../installer-ownership.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";

/** An object of the release that exists, and is not yet the release's. */
interface Foreign {
  manifest: Manifest;
  live: KubeObject;
  installer: InstallerRef;
  /** The installer, in a sentence. */
  owner: string;
}

type Group = [Foreign, ...Foreign[]];
type Result = Found | NotChecked;

const TAKE_OVER = advice`Use ${ADOPT} to take it over.`;

function stopText(commands: readonly string[]): Advice {
  return advice`Stop it first, which leaves the objects in place, and then use ${ADOPT}:\n${commands.join("\n")}`;
}

function errors(group: Group, message: string, remedy: Advice | string): Found[] {
  return group.map(({ manifest }) => ({ severity: "error", ...placeOf(manifest), message, ...remedyOf(remedy) }));
}

/** One finding stands for all, since an installer's owning its own objects is expected. */
function note(group: Group, remedy: Advice): Found {
  const { manifest, owner } = group.find((each) => isWorkload(each.manifest.object)) ?? group[0];
  const others = group.length > 1 ? `, with ${counted(group.length - 1, "more object")} of the release` : "";
  return { severity: "info", ...placeOf(manifest), message: `was installed by ${owner}${others}`, ...remedyOf(remedy) };
}

/** kubectl leaves no name, and OLM names each version anew, so neither tells two installations apart. */
function isOther({ installer, owner }: Foreign, current: InstallerRef, { installers }: Facts): boolean {
  if (!installer.name) return false;
  if (installer.tool !== current.tool) return true;
  return Boolean(installers.traits(installer).hasReleases && current.name) && owner !== installers.describe(current);
}

/** Empty unless the installer is a controller that would undo pawl's writes. */
async function howToStop(installer: InstallerRef, { facts, options }: Upgrade): Promise<string[] | ReadError> {
  if (!facts.cluster || (installer.tool === "olm" && options.replacesOlm)) return [];
  return facts.installers.traits(installer).howToStop?.(installer, facts.cluster) ?? [];
}

/** An adoption that is resumed has taken the workloads already, and has the rest in its ledger. */
function isUnrelated(group: Group, { id, inventory, installers }: Facts): boolean {
  const { installer } = group[0];
  const overlap = group.map(({ live }) => live);
  const isBegun = overlap.every((live) => inventory.get(keyOf(live))?.uid === live.metadata.uid);
  return installers.keepsList(installer) && !isBegun && !isSucceededBy(installer, id.namespace, overlap);
}

function ofAnotherRelease(group: Group, { facts, options }: Upgrade): Found[] {
  const { installer, owner } = group[0];
  if (group.every(({ live }) => facts.leftBehind.has(keyOf(live)))) {
    if (options.installs && !options.adopt)
      return errors(group, `was kept by ${owner}, which no longer ships it`, TAKE_OVER);
    return [note(group, advice`That release no longer ships it, and ${ADOPT} takes it over.`)];
  }
  return group.flatMap((each) => {
    const remedy = isKind(each.manifest.object, CRD)
      ? "Two releases can share a CRD only if they agree on it. Upgrade the release that owns it first, or leave it out of this one."
      : `If this is that release, name it ${installer.name} and pass -n ${installer.namespace}. Otherwise rename the object, or remove it from that release.`;
    return errors([each], `belongs to ${owner}`, remedy);
  });
}

async function* evaluate(group: Group, current: InstallerRef, upgrade: Upgrade): AsyncIterable<Result> {
  const { facts, options } = upgrade;
  const { installer, owner } = group[0];
  if (installer.tool === "pawl") return yield* ofAnotherRelease(group, upgrade);
  if (!options.installs) {
    const tool = installer.tool === "unknown" ? "the same tool" : facts.installers.traits(installer).title;
    if (isOther(group[0], current, facts) && !facts.method?.stored)
      yield* errors(
        group,
        `belongs to ${owner}, and the rest to ${facts.installers.describe(current)}`,
        advice`Leave it out of this release, or take it over with pawl apply ${ADOPT}.`,
      );
    else
      yield note(
        group,
        advice`No action is needed if you keep upgrading with ${tool}. To move to pawl, use pawl apply ${ADOPT}.`,
      );
    return;
  }
  if (isUnrelated(group, facts)) {
    yield* errors(
      group,
      `belongs to ${owner}, which is in another namespace and has none of this release's workloads, so an adoption does not replace it`,
      advice`Leave it out of this release. If that is the installation to replace, install in its namespace, with ${ADOPT}.`,
    );
    return;
  }
  const stop = await howToStop(installer, upgrade);
  if (stop instanceof ReadError) yield { what: `whether ${owner} still manages its objects`, why: stop.why };
  if (!(stop instanceof ReadError) && stop.length > 0)
    yield* errors(group, `is managed by ${owner}, which would undo the upgrade`, stopText(stop));
  else if (options.adopt) yield note(group, advice`No action is needed, since ${ADOPT} takes them over.`);
  else yield* errors(group, `exists, and was installed by ${owner}`, TAKE_OVER);
}

/** Fields of the release's own object that another installer has set since. */
async function* contested(manifest: Manifest, live: KubeObject, upgrade: Upgrade): AsyncIterable<Found> {
  const { facts, options } = upgrade;
  const conflicts = facts.dryRuns.get(manifest)?.conflicts.filter(({ resolution }) => resolution === "block") ?? [];
  if (conflicts.length === 0) return;
  const other = facts.installers.of(withMetadata(live, { labels: { ...live.metadata.labels, [RELEASE_LABEL]: "" } }));
  const stop = await howToStop(other, upgrade);
  const commands = stop instanceof ReadError ? [] : stop;
  for (const { path, manager } of conflicts) {
    yield {
      severity: options.adopt && commands.length === 0 ? "info" : "error",
      ...placeOf(manifest, path),
      message: `the installer "${manager}" manages this field, at another value`,
      ...remedyOf(
        commands.length > 0 ? stopText(commands) : advice`Stop that installer from managing it, and use ${ADOPT}.`,
      ),
    };
  }
}

function* changedUnderSharers(manifest: Manifest, live: KubeObject, { facts }: Upgrade): Iterable<Found> {
  const dryRun = facts.dryRuns.get(manifest);
  if (!isKind(live, CRD) || dryRun?.outcome !== "accepted" || jsonEqual(dryRun.result.spec, live.spec)) return;
  const sharers = sharersOf(live).map(({ name, namespace }) => `${name} in ${namespace}`);
  if (sharers.length === 0) return;
  const message = `changes, and is also used by the pawl release ${listed(sharers)}`;
  yield { severity: "warning", ...placeOf(manifest, ["spec"]), message, remedy: "Upgrade those releases next." };
}

/** Another installer gives a hook or a CRD of `crds/` no marks, and expects none. */
function isOutsideManifest({ object, beforeHooks }: Manifest, { method }: Facts): boolean {
  return method !== undefined && (beforeHooks === true || hookOf(object) !== undefined);
}

export const ownedElsewhere: Rule = {
  name: "owned-elsewhere",
  summary: "An object or a field that belongs to another release or installer",
  async *check(upgrade) {
    const { release, facts } = upgrade;
    const { installers } = facts;
    const madeBy = (installer: InstallerRef): Pick<Foreign, "installer" | "owner"> => ({
      installer,
      owner: installers.describe(installer),
    });
    const foreign: Foreign[] = [];
    const unreadable: { name: string; why: string }[] = [];
    const workloads: KubeObject[] = [];
    for (const manifest of release.manifests) {
      const key = keyOf(manifest.object);
      const [live, why] = [facts.live.get(key), facts.unreadable.get(key)];
      if (why !== undefined) unreadable.push({ name: nameOf(manifest.object), why });
      if (!live || manifest.slot?.createOnly || (isExpectation(manifest.object) && !releaseOf(live))) continue;
      if (isWorkload(live)) workloads.push(live);
      const refusals = ownershipRefusals(manifest, live, upgrade);
      yield* refusals;
      if (refusals.length > 0 || isOutsideManifest(manifest, facts)) continue;
      if (!belongsTo(live, facts.id) && !facts.shared.has(key)) {
        foreign.push({ manifest, live, ...madeBy(installers.of(live)) });
        continue;
      }
      yield* contested(manifest, live, upgrade);
      yield* changedUnderSharers(manifest, live, upgrade);
    }
    const running = workloads.find((workload) => !hookOf(workload));
    const current = running && installers.of(running);
    // A server-side apply leaves no trace on an object that has no fields, such as most ServiceAccounts.
    const traced = foreign.map((each) =>
      current?.tool === "kubectl" && each.installer.tool === "unknown" && !each.live.metadata.managedFields?.length
        ? { ...each, ...madeBy(current) }
        : each,
    );
    const groups = [...groupBy(traced, ({ owner }) => owner).values()].sort((a, b) => b.length - a.length);
    for (const group of groups) yield* evaluate(group, current ?? (groups[0] ?? group)[0].installer, upgrade);
    if (unreadable[0]) yield { what: `who owns ${listed(unreadable.map(({ name }) => name))}`, why: unreadable[0].why };
  },
};
