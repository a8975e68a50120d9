import { appliedFieldsOf } from "../../core/k8s/content.js";
import { type KubeObject, keyOf, type ObjectKey, type Ref, refOf } from "../../core/k8s/object.js";
import { digestOf } from "../../core/primitives/digest.js";
import { jsonEqual } from "../../core/primitives/json.js";
import type { Facts } from "../../core/release/facts.js";
import type { Inventory } from "../../core/release/inventory.js";
import { requestFor } from "../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { PlannedObject } from "../../core/release/step.js";

/** What the checks saw of the cluster. */
export type Seen = Pick<Facts, "live" | "unreadable" | "upToDate" | "verified">;

/**
 * What a rollout knows of the release's objects, which saves it requests and which it leaves in the inventory. Every
 * write carries a precondition, so knowledge that has gone stale costs a retry and no more.
 */
export class ObjectCache {
  readonly inventory: Inventory;
  readonly #id: ReleaseId;
  readonly #seen: Seen;
  readonly #touched = new Set<ObjectKey>();
  /** The fields that pawl held when the object was last known to match its manifest. */
  readonly #heldFields = new Map<ObjectKey, unknown>();
  /** The `resourceVersion` that this attempt's write gave each object. */
  readonly writtenAt = new Map<ObjectKey, string | undefined>();

  constructor(id: ReleaseId, inventory: Inventory, seen: Seen) {
    this.inventory = inventory;
    this.#id = id;
    this.#seen = seen;
  }

  /** The object as the checks saw it, unless a step has been at it since. */
  recall(ref: Ref): { live: KubeObject | undefined; isUpToDate: boolean; isVerified: boolean } | undefined {
    const key = keyOf(ref);
    if (this.#touched.has(key) || this.#seen.unreadable.has(key)) return undefined;
    const { live, upToDate, verified } = this.#seen;
    return { live: live.get(key), isUpToDate: upToDate.has(key), isVerified: verified.has(key) };
  }

  /** A step is about to change the object. */
  touch(ref: Ref): void {
    const key = keyOf(ref);
    this.#touched.add(key);
    this.#heldFields.delete(key);
    const entry = this.inventory.get(key);
    if (entry) this.inventory.set(key, { ...entry, verified: undefined });
  }

  /** A step is about to create the object, and may never learn its UID. */
  creating({ object, shared }: PlannedObject): void {
    const key = keyOf(object);
    this.inventory.set(key, { ...this.inventory.get(key), ref: refOf(object), uid: undefined, shared });
  }

  written(planned: PlannedObject, live: KubeObject): void {
    this.inventory.set(keyOf(live), { ref: refOf(live), uid: live.metadata.uid, shared: planned.shared });
    this.writtenAt.set(keyOf(live), live.metadata.resourceVersion);
  }

  matches(planned: PlannedObject, live: KubeObject): void {
    this.#heldFields.set(keyOf(live), this.#fieldsHeldIn(planned, live));
  }

  /** Leaves a receipt, unless someone has edited the object since it matched: the next apply has to look at that. */
  healthy(planned: PlannedObject, live: KubeObject, unknown: string | undefined): void {
    const key = keyOf(live);
    const { uid, resourceVersion = "" } = live.metadata;
    const stillMatches =
      this.#heldFields.has(key) && jsonEqual(this.#heldFields.get(key), this.#fieldsHeldIn(planned, live));
    const verified = stillMatches ? { resourceVersion, digest: digestOf(planned.object), unknown } : undefined;
    this.inventory.set(key, { ref: refOf(planned.object), uid, shared: planned.shared, verified });
  }

  /** A Job has run. The receipt outlives it, and keeps the next apply from running it again. */
  finished({ object }: PlannedObject, live: KubeObject | undefined): void {
    const verified = { resourceVersion: live?.metadata.resourceVersion ?? "", digest: digestOf(object) };
    this.inventory.set(keyOf(object), { ref: refOf(object), uid: live?.metadata.uid, verified });
  }

  ran(ref: Ref, occasion: string): void {
    this.inventory.set(keyOf(ref), { ...this.inventory.get(keyOf(ref)), ref, ran: occasion });
  }

  gone(ref: Ref): void {
    const { ran } = this.inventory.get(keyOf(ref)) ?? {};
    this.touch(ref);
    if (ran) this.inventory.set(keyOf(ref), { ref, ran });
    else this.inventory.delete(keyOf(ref));
  }

  #fieldsHeldIn(planned: PlannedObject, live: KubeObject): unknown {
    return appliedFieldsOf(live, requestFor(planned, this.#id).manager);
  }
}
