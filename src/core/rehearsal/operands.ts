import { isAlive } from "../health/wait-cycle.js";
import { DAEMON_SET, DEPLOYMENT, isKind, JOB, POD, STATEFUL_SET } from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { keyOf } from "../k8s/object.js";
import { counted, groupBy } from "../primitives/index.js";
import { numberAt } from "../primitives/json.js";
import type { Finding } from "../release/finding.js";
import type { FieldChange } from "../release/reports/plan-report.js";
import type { Difference, Snapshot } from "./changes.js";
import { describeFields, templateFields, withoutItemMark } from "./changes.js";
import { workloadOfPod } from "./workloads.js";

const REMEDY =
  "Upgrade in a maintenance window, or look in the release notes for a setting that pauses the operator or keeps the old behaviour.";

function podsOf(workload: KubeObject | undefined): number {
  return numberAt(workload, "spec", "replicas") ?? numberAt(workload, "status", "desiredNumberScheduled") ?? 1;
}

function findingOn(object: Ref, outcome: string, fields: readonly FieldChange[]): Finding {
  const message = fields.length > 0 ? `${outcome}: ${describeFields(fields)}` : outcome;
  return {
    rule: "operand-restarted",
    severity: "warning",
    object,
    path: fields[0] && withoutItemMark(fields[0].path),
    message,
    remedy: REMEDY,
  };
}

/** `original` is the workload in the real cluster, where a DaemonSet may have more nodes than in the copy. */
function workloadFinding(
  { object, effect, before, after, fields }: Difference,
  original: KubeObject | undefined,
): Finding | undefined {
  const count = podsOf(isKind(object, DAEMON_SET) ? (original ?? before) : before);
  const pods = counted(count, "pod");
  const inSpec = fields.filter(({ path }) => path.startsWith("spec"));
  if (effect === "created") return undefined;
  if (count > 0 && effect === "deleted") return findingOn(object, `it would be deleted, with its ${pods}`, []);
  if (count > 0 && effect === "recreated")
    return findingOn(object, `it would be deleted and made again, with its ${pods}`, inSpec);
  if (count > 0 && effect === "restarted") return findingOn(object, `it would restart ${pods}`, templateFields(fields));
  const scaling = inSpec.filter(({ path }) => path === "spec.replicas");
  return scaling.length > 0
    ? findingOn(object, `it would be scaled from ${podsOf(before)} to ${counted(podsOf(after), "pod")}`, scaling)
    : undefined;
}

/** The names of a token's volume and of the node differ between any two pods. */
function isCauseInPod({ path }: FieldChange): boolean {
  return path.startsWith("spec") && !/kube-api-access-|^spec\.nodeName/.test(path);
}

/** Each workload that the operator restarts, recreates or scales. It may also do so by deleting their pods. */
export function operandFindings(differences: readonly Difference[], originals: Snapshot): Finding[] {
  const workloads = differences.filter(({ object }) => isKind(object, DEPLOYMENT, STATEFUL_SET, DAEMON_SET));
  const findings = workloads.flatMap((each) => workloadFinding(each, originals.get(keyOf(each.object))) ?? []);
  const pods = differences.flatMap(({ object, effect, before, fields }) => {
    const restarts =
      effect === "deleted" || effect === "recreated" || fields.some(({ path }) => path.endsWith(".image"));
    const owner =
      before && isKind(object, POD) && isAlive(before) && restarts ? (workloadOfPod(before) ?? object) : undefined;
    return owner && !isKind(owner, JOB) ? { owner, fields: fields.filter(isCauseInPod) } : [];
  });
  const reported = new Set(findings.map(({ object }) => keyOf(object)));
  const byOwner = [...groupBy(pods, ({ owner }) => keyOf(owner))].filter(([key]) => !reported.has(key));
  return [
    ...findings,
    ...byOwner.map(([key, same]) => {
      const inTemplate = templateFields(workloads.find(({ object }) => keyOf(object) === key)?.fields ?? []);
      const outcome = `it would restart ${counted(same.length, "pod")}, which the operator replaces itself`;
      return findingOn(same[0].owner, outcome, inTemplate.length > 0 ? inTemplate : same[0].fields);
    }),
  ];
}
