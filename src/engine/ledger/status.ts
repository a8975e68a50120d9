import { NAMESPACE, SECRET } from "../../core/k8s/kinds.js";
import type { ReleaseStatus } from "../../core/release/events.js";
import { type ReleaseId, UnknownReleaseError } from "../../core/release/release.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { DamagedLedgerError } from "./encoding.js";
import { Ledger } from "./ledger.js";
import { lockHolder } from "./lock.js";
import { LEDGER_LABEL, PART_LABEL } from "./names.js";
import { type RevisionRecord, summaryOf } from "./record.js";

/** An uninstall frees the lock once it has asked for the release namespace's deletion, which then takes the head. */
async function goesWithNamespace(cluster: Cluster, { id, record }: Ledger, { signal }: CallOptions): Promise<boolean> {
  if (!record?.erasing) return false;
  const releaseNamespace = await cluster
    .get({ ...NAMESPACE, name: id.namespace }, { signal })
    .catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
    });
  return releaseNamespace?.metadata.deletionTimestamp !== undefined;
}

/** The latest revision, which is `interrupted` if it claims to run while nobody holds the lock. */
export async function currentRevision(
  cluster: Cluster,
  ledger: Ledger,
  options: CallOptions,
): Promise<RevisionRecord | undefined> {
  for (;;) {
    const { latest } = ledger;
    if (latest?.state !== "running") return latest;
    // A reader who may not see the Lease has only the ledger's word.
    const holder = await lockHolder(cluster, ledger.id, options).catch((error: unknown) => {
      if (hasStatus(error, 403)) return "unknown";
      throw error;
    });
    if (holder !== undefined || (await goesWithNamespace(cluster, ledger, options))) return latest;
    // The holder may have finished between the two reads.
    if (!(await ledger.refresh(options))) return { ...latest, state: "interrupted" };
  }
}

export function statusOf(id: ReleaseId, revision: RevisionRecord): ReleaseStatus {
  const { waitingOn, notVerified, kept } = revision;
  return { name: id.name, namespace: id.namespace, ...summaryOf(revision), waitingOn, notVerified, kept };
}

export async function readStatus(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<ReleaseStatus> {
  const revision = await currentRevision(cluster, await Ledger.open(cluster, id, options), options);
  if (!revision) throw new UnknownReleaseError(id);
  return statusOf(id, revision);
}

/** What is wrong with the parts of a ledger that the next operation would read. */
export async function damageTo(
  cluster: Cluster,
  id: ReleaseId,
  options: CallOptions = {},
): Promise<string | undefined> {
  let ledger: Ledger | undefined;
  try {
    ledger = await Ledger.open(cluster, id, options);
    await ledger.inventory(options);
    const latest = ledger.revisions.at(-1);
    if (latest) await ledger.planOf(latest, options);
    return undefined;
  } catch (error) {
    if (!(error instanceof DamagedLedgerError)) throw error;
    // An uninstall may have erased the chunks since the head was read.
    return (await ledger?.refresh(options)) ? undefined : error.fault;
  }
}

/** The releases of one namespace, or of all. */
export async function listReleases(
  cluster: Cluster,
  namespace: string | undefined,
  { signal }: CallOptions = {},
): Promise<ReleaseId[]> {
  const ids: ReleaseId[] = [];
  const options = { labelSelector: `${PART_LABEL}=head`, metadataOnly: true, signal };
  for await (const { metadata } of cluster.list({ ...SECRET, namespace }, options)) {
    ids.push({ name: metadata.labels?.[LEDGER_LABEL] ?? "", namespace: metadata.namespace ?? "" });
  }
  return ids;
}
