import type { ChildProcess } from "node:child_process";
import type { TypeRef } from "../../src/core/k8s/object.js";
import { PawlError } from "../../src/core/primitives/errors.js";
import type { Progress } from "../../src/core/release/events.js";
import type { Cluster } from "../../src/io/kube/cluster.js";
import { connect } from "../../src/io/kube/connect.js";
import { listAll } from "../../src/io/kube/reading.js";
import type { Olm } from "../apps/controllers/olm.js";
import { Bakery } from "../engine/operations/lifecycle/bakery.js";
import type { ProxiedRequest } from "../support/fault-proxy.js";

/** One run's own namespace and API group, on a cluster that it shares with the others. */
export class Stage extends Bakery {
  readonly olm: Olm;
  /** What users have been told, such as a binding's credentials. It outlives each pawl. */
  readonly told: Record<string, any> = {};

  /** A second namespace, for a broker's records. */
  readonly annex = `${this.home}-annex`;

  constructor(olm: Olm) {
    super(olm.cluster);
    this.olm = olm;
  }

  inAnnex(type: TypeRef): Promise<any[]> {
    return listAll(this, { ...type, namespace: this.annex });
  }
}

/** One pawl, from its start to its end. */
export interface Life {
  /** Settles when its user has what was asked for, or has been told of a failure. */
  done: Promise<void>;
  /** Present if it is a process of its own. */
  child?: ChildProcess;
  /** The counts that it has shown. */
  shown: Progress[];
  log: () => string;
  /** A server's user stops asking it. */
  abandon?(): void;
  /** As SIGTERM does. Resolves once it has ended. */
  stop: () => Promise<unknown>;
}

export interface Scenario {
  name: string;
  /** The kinds that it touches, besides the usual. */
  kinds?(stage: Stage): TypeRef[];
  /** The soak gives it fewer storms, and kills it at only a sample of its reads. */
  isCostly?: boolean;
  usesAnnex?: boolean;
  /** Brings the stage to where the faults begin. `kubeconfig` is confined, and has none. */
  arrange(stage: Stage, kubeconfig: string): Promise<void>;
  /** Starts or resumes the work. Only a pawl that is to get signals is `apart`, since a process costs more than the work. */
  start(stage: Stage, kubeconfig: string, apart: boolean): Life;
  /** May narrow what a request sees. */
  confine?(stage: Stage, request: ProxiedRequest): void;
  /** Throws unless the work is done and the data is whole, whatever the run without faults has come to. */
  verify(stage: Stage): Promise<void>;
}

/** Runs `work` in this process, on connections of its own that end with it. */
export function inline(
  kubeconfig: string,
  work: (open: () => Promise<Cluster>, signal: AbortSignal) => Promise<void>,
): { ended: Promise<void>; stop: () => Promise<void> } {
  const [stopping, connections] = [new AbortController(), [] as Cluster[]];
  const open = async () => connections[connections.push(await connect({ kubeconfig })) - 1]!;
  const ended = work(open, stopping.signal).finally(() => connections.forEach((cluster) => cluster.close()));
  return { ended, stop: () => (stopping.abort(new PawlError("stopped")), ended.catch(() => {})) };
}
