import { expectedVersions, reportedVersions } from "../k8s/cluster-operator.js";
import { conditionOf, describeCondition } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { type Evidence, HEALTHY, type Health, waiting } from "./health.js";

/** Why an operator is unavailable or degraded, in its own words. Undefined if it is neither. */
export function problemOf(operator: KubeObject): string | undefined {
  const [available, degraded] = [conditionOf(operator, "Available"), conditionOf(operator, "Degraded", "True")];
  const problems = [
    ...(available ? [] : ["it has not reported that it is available"]),
    ...(available && available.status !== "True" ? [describeCondition(available)] : []),
    ...(degraded ? [describeCondition(degraded)] : []),
  ];
  return problems.join(", and ") || undefined;
}

/** Progressing does not count, since an operator also sets it for work that has nothing to do with an update. */
export function clusterOperatorHealth(operator: KubeObject, { baseline }: Evidence): Health {
  const problem = problemOf(operator);
  if (problem) return waiting(problem);
  const reported = reportedVersions(operator);
  // An operator that replaces its whole object loses the annotation.
  const expected = expectedVersions(operator) ?? (baseline && expectedVersions(baseline)) ?? [];
  const behind = expected.flatMap(({ name, version }) => {
    const current = reported.find((each) => each.name === name)?.version;
    if (current === version) return [];
    return current === undefined ? `${name} is not yet at ${version}` : `${name} is at ${current}, not ${version}`;
  });
  return behind.length > 0 ? waiting(behind.join(", ")) : HEALTHY;
}
