import { CRD } from "../../core/k8s/kinds.js";
import { groupOf } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import type { Cluster } from "../kube/cluster.js";
import { type Change, Informer } from "../runtime/informer.js";
import type { Command, Programs } from "./programs.js";

/** The controller manager looks for new kinds every 30 s, and no flag changes that. */
const CATCH_UP_MS = 40_000;
/** Leaves a collector the time to fill its caches and work, however fast CRDs come. */
const SHORTEST_RUN_MS = 2000;
const POLL_MS = 500;

/**
 * Makes garbage collection prompt for new kinds. A collector learns the kinds as it starts, so a second one is started
 * when a CRD is first served, and runs until the first has caught up. The first is not restarted instead, since a
 * starting collector waits 30 s for any kind that cannot be listed.
 */
export class EarlyCollector {
  readonly #cluster: Cluster;
  readonly #programs: Programs;
  readonly #command: Command;
  /** When each CRD that is not yet served came or changed, by name. */
  readonly #awaited = new Map<string, number>();
  #startedAt = -Infinity;

  constructor(cluster: Cluster, programs: Programs, command: Command) {
    this.#cluster = cluster;
    this.#programs = programs;
    this.#command = command;
  }

  /** Runs until the signal aborts. Every error is logged and retried. */
  async run(signal: AbortSignal, log: (line: string) => void): Promise<void> {
    const onError = (error: unknown): void => {
      if (!signal.aborted) log(`${this.#command.name}: ${messageOf(error)}`);
    };
    const crds = new Informer(this.#cluster, { ...CRD, metadataOnly: true }, { onError });
    crds.onChange((change) => this.#note(change));
    const following = crds.run(signal);
    while (!signal.aborted) {
      await pause(POLL_MS, signal)
        .then(() => this.#reconcile(signal))
        .catch(onError);
    }
    await following;
  }

  #note({ before, after }: Change): void {
    if (!after) {
      if (before) this.#awaited.delete(before.metadata.name);
    } else if (after.metadata.generation !== before?.metadata.generation && !after.metadata.deletionTimestamp) {
      this.#awaited.set(after.metadata.name, performance.now());
    }
  }

  async #reconcile(signal: AbortSignal): Promise<void> {
    const ageMs = performance.now() - this.#startedAt;
    if (ageMs < SHORTEST_RUN_MS) return;
    const hasNewKinds = await this.#takeServed(signal);
    if (hasNewKinds || ageMs > CATCH_UP_MS) await this.#programs.end(this.#command.name);
    if (!hasNewKinds) return;
    this.#programs.start(this.#command);
    this.#startedAt = performance.now();
  }

  /** Whether any awaited CRD is now in discovery. One that never gets there is given up. */
  async #takeServed(signal: AbortSignal): Promise<boolean> {
    for (const [name, since] of this.#awaited) if (performance.now() - since > CATCH_UP_MS) this.#awaited.delete(name);
    if (this.#awaited.size === 0) return false;
    const { resources } = await this.#cluster.discover({ refresh: true, signal });
    return (
      resources.filter(({ plural, apiVersion }) => this.#awaited.delete(`${plural}.${groupOf(apiVersion)}`)).length > 0
    );
  }
}
