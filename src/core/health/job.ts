import { conditionOf, explain } from "../k8s/conditions.js";
import { hookOf } from "../k8s/hooks.js";
import { isMigration } from "../k8s/jobs.js";
import type { KubeObject } from "../k8s/object.js";
import { booleanAt, numberAt } from "../primitives/json.js";
import { counted } from "../primitives/wording.js";
import { failed, HEALTHY, type Health, unknown, waiting } from "./health.js";
import { statusCount } from "./status.js";

export function jobHealth(job: KubeObject): Health {
  if (conditionOf(job, "Complete", "True")) return HEALTHY;
  const failure = conditionOf(job, "Failed", "True");
  if (failure) return failed(explain(failure) || "it failed");
  if (booleanAt(job, "spec", "suspend")) {
    // What follows a migration or a hook counts on its having run.
    return (isMigration(job) || hookOf(job) ? waiting : unknown)("it is suspended, so it has not run");
  }
  const failures = statusCount(job, "failed");
  const progress = `${statusCount(job, "succeeded")} of ${numberAt(job, "spec", "completions") ?? 1} complete`;
  return waiting(failures > 0 ? `${progress} after ${counted(failures, "failed attempt")}` : progress);
}
