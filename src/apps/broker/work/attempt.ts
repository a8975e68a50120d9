import { fullNameOf, nameOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { ClusterAccessError, PawlError, shortened } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Finished, ReleaseEvent } from "../../../core/release/events.js";
import { type Manifest, type ReleaseId, UnknownReleaseError } from "../../../core/release/release.js";
import { outcomeSeenFrom, progressSeenFrom } from "../../../core/release/visibility.js";
import { type ApplyOptions, apply } from "../../../engine/operations/apply.js";
import { uninstall } from "../../../engine/operations/uninstall/uninstall.js";
import { fixedSource } from "../../../inputs/sources/plain/fixed-source.js";
import type { Source } from "../../../inputs/sources/source.js";
import { ApiError } from "../../../io/kube/api-error.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { LeaseLostError } from "../../../io/runtime/lease-lock.js";
import type { Log } from "../../../io/runtime/log.js";
import { progressLine } from "../../report/progress-text.js";
import { isMarked, markerFor } from "../state/markers.js";
import {
  type BindingRecord,
  type BrokerRecord,
  type InstanceRecord,
  type Operation,
  recordName,
} from "../state/records.js";
import type { Store, Stored } from "../state/store.js";

/**
 * What one kind of service does for each operation. Another replica may repeat any of it from the top. A failure is an
 * `OperationFailure`.
 */
export interface Driver {
  /** Provisions or updates, and gives what the record learns from it. */
  install(attempt: Attempt<InstanceRecord>): Promise<Partial<InstanceRecord>>;
  remove(attempt: Attempt<InstanceRecord>): Promise<void>;
  /** Gives the binding's response. */
  bind(attempt: Attempt<BindingRecord>, instance: InstanceRecord): Promise<JsonObject>;
  unbind(attempt: Attempt<BindingRecord>, instance: InstanceRecord): Promise<void>;
}

export interface Timing {
  /** For one call of the engine. */
  timeoutMs: number;
  settleMs?: number;
}

/** The operation has failed for good, and a poll says so. */
export class OperationFailure extends PawlError {
  readonly verdict: Pick<Operation, "usable" | "repeatable">;

  constructor(message: string, verdict: OperationFailure["verdict"] = {}) {
    super(message);
    this.verdict = verdict;
  }
}

/** The record has gone, or holds another operation now. */
export class SupersededError extends PawlError {
  constructor() {
    super("stopped by a later request");
  }
}

/** Whether the error says nothing about the operation, so that this replica or another should try again. */
export function isPassing(error: unknown): boolean {
  if (error instanceof ApiError) return error.status >= 500 || error.status === 409 || error.status === 429;
  return error instanceof ClusterAccessError || error instanceof LeaseLostError || error instanceof SupersededError;
}

/** What a release is made of. */
export interface Content {
  manifests: Manifest[];
  chart?: Source;
  version?: string;
}

export interface AttemptSetup {
  /** Its connection writes only while the operation's Lease is held. */
  store: Store;
  timing: Timing;
  log: Log;
  signal: AbortSignal;
}

const DESCRIBE_EVERY_MS = 500;
export const MAX_DESCRIPTION_LENGTH = 2000;

