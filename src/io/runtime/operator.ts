import { messageOf } from "../../core/primitives/index.js";
import type { Cluster } from "../kube/cluster.js";
import type { Task } from "./context.js";
import { campaign, candidateIdentity } from "./election.js";
import { type Address, serveEndpoints } from "./endpoints.js";
import { jsonLog, type Log } from "./log.js";
import { Metrics } from "./metrics.js";
import { MissingPermissionsError, missingPermissions } from "./permission-check.js";
import { grantsOf, leaseRules, type Permissions, type Placement, watchedNamespaces } from "./permissions.js";
import { serveTerm } from "./term.js";

export interface Operator {
  /** Names its ServiceAccount, roles, Lease and field manager. */
  name: string;
  /** All that the tasks need. The election's are added. */
  permissions: Permissions;
  /** Controllers, and other work for the leader. They start anew with each term. */
  tasks: readonly Task[];
  /** False runs the tasks at once, for a process that is known to be the only one. */
  election?: false | { leaseName?: string; durationSeconds?: number };
  /**
   * `report`, the default, logs what is missing and runs on, so that what can work does. `exit` never becomes ready,
   * so a rolling update keeps the old version.
   */
  onMissingPermissions?: "report" | "exit";
  /** How long tasks may take to end. 2 s unless given, which is less than another needs to take over a lost Lease. */
  stopGraceMs?: number;
}

export interface OperateOptions extends Partial<Placement> {
  cluster: Cluster;
  /** Stops it. */
  signal: AbortSignal;
  /** For health and metrics, which are not served without it. */
  listen?: Address;
  /** Holds readiness back while it gives a reason, as for a server that every replica runs. */
  whyUnready?: () => string | undefined;
  identity?: string;
  log?: Log;
  metrics?: Metrics;
}

type Setting = OperateOptions & Placement & { log: Log; metrics: Metrics };

const STOP_GRACE_MS = 2000;

function leaseNameOf({ name, election }: Operator): string | undefined {
  return election === false ? undefined : (election?.leaseName ?? name);
}

/** The declared permissions with those of the election: what the roles must hold. */
export function permissionsOf(operator: Operator): Permissions {
  const { permissions } = operator;
  const lease = leaseNameOf(operator);
  if (lease === undefined) return permissions;
  return { ...permissions, home: [...(permissions.home ?? []), ...leaseRules(lease)] };
}

async function checkPermissions(operator: Operator, setting: Setting): Promise<void> {
  const { cluster, signal, log, metrics } = setting;
  const mustHold = operator.onMissingPermissions === "exit";
  const grants = grantsOf(permissionsOf(operator), setting);
  const missing = await missingPermissions(cluster, grants, { signal }).catch((error: unknown) => {
    if (signal.aborted) return;
    if (mustHold) throw error;
    log.error("Could not check permissions", { error: messageOf(error) });
  });
  if (!missing) return;
  metrics
    .gauge("operator_missing_permissions", "Declared permissions that were denied at start-up.")
    .set(missing.length);
  if (missing.length === 0) return;
  const error = new MissingPermissionsError(operator.name, missing);
  if (mustHold) throw error;
  log.error(error.message);
}

async function leadRepeatedly(operator: Operator, setting: Setting): Promise<void> {
  const { cluster, signal, namespace, log, metrics, identity = candidateIdentity() } = setting;
  const { tasks, election, stopGraceMs = STOP_GRACE_MS } = operator;
  const name = leaseNameOf(operator);
  const durationSeconds = election ? election.durationSeconds : undefined;
  const term = { tasks, signal, namespace, log, metrics, stopGraceMs, fieldManager: operator.name };
  const leading = metrics.gauge("operator_leader", "1 while this process leads.");
  leading.set(0);
  while (!signal.aborted) {
    const lease =
      name === undefined ? undefined : await campaign(cluster, { namespace, name, identity, durationSeconds }, setting);
    if (signal.aborted) return lease?.release();
    log.info("Leading", { identity });
    leading.set(1);
    await serveTerm(cluster, { ...term, lease, served: watchedNamespaces(setting) }).finally(() => leading.set(0));
    if (lease?.lost.aborted) log.error("Stopped leading", { error: messageOf(lease.lost.reason) });
  }
}

/**
 * Runs an operator until the signal aborts, and resolves once its work has ended and its Lease is free. After losing
 * the Lease it stands for election again. It is ready from the end of the permission check, whoever leads.
 */
export async function operate(operator: Operator, options: OperateOptions): Promise<void> {
  const { cluster, signal, listen, namespace = cluster.namespace, log = jsonLog(), metrics = new Metrics() } = options;
  const setting = { ...options, namespace, log, metrics };
  let hasStarted = false;
  const whyUnready = (): string | undefined => {
    if (signal.aborted) return "stopping";
    return hasStarted ? options.whyUnready?.() : "starting";
  };
  const endpoints = listen && (await serveEndpoints(listen, metrics, whyUnready));
  try {
    log.info("Starting", { operator: operator.name, port: endpoints?.port });
    await checkPermissions(operator, setting);
    hasStarted = true;
    await leadRepeatedly(operator, setting);
  } finally {
    endpoints?.close();
  }
}
