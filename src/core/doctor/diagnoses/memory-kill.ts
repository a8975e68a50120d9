import { DAEMON_SET, DEPLOYMENT, isKind, STATEFUL_SET } from "../../k8s/kinds.js";
import { containersOf } from "../../k8s/workload.js";
import { stringAt } from "../../primitives/json.js";
import type { DoctorContext } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { type ContainerRun, workloadOf } from "../pods.js";
import { restartingIn } from "../restarts.js";
import { lastingPlace } from "../way-back.js";

function doubled(quantity: string): string {
  return quantity.replace(/^[\d.]+/, (amount) => String(Number(amount) * 2));
}

async function adviceFor(
  context: DoctorContext,
  { pod, name }: ContainerRun,
  limit: string | undefined,
): Promise<RemedyLine[]> {
  const { commands } = context;
  const workload = workloadOf(pod);
  if (limit === undefined) {
    const node = { apiVersion: "v1", kind: "Node", name: stringAt(pod, "spec", "nodeName") ?? "" };
    return [
      "Give it a memory request that covers its use. See what else fills its node:",
      commands.on("describe", node),
    ];
  }
  if (!isKind(workload, DEPLOYMENT, STATEFUL_SET, DAEMON_SET))
    return [
      `Raise the limit, to ${doubled(limit)} for a start, in what made the pod:`,
      commands.on("describe", workload),
    ];
  return [
    "Raise the limit. An operator's memory grows with the objects that it watches:",
    commands.on("set resources", workload, "-c", name, `--limits=memory=${doubled(limit)}`),
    ...(await lastingPlace(context, workload)),
  ];
}

export const memoryKill: Diagnosis = async (context) => {
  const killed = (await restartingIn(context)).filter(({ isMemoryKill }) => isMemoryKill);
  return Promise.all(
    killed.map(async ({ run, severity, evidence }): Promise<Problem> => {
      const container = containersOf(run.pod).find(({ name }) => name === run.name);
      const limit = stringAt(container, "resources", "limits", "memory");
      return {
        rule: "memory-kill",
        severity,
        object: workloadOf(run.pod),
        cause: `container ${run.name} was killed for memory (OOMKilled), ${limit ? `at its limit of ${limit}` : "with no limit of its own, so its node ran out"}`,
        evidence: [evidence],
        remedy: await adviceFor(context, run, limit),
      };
    }),
  );
};
