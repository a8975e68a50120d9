import { keyOf } from "../../k8s/object.js";
import type { Diagnosis, Problem } from "../diagnosis.js";
import { exitText, logCommand, whyItEnded } from "../last-run.js";
import { workloadOf } from "../pods.js";
import { restartingIn } from "../restarts.js";
import { wayBack } from "../way-back.js";

export const crashLoop: Diagnosis = async (context, earlier) => {
  const crashing = (await restartingIn(context)).filter(({ isMemoryKill }) => !isMemoryKill);
  return Promise.all(
    crashing.map(async ({ run, severity, evidence }): Promise<Problem> => {
      const workload = workloadOf(run.pod);
      const isRefused = earlier.some(
        ({ rule, object }) => rule === "permission-missing" && keyOf(object) === keyOf(workload),
      );
      return {
        rule: "crash-loop",
        severity,
        object: workload,
        cause: `container ${run.name} keeps ending: it last ${exitText(run)}`,
        evidence: [evidence, ...(await whyItEnded(context, run))],
        remedy: [
          `${isRefused ? "Grant the missing permission first. " : ""}The ended run's log says why:`,
          logCommand(context, run),
          ...(await wayBack(context, workload)),
        ],
      };
    }),
  );
};