/** One replica's go at one operation: the record, the engine, and the description that a poll gives. */
export class Attempt<R extends BrokerRecord = BrokerRecord> {
  readonly store: Store;
  readonly cluster: Cluster;
  readonly timing: Timing;
  readonly log: Log;
  readonly signal: AbortSignal;
  /** Stands before each progress line, to say which part of the operation it counts. */
  heading = "";
  #stored: Stored<R>;
  #writes: Promise<unknown> = Promise.resolve();
  #description: string | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor({ store, timing, log, signal }: AttemptSetup, stored: Stored<R>) {
    this.store = store;
    this.cluster = store.cluster;
    this.timing = timing;
    this.log = log;
    this.signal = signal;
    this.#stored = stored;
  }

  get record(): R {
    return this.#stored.record;
  }

  /** Changes the record, or with undefined deletes it, as long as this is still its operation. */
  save(change: (record: R) => R | undefined): Promise<void> {
    const write = this.#writes.then(() => this.#write(change));
    this.#writes = write.catch(() => {});
    return write;
  }

  /** The last word: no description is written after it. */
  finish(change: (record: R) => R | undefined): Promise<void> {
    this.close();
    return this.save(change);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  describe(text: string): void {
    this.#description = shortened(this.heading + text, MAX_DESCRIPTION_LENGTH);
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      const description = this.#description ?? "";
      if (description === this.record.operation.description) return;
      // The next description, or the result, makes up for one that is lost.
      this.save((record) => ({ ...record, operation: { ...record.operation, description } })).catch(() => {});
    }, DESCRIBE_EVERY_MS);
  }

  /** The engine's apply. A failure's message holds the findings that caused it. */
  async apply(release: ReleaseId, content: Content, options: ApplyOptions = {}): Promise<Finished> {
    const onEvent = (event: ReleaseEvent): void => {
      options.onEvent?.(event);
      if (event.type === "progress") this.describe(progressLine(progressSeenFrom(release.namespace, event)));
    };
    const source = this.#sourceOf(release, content);
    // The source is the service's own, and two of its plans may have nothing in common.
    const waivers = [{ rule: "unexpected-prune" }];
    const settings = { ...this.#options(), ...options, waivers, onEvent, visibleNamespaces: [release.namespace] };
    const finished = outcomeSeenFrom(release.namespace, await apply(this.cluster, release, source, settings));
    if (finished.outcome === "succeeded") return finished;
    const errors = finished.findings
      .filter(({ severity }) => severity === "error")
      .map(({ object, path, message }) => `${[nameOf(object), path].filter(Boolean).join(": ")} ${message}.`);
    const lastWords = finished.failures?.[0]?.log?.split("\n").at(-1);
    const details = [...errors.slice(0, 3), ...(lastWords ? [`Its log ends: ${lastWords}`] : [])];
    return { ...finished, message: [finished.message.replace(/\.?$/, "."), ...details].join(" ") };
  }

  /** The engine's uninstall, data and all. A release that was never made, or has gone, is no failure. */
  async uninstall(release: ReleaseId, { discardHome = false, isShown = false } = {}): Promise<void> {
    const onEvent = (event: ReleaseEvent): void => {
      if (isShown && event.type === "progress") this.describe(progressLine(progressSeenFrom(release.namespace, event)));
    };
    const options = { ...this.#options(), data: "delete" as const, rerunFailed: true, discardHome, onEvent };
    const remove = (findsByLabel: boolean): Promise<Finished | undefined> =>
      uninstall(this.cluster, release, { ...options, findsByLabel }).catch((error: unknown) => {
        if (!(error instanceof UnknownReleaseError)) throw error;
        return undefined;
      });
    // Most bindings have no release at all, so one is searched for by label only if its marker shows that it was made.
    const isInstance = this.record.kind === "instance" && this.record.release.name === release.name;
    const finished =
      (await remove(isInstance)) ??
      (!isInstance && (await isMarked(this.cluster, release)) ? await remove(true) : undefined);
    if (finished && finished.outcome !== "succeeded") throw new OperationFailure(finished.message);
    for (const { object, reason } of finished?.kept ?? [])
      this.log.info("Kept", { object: fullNameOf(object), reason });
  }

  #options(): ApplyOptions {
    return { ...this.timing, signal: this.signal, onNotice: (notice) => this.log.info(notice) };
  }

  #sourceOf(release: ReleaseId, { manifests, chart, version }: Content): Source {
    const marker = {
      object: markerFor(this.record, release, this.store.namespace),
      origin: { file: "the broker", line: 1 },
    };
    const plain = fixedSource("manifests", release.name, [...manifests, marker], { releaseVersion: version });
    if (!chart) return plain;
    return {
      kind: chart.kind,
      digest: digestOf([chart.digest, plain.digest]),
      async render(context) {
        const [first, second] = await Promise.all([chart.render(context), plain.render(context)]);
        return { ...first, manifests: [...first.manifests, ...second.manifests] };
      },
    };
  }

  async #write(change: (record: R) => R | undefined): Promise<void> {
    const { id } = this.record.operation;
    for (let basis: Stored<R> | undefined = this.#stored; ; basis = await this.store.read<R>(recordName(this.record))) {
      if (basis?.record.operation.id !== id) throw new SupersededError();
      const changed = change(basis.record);
      if (!changed && (await this.store.remove(basis)) !== "changed") return;
      const written = changed && (await this.store.write(changed, basis));
      if (written) return void (this.#stored = written);
    }
  }
}
