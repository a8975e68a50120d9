import { type KubeObject, refOf, withMetadata } from "../../../core/k8s/object.js";
import { formatPath } from "../../../core/primitives/index.js";
import { type FieldPath, isJsonObject, isList, jsonEqual, valueAt } from "../../../core/primitives/json.js";
import { ApiError, hasStatus } from "../../../io/kube/api-error.js";
import { type Run, StepFailure } from "../run.js";
import { Pending } from "../waits.js";
import { mayPass } from "../writing.js";
import { arrivalOf, type Destination, describeMisfit } from "./trial.js";
import { MIGRATED_ANNOTATION, migratedTo, type WholeObjects } from "./whole-objects.js";

/** Holds the mapped fields until the migration is tidied away, so that they do not stand in their owner's way. */
export const MIGRATION_MANAGER = "pawl-migration";

/** How long a server may go on storing the old version, after discovery has said that it no longer does. */
const FLIP_WITHIN_MS = 15_000;
const AT_ONCE = 12;

export async function forEachInBatches<T>(
  items: AsyncIterable<T> | Iterable<T>,
  handle: (item: T) => Promise<unknown>,
): Promise<void> {
  const batch: T[] = [];
  for await (const item of items) if (batch.push(item) === AT_ONCE) await Promise.all(batch.splice(0).map(handle));
  await Promise.all(batch.map(handle));
}

/** An entry that names a version which the CRD no longer has makes every server-side apply answer 500. */
export function withManagersIn(object: KubeObject, isStale: (apiVersion: string) => boolean): KubeObject {
  const entries = object.metadata.managedFields?.map((entry) =>
    isStale(entry.apiVersion ?? "") ? { ...entry, apiVersion: object.apiVersion } : entry,
  );
  return withMetadata(object, { managedFields: entries });
}

/** The first field of `wanted` that `stored` lacks or holds otherwise. An admission webhook may have added others. */
export function firstLoss(wanted: unknown, stored: unknown, path: FieldPath = []): FieldPath | undefined {
  if (!isJsonObject(wanted) && !isList(wanted)) return jsonEqual(wanted, stored) ? undefined : path;
  if (isList(wanted) ? !isList(stored) : !isJsonObject(stored)) return path;
  for (const [key, value] of isList(wanted) ? wanted.entries() : Object.entries(wanted)) {
    const loss = firstLoss(value, valueAt(stored, key), [...path, key]);
    if (loss) return loss;
  }
  return undefined;
}

function lossIn(wanted: KubeObject, stored: KubeObject): string | undefined {
  const { metadata: _, ...content } = wanted;
  const path = firstLoss(content, stored);
  return path && formatPath(path);
}

function put(run: Run, object: KubeObject, dryRun = false): Promise<KubeObject> {
  return run.write(() => run.cluster.replace(object, { dryRun, fieldManager: MIGRATION_MANAGER, signal: run.signal }));
}

/** The server quotes values, and the ledger and a controller's status are read in the release's namespace. */
function refusalText(run: Run, { metadata: { namespace } }: KubeObject, error: Error): string {
  if (namespace === undefined || namespace === run.id.namespace || !(error instanceof ApiError)) return error.message;
  const fields = error.causes.map(({ field }) => field).filter(Boolean);
  return `the server refuses to write it in ${namespace} (${error.status})${fields.length > 0 ? `, for ${fields.join(", ")}` : ""}`;
}

/** Repeats `attempt` on a fresh reading of the object for as long as its write conflicts or may yet pass. */
function persist(
  run: Run,
  first: KubeObject,
  reread: () => Promise<KubeObject | undefined>,
  attempt: (current: KubeObject, waitedMs: number) => Promise<Pending | undefined>,
): Promise<undefined> {
  return run.waits.until(refOf(first), async (waitedMs) => {
    const current = waitedMs === 0 ? first : await reread();
    try {
      return current && (await attempt(current, waitedMs));
    } catch (error) {
      if (hasStatus(error, 409)) return new Pending("others keep changing it");
      if (mayPass(run, first, error, waitedMs)) return new Pending(refusalText(run, first, error));
      throw hasStatus(error, 400, 403, 422, 500)
        ? new StepFailure(refusalText(run, first, error), refOf(first))
        : error;
    }
  });
}

/** Writes an object back as `change` makes it, if it makes anything. Tells whether the server stored other bytes. */
export async function writeBack(
  run: Run,
  object: KubeObject,
  change: (current: KubeObject) => KubeObject | undefined,
): Promise<boolean> {
  let isStoredAnew = false;
  const reread = (): Promise<KubeObject | undefined> => run.cluster.get(refOf(object), { signal: run.signal });
  await persist(run, object, reread, async (current) => {
    const changed = change(current);
    if (changed) isStoredAnew = (await put(run, changed)).metadata.resourceVersion !== current.metadata.resourceVersion;
    return undefined;
  });
  return isStoredAnew;
}

/** Of several API servers, one may still store the old version. What it pruned is put back from memory. */
function restoreLosses(run: Run, wanted: KubeObject, stored: KubeObject): Promise<undefined> {
  const reread = (): Promise<KubeObject | undefined> => run.cluster.get(refOf(stored), { signal: run.signal });
  return persist(run, stored, reread, async (current, waitedMs) => {
    const loss = lossIn(wanted, current);
    if (loss === undefined) return undefined;
    if (waitedMs > FLIP_WITHIN_MS) {
      throw new StepFailure(
        `the server stored it without ${loss}; "pawl saved list ${run.id.name}" has the original`,
        refOf(stored),
      );
    }
    await put(run, { ...wanted, metadata: current.metadata });
    return new Pending(`the server stored it without ${loss}`);
  });
}

/** Maps one object and writes it in the new version, unless that has been done. */
export async function migrateObject(
  run: Run,
  source: WholeObjects,
  glimpse: KubeObject,
  destination: Destination,
): Promise<void> {
  const first = await source.complete(glimpse);
  if (!first) return;
  await persist(
    run,
    first,
    () => source.reread(glimpse),
    async (whole, waitedMs) => {
      const { object, misfits } = await arrivalOf(whole, destination);
      if (migratedTo(whole) === object.apiVersion) return undefined;
      if (misfits[0]) throw new StepFailure(describeMisfit(misfits[0]), refOf(whole));
      const annotations = { ...object.metadata.annotations, [MIGRATED_ANNOTATION]: object.apiVersion };
      const wanted = withManagersIn(withMetadata(object, { annotations }), () => true);
      // A server that still stores the old version answers 200, and prunes. Its dry run shows that.
      const loss = lossIn(wanted, await put(run, wanted, true));
      if (loss === undefined) return restoreLosses(run, wanted, await put(run, wanted));
      const reason = `the server would store it without ${loss}`;
      if (waitedMs > FLIP_WITHIN_MS) throw new StepFailure(reason, refOf(whole));
      return new Pending(reason);
    },
  );
}
