import { keyOf } from "../../k8s/object.js";
import type { Diagnosis, Trouble } from "../diagnosis.js";
import { exitText, logCommand, whyItEnded } from "../last-run.js";
import { workloadOf } from "../pods.js";
import { restartingIn } from "../restarts.js";
import { wayBack } from "../way-back.js";

export const crashLoop: Diagnosis = async (inquiry, earlier) => {
  const crashing = (await restartingIn(inquiry)).filter(({ isMemoryKill }) => !isMemoryKill);
  return Promise.all(
    crashing.map(async ({ run, severity, evidence }): Promise<Trouble> => {
      const workload = workloadOf(run.pod);
      const isRefused = earlier.some(
        ({ rule, object }) => rule === "permission-missing" && keyOf(object) === keyOf(workload),
      );
      return {
        rule: "crash-loop",
        severity,
        object: workload,
        cause: `container ${run.name} keeps ending: it last ${exitText(run)}`,
        evidence: [evidence, ...(await whyItEnded(inquiry, run))],
        remedy: [
          `${isRefused ? "Mend the missing permission first. " : ""}The ended run's log says why:`,
          logCommand(inquiry, run),
          ...(await wayBack(inquiry, workload)),
        ],
      };
    }),
  );
};
