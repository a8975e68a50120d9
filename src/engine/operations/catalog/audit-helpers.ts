import { Worker } from "node:worker_threads";
import type { JobResult, Workload } from "./audit-jobs.js";

/** Parsed manifests live as long as their package is checked, and in a small nursery they are copied over and over. */
const resourceLimits = { maxYoungGenerationSizeMb: 192 };

/** The threads that work on an audit beside the one that called it. */
export class Helpers {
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
