import type { KubeObject } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import { setConditions } from "./conditions.js";
import type { Context } from "./context.js";
import type { Selection } from "./informer.js";
import type { RateLimit } from "./work-queue.js";

/** Requeues the resource, even if nothing changes. */
export interface Again {
  againInMs: number;
}

/** Objects that a resource depends on without owning them. */
export interface Watch<T extends KubeObject> {
  selection: Selection;
  /** Whether a change of `object` is a reason to reconcile `resource`. Always, unless given. */
  affects?(object: KubeObject, resource: T): boolean;
}

export interface ControllerSpec<T extends KubeObject> {
  /** The resources to reconcile. A change of only their status is no reason to, if their kind counts generations. */
  resource: Selection;
  /** Kinds whose changes lead to their controlling owner (see `ownedBy`). */
  owns?: readonly Selection[];
  watches?: readonly Watch<T>[];
  /** Connects further reasons to reconcile. `wake` requeues each resource that passes its test. */
  onStart?(wake: (affects: (resource: T) => boolean) => void, context: Context): void;
  /**
   * Moves the cluster towards what the resource asks for. The resource is freshly read, is not being deleted, and is
   * with no other call. A rejection is retried with backoff, unless it is a `TerminalError`.
   */
  reconcile(resource: T, context: Context): Promise<Again | void>;
  finalizer?: {
    /** Such as `example.com/labels`. It is on the resource before the first `reconcile`. */
    name: string;
    /** The resource goes once this resolves with nothing. It may run more than once. */
    cleanUp(resource: T, context: Context): Promise<Again | void>;
  };
  /** Is told why `reconcile` or `cleanUp` rejected, to show it on the resource. See `markNotReady`. */
  onFailure?(resource: T, error: unknown, context: Context): Promise<void>;
  /** Whether a rejection only means that something is not there yet. It is retried, but not logged or counted as an error. */
  isWaiting?(error: unknown): boolean;
  /** Names it in logs and metrics. The kind in lower case, unless given. */
  name?: string;
  /** Resources that are reconciled at once. 4 unless given. */
  concurrency?: number;
  /** Time from a success to the next reconcile, in case a change went unseen. 10 minutes unless given. */
  resyncMs?: number;
  rateLimit?: Partial<RateLimit>;
}

/** A failure that no retry can fix. The resource waits for a change, or for the next resync. */
export class TerminalError extends Error {
  override readonly name = "TerminalError";
  /** For the condition. */
  readonly reason: string;

  constructor(reason: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}

/** An `onFailure` that sets `Ready` to False, with the error's message. */
export async function markNotReady(resource: KubeObject, error: unknown, { cluster }: Context): Promise<void> {
  const reason = error instanceof TerminalError ? error.reason : "ReconcileFailed";
  await setConditions(cluster, resource, [{ type: "Ready", status: "False", reason, message: messageOf(error) }]);
}
