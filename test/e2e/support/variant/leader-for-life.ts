import { type Cluster, hasStatus, kinds, type Log, pause } from "pawl/operator";

export const LOCK = "node-features-lock";

/** The Operator SDK's `leader.Become`: the lock is an empty ConfigMap that only the deletion of its pod frees. */
export async function becomeLeader(cluster: Cluster, podName: string, log: Log): Promise<void> {
  const { namespace } = cluster;
  log.info("Trying to become the leader.");
  const uid = (await cluster.get({ ...kinds.POD, namespace, name: podName }))?.metadata.uid;
  if (!uid) throw new Error(`there is no pod ${podName} in ${namespace}`);

  const existing = await cluster.get({ ...kinds.CONFIG_MAP, namespace, name: LOCK });
  const [owner] = existing?.metadata.ownerReferences ?? [];
  if (owner?.uid === uid) return log.info("Found existing lock with my name. I was likely restarted.");
  if (owner) log.info("Found existing lock", { LockOwner: owner.name });

  const metadata = { namespace, name: LOCK, ownerReferences: [{ ...kinds.POD, name: podName, uid }] };
  for (let waitMs = 1000; ; waitMs = Math.min(16_000, waitMs * 2)) {
    try {
      await cluster.create({ ...kinds.CONFIG_MAP, metadata }, { fieldManager: "node-features-operator" });
      return log.info("Became the leader.");
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
    log.info("Not the leader. Waiting.");
    await pause(waitMs * (1 + Math.random() / 5));
  }
}
