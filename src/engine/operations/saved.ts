import { type KubeObject, withMetadata } from "../../core/k8s/object.js";
import type { Mapping } from "../../core/release/mapping.js";
import type { ReleaseId } from "../../core/release/release.js";
import { withoutServerFields } from "../../inputs/sources/server-fields.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { Copies, type SavedCopy } from "../ledger/copies.js";
import { lockRelease } from "../ledger/lock.js";
import type { Restored } from "../rollout/migration/restore.js";

export type SavedSummary = Omit<SavedCopy, "batches" | "remote" | "keys">;

/** The copies that pawl made before steps that could lose objects, oldest first. */
export async function listSaved(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<SavedSummary[]> {
  return (await new Copies(cluster, id, options).list()).map(({ name, holds, of, count, savedAt }) => ({
    name,
    holds,
    of,
    count,
    savedAt,
  }));
}

/** A copy's objects, as they were. Those of Helm's record are Secrets. */
export async function* savedObjects(
  cluster: Cluster,
  id: ReleaseId,
  name: string,
  options: CallOptions = {},
): AsyncIterable<KubeObject> {
  const copies = new Copies(cluster, id, options);
  yield* copies.objectsIn(await copies.get(name));
}

export interface RestoreOptions extends CallOptions {
  /** Also puts the saved content into objects that exist. They keep their UIDs. */
  overwrite?: boolean;
  /** Maps the objects, where their CRD no longer has the version that they were saved in. */
  convert?: Mapping;
}

async function locked<T>(
  cluster: Cluster,
  id: ReleaseId,
  { signal }: CallOptions,
  work: (assertHeld: () => void) => Promise<T>,
): Promise<T> {
  const lock = await lockRelease(cluster, id, { signal });
  try {
    return await work(() => lock.assertHeld());
  } finally {
    await lock.release({ remove: true });
  }
}

/** What the cluster gave an object, such as a Service's address or a Job's selector, would be refused in a new one. */
async function* withoutAllotments(objects: AsyncIterable<KubeObject>): AsyncIterable<KubeObject> {
  for await (const object of objects)
    yield withMetadata(withoutServerFields(object), { ownerReferences: object.metadata.ownerReferences });
}

/** Brings a copy's objects back. All are tried before any is written. */
export async function restoreSaved(
  cluster: Cluster,
  id: ReleaseId,
  name: string,
  options: RestoreOptions = {},
): Promise<Restored> {
  const copies = new Copies(cluster, id, options);
  const copy = await copies.get(name);
  const { restore } = await import("../rollout/migration/restore.js");
  const objects = (): AsyncIterable<KubeObject> =>
    copy.holds === "objects" ? withoutAllotments(copies.objectsIn(copy)) : copies.objectsIn(copy);
  return locked(cluster, id, options, (assertHeld) => restore({ ...options, cluster, assertHeld }, copy, objects));
}

export async function deleteSaved(
  cluster: Cluster,
  id: ReleaseId,
  name: string,
  options: CallOptions = {},
): Promise<void> {
  const copies = new Copies(cluster, id, options);
  await copies.get(name);
  await locked(cluster, id, options, (assertHeld) => copies.discard((copy) => copy.name === name, assertHeld));
}
