import { crdShape, storageVersionOf } from "../../core/k8s/crd.js";
import { dataOf } from "../../core/k8s/data-keys.js";
import { CRD, isKind } from "../../core/k8s/kinds.js";
import { keyOf, type ObjectKey, refOf } from "../../core/k8s/object.js";
import { InputError, listed, PawlError } from "../../core/primitives/index.js";
import { jsonEqual, valueAt } from "../../core/primitives/json.js";
import type { Finished } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import {
  describeRelease,
  type Manifest,
  type Release,
  type ReleaseId,
  releaseRef,
  UnknownReleaseError,
} from "../../core/release/release.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { type Reader, readLive } from "../../io/kube/reading.js";
import type { Ledger } from "../ledger/ledger.js";
import { doneStepsOf, type RevisionRecord, unfinishedRevisions } from "../ledger/record.js";
import { conclude, execute } from "./execute.js";
import type { OperationOptions } from "./operation.js";
import {
  isNeedless,
  type PreparedRelease,
  prepareResumption,
  prepareRevision,
  type ReleaseOptions,
} from "./prepare.js";
import { storedRelease, validateOptions } from "./prepare-apply.js";
import { withFindings } from "./values/choose-values.js";
import { completePlan, keepRotatedInRollback } from "./values/credentials.js";

export interface RollbackSettings extends Omit<ReleaseOptions, "adopt"> {
  /** By default, the last one that succeeded with another source than the current. */
  revision?: number;
  /** Takes the CRDs back too. */
  crds?: boolean;
}

export type RollbackOptions = RollbackSettings & OperationOptions;

function targetOf(id: ReleaseId, revisions: readonly RevisionRecord[], asked: number | undefined): RevisionRecord {
  const latest = revisions.at(-1) as RevisionRecord;
  const good = revisions.filter(({ state }) => state === "succeeded");
  // Repeating a rollback, as a retried pipeline does, must not undo it.
  const staysPut = latest.state !== "succeeded" || latest.operation === "rollback";
  const target =
    asked === undefined
      ? good.findLast(({ sourceDigest }) => staysPut || sourceDigest !== latest.sourceDigest)
      : good.find(({ revision }) => revision === asked);
  if (target) return target;
  if (asked === undefined) throw new InputError(`${describeRelease(id)} has no earlier revision that succeeded`);
  const problem = revisions.some(({ revision }) => revision === asked)
    ? `revision ${asked} never succeeded`
    : `there is no revision ${asked}`;
  throw new InputError(
    `${describeRelease(id)}: ${problem}. Those to go back to are ${
      listed(
        good.map(({ revision }) => String(revision)),
        10,
      ) || "none"
    }`,
  );
}

/** A plain rollback's plan holds the newer CRDs that it kept. Its version's own are in the revision that it went to. */
function withOwnCrds(revision: RevisionRecord, revisions: readonly RevisionRecord[]): RevisionRecord {
  if (revision.operation !== "rollback" || revision.choices.includes("crds")) return revision;
  const earlier = revisions.find((other) => other.revision === revision.target);
  return earlier ? withOwnCrds(earlier, revisions) : revision;
}

/**
 * The revisions whose CRDs may be newer than the target's. A later one may have gone down to an older version, and a
 * plain rollback only carries on the CRDs that it found.
 */
async function successorsOf(target: RevisionRecord, revisions: readonly RevisionRecord[]): Promise<RevisionRecord[]> {
  const { default: semver } = await import("semver");
  const debutOf = ({ sourceDigest }: RevisionRecord): number =>
    revisions.findIndex((revision) => revision.sourceDigest === sourceDigest);
  const isOlder = (other: RevisionRecord): boolean => {
    const [theirs, ours] = [other, target].map(({ version }) => semver.valid(version));
    return theirs && ours && theirs !== ours ? semver.lt(theirs, ours) : debutOf(other) < debutOf(target);
  };
  const bringsCrds = ({ operation, choices }: RevisionRecord): boolean =>
    operation !== "rollback" || choices.includes("crds");
  const later = revisions.filter((other) => other.revision > target.revision && bringsCrds(other));
  const lastDescent = later.findLastIndex((other) => isOlder(other) && other.state === "succeeded");
  return later.slice(lastDescent + 1).filter((other) => !isOlder(other));
}

/** Of the target's CRDs, those that a later revision has changed, as that one wrote them. */
async function newerCrds(
  reader: Reader,
  ledger: Ledger,
  release: Release,
  later: readonly RevisionRecord[],
): Promise<Map<ObjectKey, Manifest>> {
  const open = new Set(
    release.manifests.filter(({ object }) => isKind(object, CRD)).map(({ object }) => keyOf(object)),
  );
  const newer = new Map<ObjectKey, Manifest>();
  for (const revision of later.toReversed()) {
    if (open.size === 0) break;
    const { objects, steps } = await ledger.planOf(revision, reader);
    const done = doneStepsOf(revision);
    for (const [index, step] of steps.entries()) {
      if (step.action !== "create" && step.action !== "update" && step.action !== "unchanged") continue;
      const planned = objects[step.index];
      if (!planned || !open.has(keyOf(step.object))) continue;
      // Pawl may have died between the write and its record.
      const versions = done.has(index) ? undefined : valueAt(await readLive(reader, step.object), "spec", "versions");
      if (!done.has(index) && !jsonEqual(versions, valueAt(planned.object, "spec", "versions"))) continue;
      newer.set(keyOf(step.object), {
        object: planned.object,
        origin: planned.origin,
        beforeHooks: planned.beforeHooks,
      });
      open.delete(keyOf(step.object));
    }
  }
  return newer;
}

