import { conditionOf, explain } from "../../../core/k8s/conditions.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { compareSemver, parseSemver, type Semver } from "../../../core/primitives/index.js";
import type { HistoryEntry } from "../../../core/release/cluster-version.js";
import type { VersionSpec } from "./spec.js";

export interface Blocker {
  reason: string;
  message: string;
}

/** What makes `Upgradeable` False. It holds back minor and major updates, and never a patch. */
export function blockersOf(
  operators: readonly KubeObject[],
  { unmanaged }: Pick<VersionSpec, "unmanaged">,
  history: readonly HistoryEntry[],
): Blocker[] {
  const blockers = operators
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .flatMap((operator): Blocker[] => {
      const condition = conditionOf(operator, "Upgradeable", "False");
      if (!condition) return [];
      const message = `the operator ${operator.metadata.name} is not upgradeable (${explain(condition) || "it gives no reason"})`;
      return [{ reason: condition.reason || "ClusterOperatorNotUpgradeable", message }];
    });
  if (unmanaged.length > 0)
    blockers.push({ reason: "ClusterVersionOverridesSet", message: "spec.overrides leaves objects unmanaged" });
  const [newest] = history;
  if (newest?.state === "Partial" && history.some(({ state }) => state === "Completed"))
    blockers.push({ reason: "UpdateInProgress", message: `the update to ${newest.version} has not finished` });
  return blockers;
}

function isSameMinor(a: Semver, b: Semver): boolean {
  return a.numbers[0] === b.numbers[0] && a.numbers[1] === b.numbers[1];
}

function leapFrom(base: string, target: Semver, previous: readonly string[]): string | undefined {
  const [fromMajor = 0n, fromMinor = 0n] = parseSemver(base)?.numbers ?? target.numbers;
  const [major = 0n, minor = 0n] = target.numbers;
  if (major === fromMajor)
    return minor > fromMinor + 1n ? `it skips ${major}.${fromMinor + 1n} on the way from ${base}` : undefined;
  const isListed = previous.includes(base) || (fromMajor === 4n && major === 5n && minor === 0n);
  return major < fromMajor || isListed
    ? undefined
    : `it is another major version, and its release-metadata does not list ${base} as previous`;
}

/** Why the cluster should not move to this payload. Empty if nothing speaks against it. */
export function unmetPreconditions(
  { version, previous }: { version: string; previous: readonly string[] },
  history: readonly HistoryEntry[],
  blockers: readonly Blocker[],
): string[] {
  const [newest, earlier] = history;
  const [target, current] = [parseSemver(version), parseSemver(newest?.version ?? "")];
  if (!newest || !target || !current) return [];
  if (compareSemver(target, current) < 0) {
    const undoesPatch = earlier?.version === version && isSameMinor(target, current);
    return undoesPatch ? [] : [`it is a downgrade from ${newest.version}`];
  }
  // An unfinished update is no stepping stone.
  const base = history.find(({ state }) => state === "Completed") ?? newest;
  const leap = isSameMinor(target, current) ? undefined : leapFrom(base.version, target, previous);
  const held = isSameMinor(target, current) ? [] : blockers.map(({ message }) => `Upgradeable is False: ${message}`);
  return [...(leap ? [leap] : []), ...held];
}
