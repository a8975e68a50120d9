import { decisiveConditionOf, reportsFailure } from "../health/custom-resource.js";
import { healthOf } from "../health/health-of.js";
import { conditionOf, conditionsOf, describeCondition } from "../k8s/conditions.js";
import type { ContainerRun, PodRun } from "../k8s/container-run.js";
import { hasExited } from "../k8s/container-run.js";
import { isBuiltIn } from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { refOf } from "../k8s/object.js";
import type { Scrubber } from "../k8s/secrets.js";
import { shortened, withoutControlCodes } from "../primitives/index.js";
import type { JsonObject } from "../primitives/json.js";
import { objectAt, objectsAt, stringAt, stringsIn } from "../primitives/json.js";
import type { Snapshot } from "./changes.js";

/** How programs say that they cannot reach something. In a copy, that is the copy's doing. */
const UNREACHABLE =
  /connection refused|ECONNREFUSED|no such host|ENOTFOUND|EAI_AGAIN|network is unreachable|ENETUNREACH|UnknownHostException|name resolution|could not (?:resolve|translate) host/i;
const IN_PROGRESS = /progress|rolling|waiting|pending|upgrading|updating|migrating|reconciling|starting|provisioning/i;
const FAILURE_WORD =
  /fail(?!(?:ing|ed)?[ _-]?over)|(?<!no[ _-]?)error|degraded|invalid|unhealthy|crash|broken|unsupported|not[ _-]?supported|exceeded|^red$/i;
/** Such as `phase`, `state` or `clusterStatus`. */
const PHASE_FIELD = /(phase|state|status|health)$/i;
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
  const lines = runs.flatMap(({ log }) => log.split("\n")).filter(saysUnreachable);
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

interface Turn {
  reason: string;
  isInProgress: boolean;
}

function turnOfConditions(old: KubeObject, now: KubeObject): Turn | undefined {
  const [earlier, health] = [healthOf(old).state, healthOf(now)];
  const isFailing = reportsFailure(now);
  const hasTurned = earlier === "healthy" || (isFailing && !reportsFailure(old));
  if (!hasTurned || (health.state !== "waiting" && health.state !== "failed")) return undefined;
  const condition = decisiveConditionOf(now) ?? conditionOf(now, "Progressing", "True");
  // A message is free text, in which "upgrading" may be what is refused.
  const words = condition ? `${condition.type} ${condition.reason}` : "";
  // The whole text, since a part of a secret would not be recognised.
  const whole = conditionsOf(now)
    .map(describeCondition)
    .find((text) => text.startsWith(health.reason.slice(0, 20)));
  return {
    reason: whole ?? health.reason,
    isInProgress: !isFailing && IN_PROGRESS.test(words) && !FAILURE_WORD.test(words),
  };
}

function turnOfPhase(old: KubeObject, now: KubeObject): Turn | undefined {
  const phaseOf = (object: KubeObject, field: string): string => stringAt(object, "status", field) ?? "";
  // Some operators put a sentence there, which begins with the phase.
  const isFailure = (phase: string): boolean => FAILURE_WORD.test(phase.split(/[\s:]+/, 2).join(" "));
  const field = Object.keys(objectAt(now, "status") ?? {}).find(
    (key) => PHASE_FIELD.test(key) && isFailure(phaseOf(now, key)) && !isFailure(phaseOf(old, key)),
  );
  if (field === undefined) return undefined;
  const [was, why] = [phaseOf(old, field), phaseOf(now, "message") || phaseOf(now, "reason")];
  return {
    reason: `status.${field} turns ${was && `from ${was} `}to ${phaseOf(now, field)}${why && ` (${why})`}`,
    isInProgress: false,
  };
}

/** The custom resources that were healthy, or said nothing, and now say otherwise in their conditions or their phase. */
export function relapsesBetween(
  before: Snapshot,
  after: Snapshot,
  wasWritten: (object: KubeObject) => boolean,
): Relapse[] {
  return [...after].flatMap(([key, now]) => {
    const old = before.get(key);
    if (!old || isBuiltIn(now) || now.metadata.deletionTimestamp || !wasWritten(now)) return [];
    const turns = [turnOfConditions(old, now), turnOfPhase(old, now)].filter((each) => each !== undefined);
    const turn = turns.find(({ isInProgress }) => !isInProgress) ?? turns[0];
    if (!turn) return [];
    // What it could not reach while it was healthy is not why it has turned.
    const said = new Set(stringsIn(old.status));
    const lacksNetwork = stringsIn(now.status).some((text) => !said.has(text) && saysUnreachable(text));
    return { object: refOf(now), reason: turn.reason, isCopysDoing: turn.isInProgress || lacksNetwork };
  });
}
