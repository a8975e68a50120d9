import { asksToBeKept } from "../../core/k8s/hooks.js";
import { NAMESPACE } from "../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../core/k8s/object.js";
import { counted } from "../../core/primitives/index.js";
import { belongsTo } from "../../core/release/ownership/labels.js";
import { readLive, unlessForbidden } from "../../io/kube/reading.js";
import { Copies } from "../ledger/copies.js";
import type { Ledger } from "../ledger/ledger.js";
import type { ReleaseLock } from "../ledger/lock.js";
import { requestDeletion } from "./deleting.js";
import { reasonToKeepNamespace } from "./namespace-contents.js";
import type { Run } from "./run.js";
import { handOver, withdrawMark } from "./steps/sharing.js";

/** The head is one Secret, so its list is cut. */
const MAX_REMEMBERED = 2000;

async function keepSavedResources(run: Run, lock: ReleaseLock, namespaces: readonly string[]): Promise<void> {
  const copies = new Copies(run.cluster, run.id, run);
  // After a plain `forget`, Helm's old record is the only one of objects that still run.
  const keepsRecord = run.revision.operation === "forget" && !run.revision.choices.includes("to-helm");
  for (const copy of await copies.discard(
    ({ holds }) => holds === "helm-record" && !keepsRecord,
    () => lock.assertHeld(),
    namespaces,
  )) {
    const why = `it holds a saved copy of ${counted(copy.count, "object")} of ${copy.of} ("pawl saved list ${run.id.name}")`;
    for (const secret of copies.secretsOf(copy)) run.keep(secret, why);
  }
}

/** The release namespace, if it is now being deleted. */
async function deleteReleaseNamespace(run: Run): Promise<KubeObject | undefined> {
  const ref = { ...NAMESPACE, name: run.id.namespace };
  for (;;) {
    const namespace = await readLive(run, ref).catch(unlessForbidden);
    if (!namespace) return undefined;
    if (!belongsTo(namespace, run.id)) {
      await withdrawMark(run, ref);
      return undefined;
    }
    if (await handOver(run, ref, namespace)) return undefined;
    const why = asksToBeKept(namespace, "delete")
      ? "its annotation asks that it be kept"
      : !run.settings.discardHome && (await reasonToKeepNamespace(run, ref.name, run.id));
    if (why) {
      run.keep(refOf(namespace), why);
      return undefined;
    }
    if ((await requestDeletion(run, namespace)) !== "changed") return namespace;
  }
}

/**
 * Removes the ledger, once every object is gone. Its head stays to the very end, so that a rerun finds the uninstall.
 * Gives the release namespace if the head goes with that.
 */
export async function eraseLedger(run: Run, ledger: Ledger, lock: ReleaseLock): Promise<KubeObject | undefined> {
  const { record } = ledger;
  if (record && !record.erasing) {
    // What was kept is reported by a rerun too, which no longer has the plan.
    const kept = [...run.kept.values()].slice(0, MAX_REMEMBERED);
    const revisions = record.revisions.slice(-1).map((revision) => ({ ...revision, kept }));
    await run.write(() => ledger.commit({ ...record, revisions, erasing: true }, run));
  }
  const namespaces = record?.namespaces ?? [];
  for (const name of await ledger.sweep(() => lock.assertHeld(), run))
    run.keep(
      { ...NAMESPACE, name },
      "a part of the ledger may be left in it, since its Secrets may not be listed or deleted",
    );
  await keepSavedResources(run, lock, namespaces);
  const namespace = await deleteReleaseNamespace(run);
  if (!namespace) await run.write(() => ledger.deleteHead(run));
  return namespace;
}
