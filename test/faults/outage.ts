import { setTimeout as sleep } from "node:timers/promises";
import type { Cluster } from "../../src/io/kube/cluster.js";
import type { Sandbox } from "../../src/io/sandbox/sandbox.js";
import { eventually } from "../engine/operations/lifecycle/bakery.js";

const LEAD_MS = 15;

export function latch() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}

/** One restart of the API server, which comes once each of some runs has reached its place. */
export class Outage {
  /** Resolves when the server is ready again. */
  readonly over: Promise<unknown>;
  readonly #awaited: Set<unknown>;
  readonly #gathered = latch();
  readonly #begun = latch();

  constructor(sandbox: Sandbox, cluster: Cluster, runs: unknown[]) {
    this.#awaited = new Set(runs);
    this.over = this.#gathered.opened.then(async () => {
      // The writes are let go as the server dies, so that some reach it and some do not.
      this.#begun.open();
      await sleep(LEAD_MS);
      await sandbox.restartApiServer();
      return eventually(() => cluster.request({ method: "GET", path: "/readyz", retry: false }));
    });
  }

  /** Resolves just before the server is killed. */
  arrive(run: unknown): Promise<void> {
    this.#awaited.delete(run);
    if (this.#awaited.size === 0) this.#gathered.open();
    return this.#begun.opened;
  }
}
