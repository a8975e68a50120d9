import { keyOf, type Ref, refOf } from "../k8s/object.js";
import { groupBy, withoutControlCodes } from "../primitives/index.js";
import type { ClusterReader, LogText } from "../release/cluster-reader.js";
import { Commands } from "../release/commands.js";
import { type NotChecked, verdictOf } from "../release/finding.js";
import { DoctorContext, type DoctorContextOptions } from "./context.js";
import { apiServiceDead } from "./diagnoses/apiservice-dead.js";
import { crashLoop } from "./diagnoses/crash-loop.js";
import { csvStuck } from "./diagnoses/csv-stuck.js";
import { finalizerStuck } from "./diagnoses/finalizer-stuck.js";
import { handoverDeadlock } from "./diagnoses/handover-deadlock.js";
import { imageUnavailable } from "./diagnoses/image-unavailable.js";
import { installPlanStuck } from "./diagnoses/installplan-stuck.js";
import { jobFailed } from "./diagnoses/job-failed.js";
import { ledgerDamaged } from "./diagnoses/ledger-damaged.js";
import { loggedCandidacy } from "./diagnoses/logged-candidacy.js";
import { loggedDenial } from "./diagnoses/logged-denial.js";
import { loggedSymptom } from "./diagnoses/logged-symptom.js";
import { memoryKill } from "./diagnoses/memory-kill.js";
import { namespaceStuck } from "./diagnoses/namespace-stuck.js";
import { operatorGroupInvalid } from "./diagnoses/operatorgroup-invalid.js";
import { permissionMissing } from "./diagnoses/permission-missing.js";
import { podRefused } from "./diagnoses/pod-refused.js";
import { podStuck } from "./diagnoses/pod-stuck.js";
import { referenceBroken } from "./diagnoses/reference-broken.js";
import { releaseUnfinished } from "./diagnoses/release-unfinished.js";
import { statefulSetStuck } from "./diagnoses/statefulset-stuck.js";
import { subscriptionStuck } from "./diagnoses/subscription-stuck.js";
import { webhookDead } from "./diagnoses/webhook-dead.js";
import type { Diagnosis, DoctorFinding, DoctorResult, LogDiagnosis, Problem, RemedyLine } from "./diagnosis.js";
import { safeLine } from "./foreign-text.js";
import { readingOf } from "./logs/reading.js";

/** A cause comes before its effects, here and so in the report. */
const DIAGNOSES: readonly Diagnosis[] = [
  permissionMissing,
  handoverDeadlock,
  statefulSetStuck,
  memoryKill,
  crashLoop,
  imageUnavailable,
  podRefused,
  podStuck,
  jobFailed,
  webhookDead,
  apiServiceDead,
  referenceBroken,
  finalizerStuck,
  namespaceStuck,
  operatorGroupInvalid,
  csvStuck,
  installPlanStuck,
  subscriptionStuck,
  ledgerDamaged,
  releaseUnfinished,
];

const LOG_DIAGNOSES: readonly LogDiagnosis[] = [loggedDenial, loggedCandidacy, loggedSymptom];

export interface Diagnosed {
  problems: Problem[];
  notChecked: NotChecked[];
}

export async function diagnoseCluster(
  cluster: ClusterReader,
  options: Omit<DoctorContextOptions, "now">,
): Promise<Diagnosed> {
  const context = new DoctorContext(cluster, { ...options, now: await cluster.now() });
  const ofInstallers = options.installers.all.flatMap(({ diagnose }) => diagnose ?? []);
  let problems: Problem[] = [];
  for (const diagnosis of [...DIAGNOSES, ...ofInstallers])
    problems = problems.concat(await diagnosis(context, problems));
  return { problems, notChecked: context.notChecked };
}

/** What a log shows by itself, where nothing tells which pod wrote it. */
export function diagnoseLog(log: LogText): Problem[] {
  const reading = readingOf(log);
  return LOG_DIAGNOSES.flatMap((diagnosis) => diagnosis(reading, new Commands()));
}

type Scrubber = (text: string) => string;

function adviceText(advice: RemedyLine, safe: Scrubber): string {
  if (typeof advice === "string") return safe(advice);
  return ("command" in advice ? advice.command : advice.yaml).replace(/^/gm, "  ");
}

function safeRef({ apiVersion, kind, namespace, name }: Ref): Ref {
  return {
    apiVersion: withoutControlCodes(apiVersion),
    kind: withoutControlCodes(kind),
    ...(namespace && { namespace: withoutControlCodes(namespace) }),
    name: withoutControlCodes(name),
  };
}

function findingOf(
  { rule, severity, object, cause, evidence, remedy, origin }: Problem,
  safe: Scrubber,
): DoctorFinding {
  return {
    rule,
    severity,
    object: safeRef(refOf(object)),
    message: [safe(cause), ...evidence.flatMap((fact) => (fact ? `- ${safe(fact)}` : []))].join("\n"),
    remedy: remedy.map((advice) => adviceText(advice, safe)).join("\n"),
    commands: remedy.flatMap((advice) => (typeof advice === "object" && "command" in advice ? advice.command : [])),
    ...(origin && { origin: { ...origin, file: withoutControlCodes(origin.file) } }),
  };
}

/** What several logs show alike is told once. `scrub` hides the Secret values that are known. */
export function resultOf({ problems, notChecked }: Diagnosed, scrub: Scrubber = (text) => text): DoctorResult {
  const safe: Scrubber = (text) => safeLine(scrub(text));
  const distinct = groupBy(problems, ({ rule, object, cause, origin }) =>
    JSON.stringify([rule, keyOf(object), cause, object.kind === "Log" && origin?.file]),
  );
  const findings = [...distinct.values()].map((same) =>
    findingOf(same.find(({ severity }) => severity === "error") ?? same[0], safe),
  );
  return {
    verdict: verdictOf(findings),
    findings,
    notChecked: notChecked.map(({ what, why }) => ({ what: safe(what), why: safe(why) })),
  };
}
