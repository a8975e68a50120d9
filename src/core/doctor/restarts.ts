import { type KubeObject, keyOf } from "../k8s/object.js";
import { groupBy, MINUTE_MS, spanText } from "../primitives/index.js";
import { type JsonObject, numberAt, objectAt, stringAt } from "../primitives/json.js";
import type { Severity } from "../release/finding.js";
import type { DoctorContext } from "./context.js";
import { timesText } from "./logs/reading.js";
import { type ContainerRun, isCurrent, isRunning, lastExitOf, podsText, runsOf, workloadOf } from "./pods.js";

/** A node forgets a container's crashes once it has run for this long. */
const RECOVERED_AFTER_MS = 10 * MINUTE_MS;
const MANY_RESTARTS = 3;

/** One container of one workload that keeps ending. */
export interface Restarting {
  run: ContainerRun;
  severity: Severity;
  isMemoryKill: boolean;
  evidence: string;
}

/** A container that is up may be between two crashes, until it has lasted much longer than it did last time. */
function mayEndAgain(context: DoctorContext, exit: JsonObject): boolean {
  const ago = context.since(stringAt(exit, "finishedAt"));
  const lasted = context.since(stringAt(exit, "startedAt")) - ago;
  return lasted <= RECOVERED_AFTER_MS && ago <= 2 * lasted + MINUTE_MS / 2;
}

function severityOf(context: DoctorContext, run: ContainerRun): Severity | undefined {
  const exit = lastExitOf(run);
  const restarts = numberAt(run.status, "restartCount") ?? 0;
  const isMemoryKill = exit?.reason === "OOMKilled";
  if (stringAt(run.status, "state", "waiting", "reason") === "CrashLoopBackOff") return "error";
  if (!exit || (exit.exitCode === 0 && !isMemoryKill)) return undefined;
  if (context.since(stringAt(exit, "finishedAt")) > RECOVERED_AFTER_MS) return undefined;
  if (isMemoryKill) return restarts >= MANY_RESTARTS || run.status.ready !== true ? "error" : "warning";
  // A node that starts again ends every container once, and adds to counts that may be months old.
  if (exit.reason === "Unknown") return undefined;
  if (!isRunning(run)) return restarts > 0 && objectAt(run.status, "state", "terminated") ? "error" : undefined;
  if (restarts < MANY_RESTARTS || !mayEndAgain(context, exit)) return undefined;
  return run.status.ready === true ? "warning" : "error";
}

function evidenceOf(context: DoctorContext, run: ContainerRun, pods: [KubeObject, ...KubeObject[]]): string {
  const restarts = numberAt(run.status, "restartCount") ?? 0;
  const ended = stringAt(lastExitOf(run), "finishedAt");
  const history = restarts > 0 ? `has restarted ${timesText(restarts)}` : "has not restarted yet";
  return `${podsText(pods)} ${history}${ended ? `, and last ended ${spanText(context.since(ended))} ago` : ""}`;
}

export async function restartingIn(context: DoctorContext): Promise<Restarting[]> {
  const suspects = (await context.pods())
    .filter(isCurrent)
    .flatMap(runsOf)
    .flatMap((run) => {
      const severity = severityOf(context, run);
      return severity ? [{ run, severity, isMemoryKill: lastExitOf(run)?.reason === "OOMKilled" }] : [];
    })
    .sort((a, b) => a.severity.localeCompare(b.severity));
  const groups = groupBy(
    suspects,
    ({ run, isMemoryKill }) => `${keyOf(workloadOf(run.pod))} ${run.name} ${isMemoryKill}`,
  );
  return [...groups.values()].map(([worst, ...others]) => ({
    ...worst,
    evidence: evidenceOf(context, worst.run, [worst.run.pod, ...others.map(({ run }) => run.pod)]),
  }));
}
