import { InterruptedError } from "../../core/primitives/index.js";
import type { Cluster } from "../../io/kube/cluster.js";
import type { ClusterFlags } from "./flags.js";
import { say } from "./streams.js";

let interruption: AbortController | undefined;

/** Aborts at Ctrl-C or a request to terminate, so that work can stop cleanly. A second one ends the process at once. */
export function interruptionSignal(): AbortSignal {
  if (interruption) return interruption.signal;
  const controller = (interruption = new AbortController());
  const interrupt = (): void => {
    const reason = new InterruptedError();
    if (controller.signal.aborted) process.exit(reason.exitStatus);
    controller.abort(reason);
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, interrupt);
  return controller.signal;
}

export interface Connection {
  cluster: Cluster;
  namespace: string;
  signal: AbortSignal;
}

/** Runs `work` against the cluster that the flags name. `warn` receives the server's warnings. */
export async function withCluster<T>(
  flags: ClusterFlags,
  work: (connection: Connection) => Promise<T>,
  warn: (text: string) => void = say,
): Promise<T> {
  const { connect } = await import("../../io/kube/connect.js");
  const { kubeconfig, context, as, asGroup: asGroups } = flags;
  const onWarning = (warning: string): void => warn(`The server warns: ${warning}`);
  const cluster = await connect({ kubeconfig, context, as, asGroups, onWarning });
  try {
    return await work({ cluster, namespace: flags.namespace ?? cluster.namespace, signal: interruptionSignal() });
  } finally {
    cluster.close();
  }
}
