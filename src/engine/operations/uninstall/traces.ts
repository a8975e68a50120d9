import { LEASE, SECRET } from "../../../core/k8s/kinds.js";
import { emptyFacts } from "../../../core/release/facts.js";
import { belongsTo } from "../../../core/release/ownership/labels.js";
import type { ReleaseId } from "../../../core/release/release.js";
import { INSTALLERS } from "../../../inputs/installers/index.js";
import { listAll, type Reader, readLive, unlessForbidden } from "../../../io/kube/reading.js";
import { Ledger } from "../../ledger/ledger.js";
import { lockRelease } from "../../ledger/lock.js";
import { ledgerRef, ledgerSelector } from "../../ledger/names.js";
import type { RevisionRecord } from "../../ledger/record.js";
import { namespaceRef } from "../../observe/live-objects.js";
import { reasonToKeepNamespace } from "../../rollout/namespace-contents.js";
import type { RunSettings } from "../../rollout/run.js";
import type { Outcome } from "../execute.js";
import { finishUninstall } from "./finish-uninstall.js";

const NO_PLAN = { kind: "manifests" as const, waived: [], overruled: [], objects: [], steps: [], kept: [] };
const NO_REVISION: RevisionRecord = {
  revision: 0,
  operation: "uninstall",
  version: "",
  sourceDigest: "",
  choices: [],
  state: "running",
  plan: [],
  total: 0,
  doneSteps: "",
  waitingOn: [],
  startedAt: "",
};

async function hasTraces(reader: Reader, id: ReleaseId): Promise<boolean> {
  const chunkOptions = { labelSelector: ledgerSelector(id, "chunk"), metadataOnly: true };
  const [lock, chunks, releaseNamespace] = await Promise.all([
    readLive(reader, { ...ledgerRef(id), ...LEASE }).catch(unlessForbidden),
    listAll(reader, { ...SECRET, namespace: id.namespace }, chunkOptions).catch(unlessForbidden),
    readLive(reader, namespaceRef(id.namespace)).catch(unlessForbidden),
  ]);
  if (lock) return true;
  const ownsNamespace = releaseNamespace !== undefined && belongsTo(releaseNamespace, id);
  // A release namespace that is in use is what an earlier uninstall has kept.
  return ownsNamespace ? !(await reasonToKeepNamespace(reader, id.namespace, id)) : (chunks?.length ?? 0) > 0;
}

/**
 * An install makes its namespace, takes the lock and stores chunks before the ledger's head exists, and an uninstall frees
 * the lock after the head has gone. This removes what a stop in between has left. Undefined if there is no such thing.
 */
export async function removeTraces(
  reader: Reader & { signal: AbortSignal },
  id: ReleaseId,
  { discardHome }: RunSettings,
): Promise<Outcome | undefined> {
  const { cluster, signal } = reader;
  const ledger = await Ledger.open(cluster, id, { signal });
  if (ledger.record || !(await hasTraces(reader, id))) return undefined;
  const lock = await lockRelease(cluster, id, { signal });
  try {
    await ledger.refresh({ signal });
    if (ledger.record) return undefined;
    const work = { plan: NO_PLAN, inventory: new Map(), seen: emptyFacts(id, INSTALLERS), revision: NO_REVISION };
    return await finishUninstall(
      { ...work, cluster, id, lock, signal, settings: { discardHome } },
      ledger,
      [],
      () => {},
    );
  } finally {
    await lock.release({ remove: true });
  }
}
