import { conditionOf, type NewCondition } from "../../../core/k8s/conditions.js";
import { CLUSTER_OPERATOR, isKind } from "../../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, type ObjectKey } from "../../../core/k8s/object.js";
import { listed, timestampOf } from "../../../core/primitives/index.js";
import type { StuckManifest } from "../../../core/release/cluster-version.js";
import type { Wait } from "../../../core/release/events.js";
import { NOT_FAILING } from "./status.js";

/** A run that is resumed takes a moment to reach each of its waits again. */
const FORGET_AFTER_MS = 60_000;
const SLOW_AFTER_MS = 30 * 60_000;

/** Knows since when each manifest has been stuck, across passes and restarts. */
export class StuckClock {
  readonly #known = new Map<ObjectKey, { since: string; goneAt?: number }>();

  constructor(earlier: readonly StuckManifest[] = []) {
    for (const { object, since } of earlier) this.#known.set(keyOf(object), { since });
  }

  /** One entry for each object, the longest-standing first. */
  stamp(waits: readonly Wait[], now: Date): StuckManifest[] {
    const current = new Map(waits.toReversed().map((wait) => [keyOf(wait.object), wait]));
    for (const [key, { since, goneAt }] of this.#known) {
      if (goneAt !== undefined && now.getTime() - goneAt > FORGET_AFTER_MS) this.#known.delete(key);
      else this.#known.set(key, { since, goneAt: current.has(key) ? undefined : (goneAt ?? now.getTime()) });
    }
    const stuck = [...current].map(([key, { object, reason, failed }]) => {
      const { since } = this.#known.get(key) ?? { since: timestampOf(now) };
      this.#known.set(key, { since });
      return {
        object,
        reason: reason.replace("--rerun-failed", "a new value of the annotation pawl.dev/retry"),
        failed,
        since,
      };
    });
    return stuck.sort((a, b) => (`${a.since} ${keyOf(a.object)}` < `${b.since} ${keyOf(b.object)}` ? -1 : 1));
  }

  forget(): void {
    this.#known.clear();
  }
}

export interface Thresholds {
  /** How long an operator may be unavailable or degraded. */
  operatorMs: number;
  /** How long anything else may be awaited. */
  otherMs: number;
}

function ailmentOf(operator: KubeObject | undefined): { reason: string; since?: string } | undefined {
  const sinceOf = (type: string): string | undefined => operator && conditionOf(operator, type)?.lastTransitionTime;
  if (!operator || !conditionOf(operator, "Available", "True"))
    return { reason: "ClusterOperatorNotAvailable", since: sinceOf("Available") };
  return conditionOf(operator, "Degraded", "True") && { reason: "ClusterOperatorDegraded", since: sinceOf("Degraded") };
}

export function describeStuck(stuck: readonly Wait[]): string {
  return listed(stuck.map(({ object, reason }) => `${fullNameOf(object)}: ${reason}`));
}

/** An operator that is well and only takes its time is no failure, since some need an hour to reach a version. */
export function failingFor(
  stuck: readonly StuckManifest[],
  operatorNamed: (name: string) => KubeObject | undefined,
  { operatorMs, otherMs }: Thresholds,
  now: Date,
): NewCondition {
  const hasLasted = ({ since }: StuckManifest, limitMs: number): boolean =>
    now.getTime() - Date.parse(since) >= limitMs;
  // An operator may have been awaited for long, and have been well for most of that time. Its clock may be ahead.
  const isOlder = (time: string | undefined, limitMs: number): boolean =>
    limitMs === 0 || !(now.getTime() - Date.parse(time ?? "") < limitMs);
  const faults = stuck.flatMap((manifest) => {
    const ailment = isKind(manifest.object, CLUSTER_OPERATOR)
      ? ailmentOf(operatorNamed(manifest.object.name))
      : undefined;
    if (manifest.failed) return { manifest, reason: "UpdatePayloadFailed" };
    if (ailment && hasLasted(manifest, operatorMs) && isOlder(ailment.since, operatorMs))
      return { manifest, reason: ailment.reason };
    return hasLasted(manifest, otherMs) ? { manifest, reason: "UpdatePayloadStuck" } : [];
  });
  const reasons = new Set(faults.map(({ reason }) => reason));
  if (faults[0]) {
    const message = describeStuck(faults.map(({ manifest }) => manifest));
    return { type: "Failing", status: "True", reason: reasons.size > 1 ? "MultipleErrors" : faults[0].reason, message };
  }
  const slow = stuck.filter((manifest) => hasLasted(manifest, SLOW_AFTER_MS));
  if (slow.length === 0) return NOT_FAILING;
  const message = `waiting for over 30 minutes on ${describeStuck(slow)}`;
  return { type: "Failing", status: "Unknown", reason: "SlowClusterOperator", message };
}
