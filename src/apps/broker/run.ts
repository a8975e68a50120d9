import { isKind, LEASE, SECRET } from "../../core/k8s/kinds.js";
import { refOf } from "../../core/k8s/object.js";
import { messageOf } from "../../core/primitives/index.js";
import { jsonEqual } from "../../core/primitives/json.js";
import { pause } from "../../io/http/abort.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { ignoreConflict } from "../../io/kube/conflicts.js";
import type { Address } from "../../io/runtime/endpoints.js";
import { liveHolder } from "../../io/runtime/lease-lock.js";
import type { Log } from "../../io/runtime/log.js";
import { Metrics } from "../../io/runtime/metrics.js";
import { ensureNamespace } from "../serve/program.js";
import { listenerFor } from "./api/listener.js";
import { readLogins } from "./api/logins.js";
import { listen, readKeyPair, type TlsFiles } from "./server.js";
import { loadServices } from "./services/load.js";
import { Store } from "./state/store.js";
import { sweep } from "./sweep.js";
import type { Timing } from "./work/attempt.js";
import { Worker } from "./work/worker.js";

/** Deletes the records' Leases that have run out, as one does whose replica died just after finishing an operation. */
async function removeIdleLeases({ cluster, namespace }: Store, signal: AbortSignal): Promise<void> {
  for await (const lease of cluster.list({ ...LEASE, namespace }, { metadataOnly: true, signal })) {
    const { name, uid, resourceVersion, ownerReferences = [] } = lease.metadata;
    const isOfRecord = ownerReferences.some((owner) => isKind(owner, SECRET) && owner.name === name);
    if (!isOfRecord || (await liveHolder(cluster, { namespace, name }, { signal }))) continue;
    await cluster.delete(refOf(lease), { preconditions: { uid, resourceVersion }, signal }).catch(ignoreConflict);
  }
}

/** A backup is restored in any order, so what has just appeared without its record may be about to get it. */
const RESTORE_WITHIN_MS = 600_000;

export interface BrokerOptions {
  servicesFolder: string;
  address: Address;
  authFile: string;
  tls?: TlsFiles;
  pathPrefix: string;
  /** Where the records are. Replicas that share it are one broker. */
  namespace: string;
  allowedNamespaces: readonly string[];
  timing: Timing;
  /** With 0 there is no sweep. */
  sweepEveryMs: number;
  /** Called twice, so that a caller's request never queues behind the engine's. */
  connect: () => Promise<Cluster>;
  log: Log;
  signal: AbortSignal;
}

const REREAD_EVERY_MS = 10_000;

/** Runs `task` now and after each pause, until the signal aborts. A failure is logged. */
async function repeat(
  { log, signal }: BrokerOptions,
  everyMs: number,
  what: string,
  task: () => Promise<void>,
): Promise<void> {
  while (everyMs > 0 && !signal.aborted) {
    await task().catch((error: unknown) => {
      if (!signal.aborted) log.error(`Could not ${what}`, { error: messageOf(error) });
    });
    await pause(everyMs, signal).catch(() => {});
  }
}

function keepSweeping(options: BrokerOptions, store: Store, metrics: Metrics): Promise<void> {
  const { log, signal, timing, sweepEveryMs } = options;
  const left = metrics.gauge("broker_orphans", "Orphans that the last sweep did not fix.");
  const fixed = metrics.counter("broker_orphans_mended_total", "Orphans that sweeps have fixed.");
  return repeat(options, sweepEveryMs, "sweep", async () => {
    const orphans = await sweep(store, { signal, timeoutMs: timing.timeoutMs, graceMs: RESTORE_WITHIN_MS });
    for (const { isMended, ...orphan } of orphans) {
      if (isMended) fixed.add({ kind: orphan.kind });
      log[isMended ? "info" : "error"]("Orphan", orphan);
    }
    left.set(orphans.filter(({ isMended }) => !isMended).length);
    await removeIdleLeases(store, signal);
  });
}

/** Serves the Open Service Broker API until the signal aborts. Operations that are under way pass to another replica. */
export async function runBroker(options: BrokerOptions): Promise<void> {
  const { authFile, tls, namespace, allowedNamespaces, timing, pathPrefix, log, signal } = options;
  const services = await loadServices(options.servicesFolder);
  let [logins, keyPair] = [await readLogins(authFile), tls && (await readKeyPair(tls))];
  const [api, cluster] = [await options.connect(), await options.connect()];
  try {
    await ensureNamespace(api, namespace);
    const metrics = new Metrics();
    const worker = new Worker({ cluster, namespace, services, timing, log, metrics });
    const broker = { services, store: new Store(api, namespace), worker, allowedNamespaces };
    const listener = listenerFor({ broker, logins: () => logins, pathPrefix, log, metrics, signal });
    const server = await listen(options.address, keyPair, listener);
    log.info("Listening", {
      url: server.url + pathPrefix,
      namespace,
      services: [...services.values()].map(({ name }) => name),
    });
    if (!tls && !/^http:\/\/(?:127\.|\[::1\])/.test(server.url))
      log.info("Passwords cross the network in clear; give --tls-cert and --tls-key");
    for (const { name, making, file } of services.values())
      if (making.kind === "playbook" && !making.playbook)
        log.error(`${name} cannot be provisioned; name its image under apb.image in a service.yaml beside ${file}`);
    const stopped = repeat(options, REREAD_EVERY_MS, "read the credentials again", async () => {
      logins = await readLogins(authFile);
      const fresh = tls && (await readKeyPair(tls));
      if (fresh && !jsonEqual(fresh, keyPair)) server.useKeyPair((keyPair = fresh));
    }).then(() => server.close());
    await Promise.all([stopped, worker.run(signal), keepSweeping(options, new Store(cluster, namespace), metrics)]);
  } finally {
    api.close();
    cluster.close();
  }
}