function* obstacles(
  id: ReleaseId,
  release: Release,
  newer: ReadonlyMap<ObjectKey, Manifest>,
  later: readonly RevisionRecord[],
): Iterable<Finding> {
  const rule = "rollback-impossible";
  for (const { object, origin } of release.manifests) {
    const kept = newer.get(keyOf(object))?.object;
    const needed = kept && storageVersionOf(crdShape(object));
    if (!kept || crdShape(kept).versions.some(({ name, served }) => served && name === needed)) continue;
    const remedy = "Pass --crds to take the CRD back too, with --repair, and with --convert if fields moved.";
    yield {
      rule,
      severity: "error",
      object: refOf(object),
      origin,
      message: `no longer serves ${needed}, which ${release.version} uses`,
      remedy,
    };
  }
  for (const { revision, pastNoReturn } of later) {
    if (!pastNoReturn) continue;
    const message = `revision ${revision} passed its point of no return: ${pastNoReturn}`;
    yield {
      rule,
      severity: "warning",
      object: releaseRef(id),
      message,
      remedy: `Make sure that ${release.version} can work with the data as it is now.`,
    };
  }
}

async function prepareReturn(
  reader: Reader,
  ledger: Ledger,
  target: RevisionRecord,
  choices: RollbackSettings,
): Promise<PreparedRelease> {
  const { id, revisions, latest } = ledger;
  const later = revisions.filter(({ revision }) => revision > target.revision);
  const stored = await ledger.planOf(target, reader);
  if (stored.missingIn) {
    throw new PawlError(
      `revision ${target.revision} cannot be restored, since its Secrets in ${listed(stored.missingIn)} were stored ` +
        "there, and that part of the ledger has gone or may not be read. Apply that version's source instead",
    );
  }
  const old = storedRelease(stored, target.version);
  const newer = choices.crds
    ? new Map<ObjectKey, Manifest>()
    : await newerCrds(reader, ledger, old, await successorsOf(target, revisions));
  // The data may have been written with a value that a later revision generated, and that going back would replace.
  const current = (await ledger.appliedPlans(reader)).flatMap(({ objects }) =>
    objects.filter((each) => each.generatedKeys),
  );
  const generatedIn = ({ object, generatedKeys = [] }: Manifest): string[] | undefined => {
    const since = current.flatMap((each) => (keyOf(each.object) === keyOf(object) ? (each.generatedKeys ?? []) : []));
    const keys = [...new Set([...generatedKeys, ...since.filter((key) => dataOf(object).has(key))])];
    return keys.length > 0 ? keys : undefined;
  };
  const manifests = old.manifests.map((manifest) => ({
    ...(newer.get(keyOf(manifest.object)) ?? manifest),
    slot: manifest.slot,
    generatedKeys: generatedIn(manifest),
  }));
  const release = { ...old, manifests };
  const isThere = latest?.state === "succeeded" && latest.sourceDigest === target.sourceDigest;
  const isRepeat = isThere && (!choices.crds || latest.choices.includes("crds"));
  const intention = {
    operation: "rollback" as const,
    sourceDigest: stored.sourceDigest ?? target.sourceDigest,
    runsHooks: !isThere,
    target: target.revision,
  };
  // An adoption that stopped half-way has left some objects to their old installer.
  const adopt = unfinishedRevisions(revisions).some((each) => each.choices.includes("adopt"));
  const prepare = (wanted: Release): Promise<PreparedRelease> =>
    prepareRevision(
      reader,
      ledger,
      { ...intention, release: wanted },
      { ...choices, adopt, ...(isRepeat && { convert: undefined }) },
    );
  const draft = await prepare(release);
  const amended = await keepRotatedInRollback(reader, ledger, draft, target);
  const prepared = amended ? await prepare(amended) : draft;
  await completePlan(reader, ledger, prepared);
  if (choices.crds) prepared.work.revision?.choices.push("crds");
  if (isThere && (await isNeedless(reader, prepared))) {
    const needless = `${id.name} is already back at ${target.version}, and nothing was changed. Name a revision to go elsewhere.`;
    return { ...prepared, needless };
  }
  return { ...prepared, result: withFindings(prepared.result, [...obstacles(id, old, newer, later)], choices.waivers) };
}

export async function prepareRollback(
  reader: Reader,
  ledger: Ledger,
  choices: RollbackSettings,
): Promise<PreparedRelease> {
  const { id, revisions } = ledger;
  const latest = revisions.at(-1);
  if (!latest) throw new UnknownReleaseError(id);
  const isUnfinished = latest.operation === "rollback" && latest.state !== "succeeded";
  const asked = choices.revision ?? (isUnfinished ? latest.target : undefined);
  const isSameRequest = asked === latest.target && (!choices.crds || latest.choices.includes("crds"));
  const isResumable = isUnfinished && isSameRequest && !(await ledger.planOf(latest, reader)).missingIn;
  const resumed = isResumable ? await prepareResumption(reader, ledger, latest, choices) : undefined;
  if (resumed) return resumed;
  const target = targetOf(id, revisions, asked);
  return prepareReturn(reader, ledger, choices.crds ? withOwnCrds(target, revisions) : target, choices);
}

/** Goes back to an earlier revision's objects, as a new revision that is checked like any upgrade. Ends as `apply` does. */
export async function rollback(cluster: Cluster, id: ReleaseId, options: RollbackOptions = {}): Promise<Finished> {
  validateOptions(options);
  return conclude(
    await execute(cluster, id, options, (ledger, signal) => prepareRollback({ cluster, signal }, ledger, options)),
    options,
  );
}
