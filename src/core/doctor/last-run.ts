import { eventsAbout } from "../health/cause.js";
import { stringAt } from "../primitives/json.js";
import type { Command } from "../release/commands.js";
import { describeGrants } from "../release/permission-text.js";
import type { DoctorContext } from "./context.js";
import { type ContainerRun, isRunning, lastExitOf, runsOf, withoutLastWords } from "./pods.js";

/** `exited with code 1 (Error)`. */
export function exitText({ pod, name }: ContainerRun): string {
  const silenced = runsOf(withoutLastWords(pod)).find((run) => run.name === name);
  const exit = silenced && lastExitOf(silenced);
  if (typeof exit?.exitCode !== "number") return "ended";
  const why = [stringAt(exit, "reason"), stringAt(exit, "message")].filter(Boolean).join(": ");
  return `exited with code ${exit.exitCode}${why ? ` (${why})` : ""}`;
}

/** What the ended run's log and the pod's events say of why it ended. */
export async function whyItEnded(context: DoctorContext, run: ContainerRun): Promise<string[]> {
  const log = await context.log(run.pod, run.name, isRunning(run));
  const probe = eventsAbout(run.pod, await context.warnings())
    .map(({ message }) => /^(Liveness|Startup) probe failed/.exec(message)?.[1])
    .find(Boolean);
  return [
    ...(log?.denials.length ? [`its log shows that it was refused: ${describeGrants(log.denials, 3)}`] : []),
    ...(log?.symptoms ?? []).slice(0, 2).map(({ text }) => `its log shows that ${text}`),
    ...(probe ? [`its ${probe.toLowerCase()} probe fails, for which the node kills it`] : []),
  ];
}

export function logCommand({ commands }: DoctorContext, run: ContainerRun): Command {
  return commands.on("logs", run.pod, "-c", run.name, ...(isRunning(run) ? ["--previous"] : []));
}
