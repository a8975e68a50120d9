import type { KubeObject } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/errors.js";
import type { ReleaseRow } from "../../core/release/reports/dashboard.js";
import type { CallOptions, Cluster, ListOptions } from "../../io/kube/cluster.js";
import { Ledger, recordIn } from "../ledger/ledger.js";
import { LEDGER_LABEL, PART_LABEL } from "../ledger/names.js";
import { latestOf } from "../ledger/record.js";
import { currentRevision, statusOf } from "../ledger/status.js";

/** Picks the ledgers' heads among Secrets. */
export const LEDGER_HEADS: ListOptions = { labelSelector: `${PART_LABEL}=head` };

/** What a ledger's head says of its release. It claims to run even if its process has died. */
export function releaseRowOf(head: KubeObject): ReleaseRow {
  const { labels, namespace = "", resourceVersion: stamp = "" } = head.metadata;
  const id = { name: labels?.[LEDGER_LABEL] ?? "", namespace };
  try {
    return { ...id, stamp, status: statusOf(id, latestOf(recordIn(head))) };
  } catch (error) {
    if (!(error instanceof PawlError)) throw error;
    return { ...id, stamp, problem: error.message };
  }
}

/** Whether the process that ran a release has gone. No watch reports that, since its Lease only expires. */
export async function isAbandoned(cluster: Cluster, row: ReleaseRow, options: CallOptions): Promise<boolean> {
  const ledger = await Ledger.open(cluster, { name: row.name, namespace: row.namespace }, options);
  return (await currentRevision(cluster, ledger, options))?.state === "interrupted";
}
