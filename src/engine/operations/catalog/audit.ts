import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import type { AuditReport } from "../../../core/release/reports/catalog-report.js";
import { assemble } from "../../../inputs/repositories/olm/assemble.js";
import { packageIn } from "../../../inputs/repositories/olm/lookup.js";
import { type CatalogLocation, surveyCatalog } from "../../../inputs/repositories/olm/open.js";
import { validateKubeVersion } from "../check.js";
import { type Job, type JobOptions, type JobResult, type Workload, work } from "./audit-jobs.js";

/** In a small nursery, a manifest is copied over and over while it is parsed. */
const resourceLimits = { maxYoungGenerationSizeMb: 96 };

/** The threads that work on an audit beside the one that called it. */
class Helpers {
  readonly #workers: Worker[] = [];
  readonly #errors: Promise<unknown>[] = [];

  growTo(count: number): void {
    while (this.#workers.length < count) {
      const worker = new Worker(new URL("./audit-worker.js", import.meta.url), { resourceLimits });
      this.#workers.push(worker);
      this.#errors.push(new Promise((resolve) => worker.on("error", resolve)));
    }
  }

  /** Rejects when a thread fails or has failed, and never resolves. */
  async hand(workload: Workload, onResult: (result: JobResult) => void): Promise<never> {
    for (const worker of this.#workers) worker.on("message", onResult).postMessage(workload);
    throw await Promise.race(this.#errors);
  }

  async stop(): Promise<void> {
    await Promise.all(this.#workers.map((worker) => worker.terminate()));
  }
}

export interface AuditOptions extends JobOptions {
  /** One package, in place of all. */
  only?: string;
  /** As many as there are cores, unless given. */
  threads?: number;
  /** In packages. */
  onProgress?: (done: number, total: number) => void;
}

type Settings = AuditOptions & { threads: number };

const sizeOf = (job: Job): number => ("folders" in job ? job.folders.length : job.bundles.size);

/** The calling thread works too, since it has its code loaded already. */
async function runJobs(jobs: readonly Job[], helpers: Helpers, options: Settings): Promise<JobResult[]> {
  const { signal, onProgress, threads, ...shared } = options;
  const workload: Workload = { jobs, taken: new Int32Array(new SharedArrayBuffer(4)), options: shared };
  helpers.growTo(Math.min(threads, jobs.length) - 1);
  const results: JobResult[] = [];
  let abort = (): void => {};
  onProgress?.(0, jobs.length);
  try {
    await new Promise<void>((resolve, reject) => {
      const onResult = (result: JobResult): void => {
        results.push(result);
        onProgress?.(results.length, jobs.length);
        if (results.length === jobs.length) resolve();
      };
      signal?.addEventListener("abort", (abort = () => reject(signal.reason)));
      helpers.hand(workload, onResult).catch(reject);
      work({ ...workload, options: { ...shared, signal } }, onResult).catch(reject);
      if (jobs.length === 0) resolve();
    });
    return results;
  } finally {
    Atomics.store(workload.taken, 0, jobs.length);
    signal?.removeEventListener("abort", abort);
  }
}

async function audit(location: CatalogLocation, helpers: Helpers, options: Settings): Promise<AuditReport> {
  const { only } = options;
  const { name, draft, pending } = await surveyCatalog(location, options);
  const catalog = assemble(name, draft);
  const indexed = only && pending.length === 0 ? [packageIn(catalog, only)] : catalog.packages.values();
  // The largest go first, so that the threads end together.
  const jobs = [...pending, ...indexed].sort((a, b) => sizeOf(b) - sizeOf(a));
  const results = (await runJobs(jobs, helpers, { ...options, pullImages: options.pullImages ?? false })).sort(
    (a, b) => (a.name < b.name ? -1 : 1),
  );
  const edges = results.flatMap((result) => result.edges);
  const counts = { pass: 0, warn: 0, block: 0, unchecked: 0 };
  for (const { verdict } of edges) counts[verdict]++;
  const sum = (key: keyof AuditReport["read"]): number => results.reduce((total, { read }) => total + read[key], 0);
  const problems = [catalog, ...results].flatMap((each) => each.problems);
  return {
    packages: jobs.length,
    counts,
    edges,
    problems: problems.filter((problem) => !only || (problem.package ?? only) === only),
    read: { files: sum("files"), bytes: sum("bytes"), parsedFiles: sum("parsedFiles") },
    ...(options.charts && { channels: results.flatMap((result) => result.channels) }),
  };
}

/** Runs the offline check over every edge between two bundles of a catalog. */
export async function auditCatalog(location: CatalogLocation, options: AuditOptions = {}): Promise<AuditReport> {
  validateKubeVersion(options.kubeVersion);
  const { only, threads = availableParallelism() } = options;
  const helpers = new Helpers();
  // One loads its code while the catalog is surveyed, which tells how many more are of use.
  if (threads > 1 && !only) helpers.growTo(1);
  try {
    return await audit(location, helpers, { ...options, threads });
  } finally {
    await helpers.stop();
  }
}
