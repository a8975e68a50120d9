import { eventsAbout } from "../../health/cause.js";
import { keyOf } from "../../k8s/object.js";
import { containersOf } from "../../k8s/workload.js";
import { groupBy } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { type ContainerRun, isCurrent, podsText, runsOf, workloadOf } from "../pods.js";
import { wayBack } from "../way-back.js";

const UNPULLABLE = new Set(["ImagePullBackOff", "ErrImagePull", "InvalidImageName", "ErrImageNeverPull"]);

function reasonOf({ status }: ContainerRun): string {
  return stringAt(status, "state", "waiting", "reason") ?? "";
}

function imageOf({ pod, name }: ContainerRun): string {
  const container = containersOf(pod).find((candidate) => candidate.name === name);
  return stringAt(container, "image") ?? "";
}

export const imageUnavailable: Diagnosis = async (context) => {
  const runs = (await context.pods())
    .filter(isCurrent)
    .flatMap(runsOf)
    .filter((run) => UNPULLABLE.has(reasonOf(run)));
  const groups = groupBy(runs, (run) => `${keyOf(workloadOf(run.pod))} ${imageOf(run)}`);
  return Promise.all(
    [...groups.values()].map(async ([run, ...others]): Promise<Problem> => {
      const workload = workloadOf(run.pod);
      const failure = eventsAbout(run.pod, await context.warnings()).find(({ message }) =>
        message.includes(imageOf(run)),
      );
      const otherPods = new Set(others.map(({ pod }) => pod).filter((pod) => pod !== run.pod));
      return {
        rule: "image-unavailable",
        severity: "error",
        object: workload,
        cause: `the image ${imageOf(run)} of container ${run.name} cannot be pulled`,
        evidence: [
          `${podsText([run.pod, ...otherPods])} is in ${reasonOf(run)}`,
          failure?.message ?? stringAt(run.status, "state", "waiting", "message"),
        ],
        remedy: [
          "Correct the image's name, or give the pod a pull secret for its registry:",
          context.commands.on("edit", workload),
          ...(await wayBack(context, workload)),
        ],
      };
    }),
  );
};
