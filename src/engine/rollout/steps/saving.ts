import { isBuiltIn } from "../../../core/k8s/kinds.js";
import { fullNameOf, groupOf, type KubeObject, type Ref, refOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { isIrreplaceable } from "../../../core/release/ownership/irreplaceable.js";
import { readLive } from "../../../io/kube/reading.js";
import { Copies, copyName } from "../../ledger/copies.js";
import type { Run } from "../run.js";

/** Stores a copy of an object that is about to be deleted or overwritten. */
export async function saveObject(run: Run, ref: Ref): Promise<void> {
  const [whole, apis] = await Promise.all([readLive(run, ref), run.cluster.discover({ signal: run.signal })]);
  if (!whole) return;
  // Objects in different namespaces may share a name, and one that has changed since an earlier attempt is saved anew.
  const { uid, generation, resourceVersion } = whole.metadata;
  const edition = digestOf([uid, generation ?? resourceVersion]).slice(0, 8);
  const name = copyName(
    run.revision.startedAt,
    `${ref.kind}-${edition}-${ref.name}`.toLowerCase().replace(/[^a-z0-9]+/g, "-"),
  );
  const about = isBuiltIn(ref)
    ? { holds: "objects" as const, of: fullNameOf(ref) }
    : { holds: "resources" as const, of: `${apis.findAnyVersion(ref)?.plural}.${groupOf(ref.apiVersion)}` };
  await run.write(() => new Copies(run.cluster, run.id, run).save({ name, ...about }, [whole]));
  run.settings.onNotice?.(`Saved a copy of ${fullNameOf(ref)} as it was: see "pawl saved list ${run.id.name}".`);
}

export async function saveIfIrreplaceable(run: Run, live: KubeObject): Promise<void> {
  if (isIrreplaceable(live)) await saveObject(run, refOf(live));
}
