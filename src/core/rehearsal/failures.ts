import { reportsFailure } from "../health/custom-resource.js";
import { healthOf } from "../health/health-of.js";
import { conditionsOf, describeCondition } from "../k8s/conditions.js";
import type { ContainerRun, PodRun } from "../k8s/container-run.js";
import { hasExited } from "../k8s/container-run.js";
import { isBuiltIn } from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { refOf } from "../k8s/object.js";
import type { Scrubber } from "../k8s/secrets.js";
import { shortened, withoutControlCodes } from "../primitives/index.js";
import type { JsonObject } from "../primitives/json.js";
import { objectsAt } from "../primitives/json.js";
import type { Snapshot } from "./changes.js";

/** How programs say that they cannot reach something. In a copy, that is the copy's doing. */
const UNREACHABLE =
  /connection refused|ECONNREFUSED|no such host|ENOTFOUND|EAI_AGAIN|network is unreachable|ENETUNREACH|UnknownHostException|name resolution|could not (?:resolve|translate) host/i;
const IN_PROGRESS = /progress|rolling|waiting|pending|upgrading|updating|migrating|reconciling|starting|provisioning/i;
const LOG_LINES = 8;
const MAX_LINE_LENGTH = 300;
/** A line or two may be a check for updates, or telemetry. */
const PERSISTENT_LINES = 3;

export function saysUnreachable(text: string): boolean {
  return UNREACHABLE.test(text) && !text.includes("failed calling webhook");
}

/** A Go program's reason for a panic stands above its stack, which may be long. */
export function lastLinesOf(log: string, scrub: Scrubber): string[] {
  const lines = scrub(log)
    .split("\n")
    .filter((line) => line.trim() !== "");
  const panic = lines.findLastIndex((line) => /^(panic|fatal error): /.test(line));
  const shown = panic < 0 ? lines.slice(-LOG_LINES) : lines.slice(panic, panic + LOG_LINES);
  return shown.map((line) => shortened(withoutControlCodes(line), MAX_LINE_LENGTH));
}

/** A line of a log that keeps saying that something cannot be reached. */
export function persistentlyUnreachable(runs: readonly ContainerRun[], scrub: Scrubber): string | undefined {
  const lines = runs.flatMap(({ log }) => scrub(log).split("\n")).filter(saysUnreachable);
  return lines.length >= PERSISTENT_LINES ? lastLinesOf(lines.at(-1) ?? "", scrub)[0] : undefined;
}

/** A pod that crashed, or that never became ready. */
export interface PodFailure {
  workload: Ref;
  /** A clause. */
  what: string;
  /** Whole, and not yet scrubbed. */
  log: string;
  /** It has been ready since. */
  hasRecovered: boolean;
}

export function describeFailure({ what, log }: PodFailure, scrub: Scrubber): string {
  const lines = lastLinesOf(log, scrub);
  return [`${scrub(what)}${lines.length > 0 ? ". Its log ends:" : ""}`, ...lines].join("\n");
}

/** What became of a pod since a time. An exit with status 0 that happens once is a restart by choice. */
export function crashOf(
  { runs, phase }: PodRun,
  spec: JsonObject | undefined,
  since: number,
): Omit<PodFailure, "workload"> | undefined {
  const serving = new Set(
    [
      ...objectsAt(spec, "initContainers").filter(({ restartPolicy }) => restartPolicy === "Always"),
      ...((spec?.restartPolicy ?? "Always") === "Always" ? objectsAt(spec, "containers") : []),
    ].map(({ name }) => name),
  );
  const exits = runs.filter(
    (run) => run.startedAt > since && hasExited(run) && (run.exit?.status !== 0 || serving.has(run.container)),
  );
  const last = exits.at(-1);
  const count = exits.filter(({ container }) => container === last?.container).length;
  if (!last || (count === 1 && last.exit?.status === 0 && !last.problem)) return undefined;
  const ending = last.problem ? `ended, since ${last.problem}` : `exited with status ${last.exit?.status}`;
  const latest = runs.findLast(({ container }) => container === last.container);
  return {
    what: `its container ${last.container} ${ending}${count > 1 ? `, ${count} times` : ""}`,
    log: last.log,
    hasRecovered: count === 1 && (phase === "Succeeded" || latest !== last),
  };
}

export interface Relapse {
  object: Ref;
  reason: string;
  /** It waits for something that a copy lacks, which says nothing against the operator. */
  isCopysDoing: boolean;
}

/** The custom resources that were healthy, or said nothing, and now say otherwise. */
export function relapsesBetween(
  before: Snapshot,
  after: Snapshot,
  wasWritten: (object: KubeObject) => boolean,
): Relapse[] {
  return [...after].flatMap(([key, now]) => {
    const old = before.get(key);
    if (!old || isBuiltIn(now) || now.metadata.deletionTimestamp || !wasWritten(now)) return [];
    const [earlier, health] = [healthOf(old).state, healthOf(now)];
    const isFailing = reportsFailure(now);
    const hasTurned = earlier === "healthy" || (isFailing && !reportsFailure(old));
    if (!hasTurned || (health.state !== "waiting" && health.state !== "failed")) return [];
    const isCopysDoing =
      saysUnreachable(JSON.stringify(conditionsOf(now))) || (!isFailing && IN_PROGRESS.test(health.reason));
    // The whole text, since a part of a secret would not be recognised.
    const condition = conditionsOf(now)
      .map(describeCondition)
      .find((text) => text.startsWith(health.reason.slice(0, 20)));
    return { object: refOf(now), reason: condition ?? health.reason, isCopysDoing };
  });
}
