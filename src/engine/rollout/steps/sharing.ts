import { type KubeObject, type Ref, withMetadata } from "../../../core/k8s/object.js";
import {
  bareObject,
  belongsTo,
  releaseLabels,
  sharerManager,
  sharersOf,
} from "../../../core/release/ownership/labels.js";
import { describeRelease, type ReleaseId } from "../../../core/release/release.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import { type Reader, readLive } from "../../../io/kube/reading.js";
import { ledgerRef } from "../../ledger/names.js";
import type { Run } from "../run.js";

/** Another release that uses the object and still exists. One whose ledger may not be read is taken to exist. */
export async function heirOf(reader: Reader, live: KubeObject, id: ReleaseId): Promise<ReleaseId | undefined> {
  for (const sharer of sharersOf(live)) {
    if (sharer.name === id.name && sharer.namespace === id.namespace) continue;
    const ledger = await readLive(reader, ledgerRef(sharer), { metadataOnly: true }).catch((error: unknown) => {
      if (hasStatus(error, 403)) return true;
      throw error;
    });
    if (ledger) return sharer;
  }
  return undefined;
}

/** Applying nothing as the release's own manager takes away exactly the fields that it had set. */
export async function withdrawMark(run: Run, ref: Ref): Promise<void> {
  const fieldManager = sharerManager(run.id);
  for (;;) {
    const live = await readLive(run, ref, { metadataOnly: true });
    if (!live?.metadata.managedFields?.some(({ manager }) => manager === fieldManager)) return;
    // With a UID, an apply cannot create the object anew.
    const { uid, resourceVersion } = live.metadata;
    const nothing = withMetadata(bareObject(ref), { uid, resourceVersion });
    try {
      await run.write(() => run.cluster.apply(nothing, { fieldManager, signal: run.signal }));
      return;
    } catch (error) {
      if (!hasStatus(error, 404, 409)) throw error;
    }
  }
}

/** Gives the object to another release that uses it, which then deletes it in its turn. False if there is none. */
export async function handOver(run: Run, ref: Ref, live: KubeObject): Promise<boolean> {
  const heir = await heirOf(run, live, run.id);
  if (!heir) return false;
  await withdrawMark(run, ref);
  await run.amend(ref, (current) =>
    belongsTo(current, run.id) ? { metadata: { labels: releaseLabels(heir) } } : undefined,
  );
  run.keep(ref, `the release ${describeRelease(heir)} uses it, and now owns it`);
  return true;
}
