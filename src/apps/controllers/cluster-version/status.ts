import { conditionIn, type NewCondition } from "../../../core/k8s/conditions.js";
import { CLUSTER_OPERATOR, isKind } from "../../../core/k8s/kinds.js";
import { nameOf } from "../../../core/k8s/object.js";
import { shortened, timestampOf } from "../../../core/primitives/index.js";
import type { HistoryEntry, ReleaseRef, StuckManifest, VersionStatus } from "../../../core/release/cluster-version.js";
import type { Progress } from "../../../core/release/events.js";
import { withCondition } from "../../../io/runtime/conditions.js";

// A ClusterVersion's status changes only through these functions, which are pure.

const MAX_HISTORY = 100;
const MAX_NAMED = 10;
const MAX_RISKS_LENGTH = 4000;

export function withConditions(status: VersionStatus, wanted: readonly NewCondition[], now: Date): VersionStatus {
  const conditions = wanted.reduce((list, each) => withCondition(list, each, now), status.conditions);
  return { ...status, conditions };
}

export function isCompleted({ history }: VersionStatus): boolean {
  return history[0]?.state === "Completed";
}

export function hashOf(sourceDigest: string): string {
  return sourceDigest.slice(0, 16);
}

/** `, waiting on console, dns, deployment/web` */
function waitingText(stuck: readonly StuckManifest[] = []): string {
  const operators = stuck.filter(({ object }) => isKind(object, CLUSTER_OPERATOR)).map(({ object }) => object.name);
  const others = stuck.filter(({ object }) => !isKind(object, CLUSTER_OPERATOR)).map(({ object }) => nameOf(object));
  const names = [...new Set([...operators.sort(), ...others.sort()])];
  const rest = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : "";
  return names.length === 0 ? "" : `, waiting on ${names.slice(0, MAX_NAMED).join(", ")}${rest}`;
}

function progressing(status: VersionStatus, failing: NewCondition | undefined): Omit<NewCondition, "type"> {
  const { history, progress, stuckManifests, versionHash, appliedHash } = status;
  const version = history[0]?.version;
  if (version === undefined) return { status: "False", reason: "NoRelease", message: "No version has been applied" };
  if (!isCompleted(status)) {
    const count = progress ? `: ${progress.done} of ${progress.total} done (${progress.percent}% complete)` : "";
    return {
      status: "True",
      reason: "Updating",
      message: `Working towards ${version}${count}${waitingText(stuckManifests)}`,
    };
  }
  if (versionHash && appliedHash && versionHash !== appliedHash) {
    const message = `Applying changes within ${version}${waitingText(stuckManifests)}`;
    return { status: "True", reason: "Reconfiguring", message };
  }
  return failing?.status === "True"
    ? { status: "False", reason: failing.reason, message: `Error while reconciling ${version}: ${failing.message}` }
    : { status: "False", reason: "AsExpected", message: `Cluster version is ${version}` };
}

export const NOT_FAILING: NewCondition = { type: "Failing", status: "False", reason: "AsExpected" };

/** Available and Progressing follow from the rest. */
export function summarised(status: VersionStatus, now: Date): VersionStatus {
  const failing = conditionIn(status, "Failing");
  const applied = status.history.find(({ state }) => state === "Completed")?.version;
  const available: NewCondition =
    applied === undefined
      ? { type: "Available", status: "False", reason: "NotYetApplied", message: "No version has finished installing" }
      : { type: "Available", status: "True", reason: "AsExpected", message: `Done applying ${applied}` };
  const conditions = [available, failing ?? NOT_FAILING, { type: "Progressing", ...progressing(status, failing) }];
  return withConditions(status, conditions, now);
}

export type Acceptance = ReleaseRef & Pick<HistoryEntry, "verified" | "acceptedRisks" | "digest" | "waivedRules">;

/** A new target has an entry and a count of its own. One that it cuts short stays Partial. */
export function withTarget(status: VersionStatus, accepted: Acceptance, now: Date): VersionStatus {
  const { url, channels, acceptedRisks, ...recorded } = accepted;
  const risks = acceptedRisks === undefined ? undefined : shortened(acceptedRisks, MAX_RISKS_LENGTH);
  const entry: HistoryEntry = { state: "Partial", startedTime: timestampOf(now), ...recorded, acceptedRisks: risks };
  const earlier = status.history.map((each) => ({ ...each, completionTime: each.completionTime ?? timestampOf(now) }));
  const all = [entry, ...earlier];
  // The last version that was fully applied stays, however many targets are given up after it.
  const applied = all.find(({ state }) => state === "Completed");
  const isCutOff = applied !== undefined && all.indexOf(applied) >= MAX_HISTORY;
  const history = isCutOff ? [...all.slice(0, MAX_HISTORY - 1), applied] : all.slice(0, MAX_HISTORY);
  const desired = { version: entry.version, image: entry.image, url, channels };
  const begun = { ...status, desired, history, progress: undefined, stuckManifests: undefined };
  return withConditions(begun, [NOT_FAILING], now);
}

/** The count is whole only together with `Completed`, and from then on it stays. */
export function withCount(status: VersionStatus, { revision, done, total, percent }: Progress): VersionStatus {
  const shown = status.progress;
  const isBehind = shown?.revision === revision && shown.total === total && shown.done > done;
  if (isCompleted(status) || isBehind || done >= total) return status;
  return { ...status, progress: { revision, done, total, percent } };
}

export function withSuccess(
  status: VersionStatus,
  { revision, total, sourceDigest }: Pick<Progress, "revision" | "total"> & { sourceDigest?: string },
  now: Date,
): VersionStatus {
  const appliedHash = sourceDigest && hashOf(sourceDigest);
  const healed = withConditions({ ...status, appliedHash, stuckManifests: undefined }, [NOT_FAILING], now);
  const [newest, ...earlier] = status.history;
  if (!newest || isCompleted(status)) return healed;
  const history: HistoryEntry[] = [{ ...newest, state: "Completed", completionTime: timestampOf(now) }, ...earlier];
  return { ...healed, history, progress: { revision, done: total, total, percent: 100 } };
}
