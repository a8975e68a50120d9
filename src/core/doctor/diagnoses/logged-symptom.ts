import type { Commands } from "../../release/commands.js";
import type { LogDiagnosis, Problem } from "../diagnosis.js";
import { logRef, originIn, timesText } from "../logs/reading.js";
import type { Symptom } from "../logs/symptoms.js";

function meaningOf({ kind, names }: Symptom, commands: Commands): Pick<Problem, "rule" | "remedy"> {
  const look = commands.pawl(undefined, "doctor", "-A");
  switch (kind) {
    case "api-missing":
      return {
        rule: "api-missing",
        remedy: [
          "Unless the operator only probes for it, apply the CRDs of its version: Helm does not upgrade them. See what is served:",
          commands.kubectl(undefined, "api-resources", `--api-group=${names.api?.split("/")[0]}`),
        ],
      };
    case "webhook":
      return { rule: "webhook-dead", remedy: ["See whether its server is still down:", look] };
    case "heap":
      return {
        rule: "memory-kill",
        remedy: ["Raise the container's memory limit, and the runtime's heap with it. This names the pod:", look],
      };
    case "owner-finalizers": {
      const owner = names.kind && names.group ? `${names.kind} in ${names.group}` : "its custom resource";
      const advice = `Let its account update the finalizers subresource of ${owner}. With the cluster at hand, this gives the rule:`;
      return { rule: "permission-missing", remedy: [advice, look] };
    }
    case "other":
      return { rule: "crash-loop", remedy: ["That ends the program. See whether it keeps doing so:", look] };
  }
}

export const loggedSymptom: LogDiagnosis = (log, commands) =>
  log.symptoms.map((symptom) => ({
    ...meaningOf(symptom, commands),
    severity: symptom.kind === "owner-finalizers" ? "error" : "warning",
    object: logRef(log),
    cause: symptom.text,
    evidence: [`logged ${timesText(symptom.count)}`],
    origin: originIn(log, symptom.line),
  }));
