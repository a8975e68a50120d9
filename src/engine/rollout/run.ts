import type { WaitCycle } from "../../core/health/wait-cycle.js";
import { type KubeObject, keyOf, type ObjectKey, type Ref, refOf } from "../../core/k8s/object.js";
import { SANDBOX_MARKER } from "../../core/k8s/sandbox-marker.js";
import { PawlError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { ReleaseEvent, Wait } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import type { Inventory } from "../../core/release/inventory.js";
import type { ReleaseId } from "../../core/release/release.js";
import type { PlannedObject } from "../../core/release/step.js";
import { Limiter } from "../../io/http/limiter.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { readLive, unlessForbidden } from "../../io/kube/reading.js";
import type { ReleaseLock } from "../ledger/lock.js";
import type { RevisionRecord, StoredPlan } from "../ledger/record.js";
import { ObjectCache, type Seen } from "./object-cache.js";
import { Rendezvous } from "./rendezvous.js";
import { Waits } from "./waits.js";
import { Watcher } from "./watcher.js";

/** What a user may choose anew each time that a plan is run. */
export interface RunSettings {
  /** How long changed workloads must stay healthy before the release counts as working. */
  settleMs?: number;
  /** Runs a failed Job again. */
  rerunFailed?: boolean;
  /** Finalizers to take off an object whose deletion they hold up. */
  removeFinalizers?: readonly string[];
  /** False if pawl may not stop an old pod to let its successor start. */
  handover?: boolean;
  /** The caller goes back if this fails, so no post hook runs before the workloads are healthy, as with `helm --atomic`. */
  rollbackOnFailure?: boolean;
  /** An uninstall deletes the release namespace that pawl made, whatever others have put in it. */
  discardHome?: boolean;
  /** Is told, each time that it is seen, of an old pod that keeps its successor from starting. */
  onWaitCycle?: (deployment: Ref, cycle: WaitCycle) => void;
  onEvent?: (event: ReleaseEvent) => void;
  /** Receives what is worth telling a person but is no event, such as a wait for the lock or a Job's log. */
  onNotice?: (notice: string) => void;
}

export interface RunSetup {
  cluster: Cluster;
  id: ReleaseId;
  lock: ReleaseLock;
  revision: RevisionRecord;
  plan: StoredPlan;
  inventory: Inventory;
  seen: Seen;
  settings: RunSettings;
  /** Applies the user's waivers to what is found during the run. */
  waive?: (finding: Finding) => Finding;
  signal: AbortSignal;
  onWaitsChanged: () => void;
}

/** A step cannot succeed, however long it waits. `object` is the one at fault, where that is not the step's own. */
export class StepFailure extends PawlError {
  readonly object: Ref | undefined;
  readonly log: string | undefined;

  constructor(reason: string, object?: Ref, log?: string) {
    super(reason);
    this.object = object;
    this.log = log;
  }
}

/** Fewer than the client's slots, so that renewing the lock and writing the journal never queue behind a stage. */
const WRITES_AT_ONCE = 12;
const OVERTIME_MS = 90_000;
const DEFINITIONS_GATHER_MS = 3000;

/** One attempt at a revision: all that its steps share. */
export class Run {
  readonly cluster: Cluster;
  readonly id: ReleaseId;
  readonly revision: RevisionRecord;
  readonly plan: StoredPlan;
  readonly settings: RunSettings;
  readonly signal: AbortSignal;
  readonly cache: ObjectCache;
  readonly waits: Waits;
  /** What steps passed over. A resume carries it over, since they do not run again. */
  readonly unproven = new Map<string, Wait>();
  /** What is unknown about an object now. Each attempt finds it anew. */
  readonly uncertainties = new Map<string, Wait>();
  readonly kept = new Map<ObjectKey, Wait>();
  /** When each kind's CRD was last written, by the monotonic clock. */
  readonly redefinedAt = new Map<string, number>();
  /** CRDs that are written together wait for each other, and so share one reading of the discovery. */
  readonly definitions = new Rendezvous(DEFINITIONS_GATHER_MS);
  readonly #setup: RunSetup;
  readonly #watcher: Watcher;
  readonly #writers = new Limiter(WRITES_AT_ONCE);
  #isSandbox: Promise<boolean> | undefined;

  constructor(setup: RunSetup) {
    this.cluster = setup.cluster;
    this.id = setup.id;
    this.revision = setup.revision;
    this.plan = setup.plan;
    this.settings = setup.settings;
    this.signal = setup.signal;
    this.cache = new ObjectCache(setup.id, setup.inventory, setup.seen);
    this.#setup = setup;
    this.#watcher = new Watcher(
      setup.cluster,
      setup.id,
      [...setup.inventory.values()].map(({ ref }) => ref),
    );
    this.waits = new Waits(this.#watcher, setup.signal, setup.onWaitsChanged);
  }

  planned(index: number): PlannedObject {
    return this.plan.objects[index] as PlannedObject;
  }

  /** Every write goes through here, so that none is sent without the lock. */
  write<T>(send: () => Promise<T>): Promise<T> {
    return this.#writers.run(this.signal, () => {
      this.#setup.lock.assertHeld();
      return send();
    });
  }

  /** Merges the patch that `patchFor` makes of the current object, if it makes one. Undefined if the object is absent. */
  async amend(
    ref: Ref,
    patchFor: (live: KubeObject) => JsonObject | undefined,
    subresource?: string,
  ): Promise<KubeObject | undefined> {
    for (;;) {
      const live = await readLive(this, ref);
      const patch = live && patchFor(live);
      if (!live || !patch) return live;
      const { resourceVersion } = live.metadata;
      const body = { ...patch, metadata: { ...(patch.metadata as JsonObject | undefined), resourceVersion } };
      this.cache.touch(ref);
      try {
        return await this.write(() =>
          this.cluster.patch(refOf(live), { type: "merge", body }, { subresource, signal: this.signal }),
        );
      } catch (error) {
        if (!hasStatus(error, 404, 409)) throw error;
      }
    }
  }

  /** With an `aspect` it is a caveat, which takes the place of the last one about that aspect. */
  cannotVerify(object: Ref, reason: string, aspect?: string): void {
    (aspect ? this.uncertainties : this.unproven).set(`${keyOf(object)} ${aspect ?? reason}`, { object, reason });
  }

  /** `unknown` says why the object's health cannot be told. Without it, an earlier caveat is withdrawn. */
  noteHealth(object: Ref, unknown: string | undefined): void {
    if (unknown === undefined) this.uncertainties.delete(`${keyOf(object)} health`);
    else this.cannotVerify(object, unknown, "health");
  }

  isWaived(finding: Finding): boolean {
    return this.#setup.waive?.(finding).waived !== undefined;
  }

  /** Announces a finding, and gives it as the user's waivers leave it. */
  report(found: Finding): Finding {
    const finding = this.#setup.waive?.(found) ?? found;
    this.settings.onEvent?.({ type: "finding", ...finding });
    return finding;
  }

  /** For the few writes that leave the cluster working, which are worth some time beyond the deadline. */
  async afterwards<T>(work: (run: Run) => Promise<T>): Promise<T> {
    if (!this.signal.aborted) return work(this);
    const overtime = new Run({ ...this.#setup, signal: AbortSignal.timeout(OVERTIME_MS) });
    return work(overtime).finally(() => overtime.close());
  }

  keep(object: Ref, reason: string): void {
    this.kept.set(keyOf(object), { object, reason });
  }

  isSandbox(): Promise<boolean> {
    return (this.#isSandbox ??= isSandbox(this.cluster, this.signal));
  }

  close(): void {
    this.#watcher.close();
  }
}

export async function isSandbox(cluster: Cluster, signal: AbortSignal | undefined): Promise<boolean> {
  return (await cluster.get(SANDBOX_MARKER, { metadataOnly: true, signal }).catch(unlessForbidden)) !== undefined;
}
