import type { ReleaseId } from "../../core/release/release.js";
import { pause } from "../../io/http/abort.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { Ledger } from "./ledger.js";
import { lockRelease } from "./lock.js";

const LIMIT_MS = 5000;
/** The loss has cut off the requests that were on their way, so no answer will tell when they land. */
const LANDING_MS = 1000;

/**
 * For a process that has lost its lock. No precondition can stop a creation that was on its way, so a chunk or the
 * Lease may have landed after the successor's sweep. This sweeps again, under a new lock. It gives up quietly, and at
 * once if another holds the lock, since that one will sweep.
 */
export async function tidyAfterLoss(connection: Cluster, id: ReleaseId): Promise<void> {
  const cluster = connection.unfenced ?? connection;
  await pause(LANDING_MS);
  const giveUp = new AbortController();
  const { signal } = giveUp;
  const timer = setTimeout(() => giveUp.abort(), LIMIT_MS);
  try {
    const lock = await lockRelease(cluster, id, { signal, onWait: () => giveUp.abort() });
    await Ledger.open(cluster, id, { signal })
      .then((ledger) => ledger.sweep(() => lock.assertHeld(), { signal }))
      .finally(() => lock.release({ remove: true }));
  } catch {
    return;
  } finally {
    clearTimeout(timer);
  }
}
