import { groupBy } from "../../../core/primitives/index.js";
import type { AuditReport, CheckedEdge, UpgradeGraph } from "../../../core/release/reports/catalog-report.js";
import { assemble } from "../../../inputs/repositories/olm/assemble.js";
import type { CatalogPackage } from "../../../inputs/repositories/olm/catalog.js";
import { Draft } from "../../../inputs/repositories/olm/draft.js";
import { edgesOf } from "../../../inputs/repositories/olm/graph.js";
import { addPackageFolders } from "../../../inputs/repositories/olm/readers/bundle-folders.js";
import type { PackageFolders } from "../../../inputs/repositories/olm/readers/find-bundles.js";
import { EdgeChecker, type EdgeOptions } from "./edge-checker.js";
import { upgradeGraphOf } from "./upgrade-graph.js";

/** One package. Bundles on disk are indexed by the thread that checks them, so that none is parsed twice. */
export type Job = PackageFolders | CatalogPackage;

export interface JobResult extends Pick<AuditReport, "edges" | "problems" | "read"> {
  name: string;
  channels: UpgradeGraph[];
}

export interface JobOptions extends EdgeOptions {
  /** Adds `channels` to the report: what a picture of each needs. */
  charts?: boolean;
}

/** What every thread gets. */
export interface Workload {
  jobs: readonly Job[];
  /** In shared memory: how many jobs have been taken. */
  taken: Int32Array;
  options: JobOptions;
}

async function audit(job: Job, options: JobOptions): Promise<JobResult> {
  const checker = new EdgeChecker(options);
  const draft = new Draft();
  if ("folders" in job) await addPackageFolders(draft, job, { thorough: checker, signal: options.signal });
  const { packages, problems } = assemble(job.name, draft);
  const pkg = "folders" in job ? packages.get(job.name) : job;
  const all = pkg ? [...pkg.channels.values()].flatMap((channel) => edgesOf(pkg, channel)) : [];
  const edges: CheckedEdge[] = [];
  for (const [edge] of groupBy(all, ({ from, to }) => JSON.stringify([from, to])).values()) {
    const [from, to] = [pkg?.bundles.get(edge.from), pkg?.bundles.get(edge.to)];
    if (pkg && from && to) edges.push(await checker.check(pkg, { from, to, kind: edge.kind }));
  }
  const channels: UpgradeGraph[] = [];
  if (pkg && options.charts) {
    for (const channel of pkg.channels.values()) channels.push(await upgradeGraphOf(pkg, channel, checker));
  }
  return { name: job.name, edges, channels, problems: [...problems], read: checker.read };
}

/** Takes jobs until none is left. No thread hands them out, since that one would be busy with its own. */
export async function work({ jobs, taken, options }: Workload, onResult: (result: JobResult) => void): Promise<void> {
  for (let job = jobs[Atomics.add(taken, 0, 1)]; job; job = jobs[Atomics.add(taken, 0, 1)]) {
    options.signal?.throwIfAborted();
    onResult(await audit(job, options));
  }
}
