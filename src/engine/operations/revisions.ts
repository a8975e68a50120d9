import type { ReleaseId } from "../../core/release/release.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { Ledger } from "../ledger/ledger.js";
import type { RevisionRecord, StoredPlan } from "../ledger/record.js";

export type { RevisionRecord, StoredPlan };

/** A release's stored revisions, for a controller that derives its status from them. */
export type Revisions = Pick<Ledger, "revisions" | "latest" | "planOf" | "inventory">;

export function readRevisions(cluster: Cluster, id: ReleaseId, options: CallOptions = {}): Promise<Revisions> {
  return Ledger.open(cluster, id, options);
}
