import { conditionOf, explain } from "../../k8s/conditions.js";
import { isMigration } from "../../k8s/jobs.js";
import { CRON_JOB, isKind, JOB } from "../../k8s/kinds.js";
import { type KubeObject, nameOf } from "../../k8s/object.js";
import { stringAt } from "../../primitives/json.js";
import { releaseOf } from "../../release/ownership/labels.js";
import type { DoctorContext } from "../context.js";
import type { Diagnosis, Problem, RemedyLine } from "../diagnosis.js";
import { exitText, logCommand, whyItEnded } from "../last-run.js";
import { controllerOf, lastExitOf, runsOf } from "../pods.js";

const hasFailed = (job: KubeObject): boolean => conditionOf(job, "Failed", "True") !== undefined;
const hasEnded = (job: KubeObject): boolean => hasFailed(job) || conditionOf(job, "Complete", "True") !== undefined;
const createdAt = ({ metadata }: KubeObject): string => metadata.creationTimestamp ?? "";

/** Equal for the runs of one task: a CronJob's, or those whose names differ in a version, a number or a random suffix. */
function taskOf(job: KubeObject): string {
  const { namespace, name } = job.metadata;
  const owner = controllerOf(job);
  if (owner && isKind(owner, CRON_JOB)) return `${namespace}/${owner.uid}`;
  const stem = stringAt(job.metadata, "generateName") ?? name.replace(/(?:[-.][a-z]*\d[a-z\d]*){1,8}$/, "");
  return `${namespace}/${owner?.uid}/${stem}`;
}

function rerunAdvice({ commands }: DoctorContext, job: KubeObject): RemedyLine[] {
  const { namespace, name } = job.metadata;
  const [owner, release] = [controllerOf(job), releaseOf(job)];
  if (owner && isKind(owner, CRON_JOB)) {
    const again = commands.kubectl(
      namespace,
      "create",
      "job",
      `${name.slice(0, 57)}-again`,
      `--from=cronjob/${owner.name}`,
    );
    return ["Once that is fixed, wait for the next run or start one:", again];
  }
  const caution = isMigration(job) ? "A migration may have half run, so look at the data first. " : "";
  if (release)
    return [
      `${caution}Then apply the release again. It stands so:`,
      commands.pawl(release.namespace, "status", release.name),
    ];
  const next = owner ? `so that ${nameOf(owner)} can make it again` : "and apply it again";
  return [`${caution}Once that is fixed, delete the Job, which loses its log, ${next}:`, commands.on("delete", job)];
}

async function problemOf(context: DoctorContext, job: KubeObject): Promise<Problem> {
  const [run] = (await context.pods())
    .filter((pod) => controllerOf(pod)?.uid === job.metadata.uid)
    .sort((a, b) => createdAt(b).localeCompare(createdAt(a)))
    .flatMap(runsOf)
    .filter((candidate) => (lastExitOf(candidate)?.exitCode ?? 0) !== 0);
  const [failure, owner] = [conditionOf(job, "Failed", "True"), controllerOf(job)];
  return {
    rule: "job-failed",
    // A CronJob tries again by itself.
    severity: owner && isKind(owner, CRON_JOB) ? "warning" : "error",
    object: job,
    cause: `it failed and will not be retried${failure?.reason ? ` (${explain(failure)})` : ""}`,
    evidence: run
      ? [`container ${run.name} of ${nameOf(run.pod)} ${exitText(run)}`, ...(await whyItEnded(context, run))]
      : ["no failed pod of it is left to tell why"],
    remedy: [
      "See why:",
      run ? logCommand(context, run) : context.commands.on("describe", job),
      ...rerunAdvice(context, job),
    ],
  };
}

export const jobFailed: Diagnosis = async (context) => {
  const jobs = (await context.list(JOB, { keep: (job) => hasEnded(job) && !job.metadata.deletionTimestamp })) ?? [];
  // Failed runs are kept as history. Only a task's latest says how it stands.
  const latest = new Map(
    jobs.sort((a, b) => createdAt(a).localeCompare(createdAt(b))).map((job) => [taskOf(job), job]),
  );
  return Promise.all([...latest.values()].filter(hasFailed).map((job) => problemOf(context, job)));
};
