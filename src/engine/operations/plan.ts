import { runChecks } from "../../core/checks/run-checks.js";
import { changesOf, type DiffOptions } from "../../core/plan/diff.js";
import { planRelease } from "../../core/plan/plan-release.js";
import { reportedSteps } from "../../core/plan/step-graph.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { DetailOptions } from "../../core/release/reports/details.js";
import type { PlanReport } from "../../core/release/reports/plan-report.js";
import type { Source } from "../../inputs/sources/source.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { Ledger } from "../ledger/ledger.js";
import { validateReleaseId } from "../ledger/names.js";
import { offlineFacts } from "../observe/offline.js";
import { stepsToSkip } from "../rollout/resume.js";
import { detailsIfAsked, type RuleOptions } from "./assess.js";
import { evidenceFor } from "./evidence.js";
import type { ReleaseOptions } from "./prepare.js";
import { prepareApply, validateOptions } from "./prepare-apply.js";
import { renderRelease } from "./render.js";

export type PlanOptions = ReleaseOptions & DetailOptions & DiffOptions;

/** What `apply` would find and do. Writes nothing. */
export async function plan(
  cluster: Cluster,
  id: ReleaseId,
  source: Source,
  options: PlanOptions = {},
): Promise<PlanReport> {
  validateOptions(options);
  const { signal } = options;
  const ledger = await Ledger.open(cluster, id, { signal });
  const { result, work, release, facts, done } = await prepareApply({ cluster, signal }, ledger, source, options);
  const skipped = stepsToSkip(work.plan, (index) => done.has(index));
  const remaining = { ...work.plan, steps: work.plan.steps.filter((_, index) => !skipped.has(index)) };
  return {
    ...result,
    ...id,
    operation: (work.revision ?? ledger.latest)?.operation ?? "install",
    version: release.version,
    resumes: !work.revision,
    steps: reportedSteps(work.plan, done),
    changes: changesOf(remaining, release, facts, options),
    kept: work.plan.kept,
    ...(await detailsIfAsked({ release, facts }, result, options)),
  };
}

/** The plan of a first install, with no cluster. */
export async function planOffline(
  id: ReleaseId,
  source: Source,
  options: RuleOptions & DetailOptions & { kubeVersion?: string; noHooks?: boolean } = {},
): Promise<PlanReport> {
  validateReleaseId(id);
  const { kubeVersion, signal } = options;
  const release = await renderRelease(source, { id, isUpgrade: false, kubeVersion, signal });
  const facts = offlineFacts({ ...release, manifests: [], bundle: undefined }, release, { id, kubeVersion });
  const evidence = await evidenceFor(release, facts, options);
  const result = await runChecks(
    { release, facts, evidence, options: { handover: options.handover, installs: true, operation: "install" } },
    options.waivers,
  );
  const planned = planRelease({ release, facts, operation: "install", runsHooks: !options.noHooks });
  const steps = reportedSteps(planned, new Set());
  return {
    ...result,
    ...id,
    operation: "install",
    version: release.version,
    resumes: false,
    steps,
    changes: changesOf(planned, release, facts, { details: options.details }),
    kept: [],
    ...(release.chartNotes && { notes: release.chartNotes }),
    ...(await detailsIfAsked({ release, facts }, result, options)),
  };
}
