import type { NewCondition } from "../../../core/k8s/conditions.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { messageOf } from "../../../core/primitives/index.js";
import { jsonEqual } from "../../../core/primitives/json.js";
import { type VersionStatus, versionStatusOf } from "../../../core/release/cluster-version.js";
import { pause } from "../../../io/http/abort.js";
import type { Context } from "../../../io/runtime/context.js";
import { updateStatus } from "../../../io/runtime/update.js";
import { summarised, withConditions } from "./status.js";

/** Changes within this time share one write, and a write that failed is tried again after it. */
const BATCH_MS = 2000;

/** Holds a ClusterVersion's status, which only the leader writes, and stores it in batches. */
export class StatusWriter {
  readonly #context: Context;
  readonly #object: KubeObject;
  #status: VersionStatus;
  #writing: Promise<unknown> = Promise.resolve();
  #isDue = false;

  constructor(context: Context, object: KubeObject) {
    this.#context = context;
    this.#object = object;
    this.#status = versionStatusOf(object);
  }

  get status(): VersionStatus {
    return this.#status;
  }

  edit(change: (status: VersionStatus, now: Date) => VersionStatus): void {
    const now = new Date();
    const next = summarised(change(this.#status, now), now);
    if (jsonEqual(next, this.#status)) return;
    this.#status = next;
    if (!this.#isDue) void this.#writeSoon();
  }

  set(...conditions: NewCondition[]): void {
    this.edit((status, now) => withConditions(status, conditions, now));
  }

  /** For what must be on record before the work goes on. */
  flush(): Promise<unknown> {
    const { cluster, signal } = this.#context;
    const write = (): Promise<unknown> => updateStatus(cluster, this.#object, () => this.#status, { signal });
    return (this.#writing = this.#writing.then(write, write));
  }

  async #writeSoon(): Promise<void> {
    const { signal, log } = this.#context;
    this.#isDue = true;
    await pause(BATCH_MS, signal).catch(() => {});
    this.#isDue = false;
    if (signal.aborted) return;
    await this.flush().catch((error: unknown) => {
      if (signal.aborted) return;
      log.error("Could not write the status", { error: messageOf(error) });
      if (!this.#isDue) void this.#writeSoon();
    });
  }
}
