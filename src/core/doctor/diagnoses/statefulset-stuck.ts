import { podProblem } from "../../health/cause.js";
import { isReady } from "../../health/pod.js";
import { stuckPodOf, stuckPodText } from "../../health/stuck-stateful-set.js";
import { isKind, STATEFUL_SET } from "../../k8s/kinds.js";
import { nameOf } from "../../k8s/object.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { byWorkload, withoutLastWords, workloadOf } from "../pods.js";

export const statefulSetStuck: Diagnosis = async (context) => {
  const suspects = byWorkload(await context.pods()).filter(
    (pods) => isKind(workloadOf(pods[0]), STATEFUL_SET) && !pods.every(isReady),
  );
  const problems = suspects.map(async (pods): Promise<Problem[]> => {
    const set = context.received("StatefulSet objects", await context.cluster.get(workloadOf(pods[0])));
    const pod = set && stuckPodOf(set, pods, context.now);
    if (!set || !pod) return [];
    const problem: Problem = {
      rule: "statefulset-stuck",
      severity: "error",
      object: set,
      cause: stuckPodText(pod),
      evidence: [`${nameOf(pod)}: ${podProblem(withoutLastWords(pod)) ?? "it is not ready"}`],
      remedy: [
        "Delete the pod. It comes back with the current template, and keeps its PVCs:",
        context.commands.on("delete", pod),
      ],
    };
    return [problem];
  });
  return (await Promise.all(problems)).flat();
};
