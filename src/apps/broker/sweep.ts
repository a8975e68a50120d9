import type { KubeObject } from "../../core/k8s/object.js";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import { describeRelease } from "../../core/release/release.js";
import { uninstall } from "../../engine/operations/uninstall/uninstall.js";
import { isMarked, listMarkers, type Marker } from "./state/markers.js";
import { type BindingRecord, instanceName, isOf, isRunning, recordName, releasesOf } from "./state/records.js";
import { KIND_LABEL, type Store, type Stored, storedIn, UnreadableRecordError } from "./state/store.js";
import { beginUnbind } from "./state/unbinding.js";

/** No call is still settling a claim of this age. */
const ABANDONED_AFTER_MS = 120_000;

export interface Orphan {
  kind: "binding" | "release" | "instance" | "record";
  name: string;
  problem: string;
  isMended: boolean;
  /** What was done about it, or what a person can do. */
  remedy: string;
}

export interface SweepOptions {
  dryRun?: boolean;
  /** Consent to uninstall an instance whose record has been lost. */
  deleteData?: boolean;
  /** What the cluster has held for less than this is only reported. */
  graceMs?: number;
  timeoutMs?: number;
  signal?: AbortSignal;
}

type Found = Omit<Orphan, "isMended"> & { createdAt?: string; fix?: () => Promise<string> };

async function strayBinding(store: Store, stored: Stored<BindingRecord>): Promise<Found | undefined> {
  const { record } = stored;
  const isAbandoned =
    record.stage === "claimed" && Date.now() - Date.parse(record.operation.startedAt) > ABANDONED_AFTER_MS;
  if (isRunning(record, "unbind") || (record.stage === "claimed" && !isAbandoned)) return undefined;
  if (!isAbandoned && isOf(record, (await store.instance(record.instanceId))?.record)) return undefined;
  // It may have gone with its instance since the list.
  if (!(await store.read(recordName(record)))) return undefined;
  return {
    kind: "binding",
    name: record.bindingId,
    problem: isAbandoned ? "the call that began it never ended" : `its instance ${record.instanceId} has gone`,
    remedy: "A sweep removes it.",
    createdAt: stored.secret.metadata.creationTimestamp,
    async fix() {
      const outcome = await beginUnbind(store, stored);
      if (outcome === "changed") throw new PawlError("it changed meanwhile");
      if (outcome === "absent") return "It has gone meanwhile.";
      return outcome === "removed" ? "Removed its record." : "Began its unbind, which a running broker finishes.";
    },
  };
}

function isAnsweredFor({ release }: Marker, stored: Stored | undefined): boolean {
  return stored !== undefined && releasesOf(stored.record).some(({ name }) => name === release.name);
}

async function strayRelease(store: Store, marker: Marker, options: SweepOptions): Promise<Found | undefined> {
  const { release, isInstance, instanceId, createdAt } = marker;
  // A record is made before its release and removed after it, so these two reads in this order prove the loss.
  if (isAnsweredFor(marker, await store.read(marker.recordName)) || !(await isMarked(store.cluster, release)))
    return undefined;
  const fix = async (): Promise<string> => {
    const { timeoutMs, signal } = options;
    const discardHome = !isInstance && release.namespace === release.name;
    const { outcome, message } = await uninstall(store.cluster, release, {
      rerunFailed: true,
      data: "delete",
      discardHome,
      timeoutMs,
      signal,
    });
    if (outcome !== "succeeded") throw new PawlError(message);
    return "Uninstalled it.";
  };
  if (!isInstance) {
    const problem = `it was made for an action on the instance ${instanceId}, and no record names it`;
    const remedy = "A sweep uninstalls it.";
    return { kind: "release", name: describeRelease(release), problem, remedy, createdAt, fix };
  }
  return {
    kind: "instance",
    name: instanceId,
    problem: `it runs as the release ${describeRelease(release)}, and its record secret/${marker.recordName} is lost`,
    remedy: 'Restore the record, deprovision the instance, or run "pawl broker sweep --delete-data".',
    fix: options.deleteData ? fix : undefined,
  };
}

async function findOrphans(store: Store, options: SweepOptions): Promise<Found[]> {
  const found: (Found | undefined)[] = [];
  const [records, unreadable] = [new Map<string, Stored>(), new Set<string>()];
  const admit = (secret: KubeObject): void => {
    const { name } = secret.metadata;
    try {
      records.set(name, storedIn(secret));
    } catch (error) {
      if (!(error instanceof UnreadableRecordError)) throw error;
      unreadable.add(name);
      found.push({ kind: "record", name, problem: error.message, remedy: "What belongs to it is left alone." });
    }
  };
  for await (const secret of store.secrets(KIND_LABEL)) admit(secret);
  for (const { record, secret } of records.values()) {
    if (record.kind !== "binding") continue;
    const parent = instanceName(record.instanceId);
    const instance = records.get(parent)?.record;
    const looksWell = record.stage !== "claimed" && instance?.kind === "instance" && isOf(record, instance);
    if (!looksWell && !unreadable.has(parent)) found.push(await strayBinding(store, { record, secret }));
  }
  // An instance's namespace can go only after the actions in it.
  const markers = (await listMarkers(store)).sort((a, b) => Number(a.isInstance) - Number(b.isInstance));
  for (const marker of markers) {
    if (!unreadable.has(marker.recordName) && !isAnsweredFor(marker, records.get(marker.recordName)))
      found.push(await strayRelease(store, marker, options));
  }
  return found.filter((orphan) => orphan !== undefined);
}

/** Finds what belongs to no instance or binding, and fixes all of it that holds no data. Replicas may sweep at once. */
export async function sweep(store: Store, options: SweepOptions = {}): Promise<Orphan[]> {
  const orphans: Orphan[] = [];
  for (const { fix, createdAt = "", ...orphan } of await findOrphans(store, options)) {
    const isNew = options.graceMs !== undefined && Date.now() - Date.parse(createdAt) < options.graceMs;
    try {
      const done = options.dryRun || isNew ? undefined : await fix?.();
      orphans.push({ ...orphan, isMended: done !== undefined, remedy: done ?? orphan.remedy });
    } catch (error) {
      if (options.signal?.aborted || !(error instanceof PawlError)) throw error;
      orphans.push({ ...orphan, isMended: false, remedy: `Could not fix it: ${messageOf(error)}` });
    }
  }
  return orphans;
}
