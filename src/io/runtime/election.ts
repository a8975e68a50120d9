import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { backoffMs, messageOf } from "../../core/primitives/index.js";
import { pause } from "../http/abort.js";
import type { Cluster } from "../kube/cluster.js";
import { type AbandonableLease, acquireLease } from "./lease-lock.js";
import type { LeaseName } from "./lease-record.js";
import type { Log } from "./log.js";

export interface Candidacy extends LeaseName {
  identity: string;
  durationSeconds?: number;
}

/** controller-runtime's default. */
const DURATION_SECONDS = 15;
/** It bounds how long a released Lease lies unused. */
const POLL_MS = 1000;

/** `POD_uuid`, as controller-runtime writes it. On the host's network, the host name is not the pod's. */
export function candidateIdentity(podName: string = hostname()): string {
  return `${podName}_${randomUUID()}`;
}

/** Waits to be leader, through any failure. Undefined if the signal aborts first. */
export async function campaign(
  cluster: Cluster,
  { durationSeconds = DURATION_SECONDS, ...candidacy }: Candidacy,
  { log, signal }: { log: Log; signal: AbortSignal },
): Promise<AbandonableLease | undefined> {
  const lease = `${candidacy.namespace}/${candidacy.name}`;
  const onWait = (leader: string): void => log.info("Standing by", { lease, leader });
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      return await acquireLease(cluster, { ...candidacy, durationSeconds, pollMs: POLL_MS, onWait, signal });
    } catch (error) {
      if (signal.aborted) break;
      log.error("Leader election failed", { lease, error: messageOf(error) });
      await pause(backoffMs(failures, { firstMs: 500, longestMs: 5000 }), signal).catch(() => {});
    }
  }
  return undefined;
}
