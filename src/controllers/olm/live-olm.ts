import { onAbort } from "../../kube/abort.js";
import type { Cluster } from "../../kube/cluster.js";
import { PawlError } from "../../model/errors.js";
import { numberAt } from "../../model/json.js";
import { DEPLOYMENT } from "../../model/kinds.js";
import { fullNameOf, type KubeObject } from "../../model/object.js";
import type { Task } from "../../operator/context.js";
import type { Selection } from "../../operator/informer.js";

const NAMES = ["olm-operator", "catalog-operator"];

const SELECTIONS: Selection[] = [
  { ...DEPLOYMENT, labelSelector: `app in (${NAMES.join(",")})` },
  ...NAMES.map((name) => ({ ...DEPLOYMENT, fieldSelector: `metadata.name=${name}` })),
];

function isLive(deployment: KubeObject): boolean {
  return (numberAt(deployment, "spec", "replicas") ?? 1) > 0 || (numberAt(deployment, "status", "replicas") ?? 0) > 0;
}

function refusal(deployments: readonly KubeObject[]): PawlError {
  const commands = deployments.map(
    ({ metadata }) => `kubectl scale deployment ${metadata.name} -n ${metadata.namespace} --replicas=0`,
  );
  const names = new Set(deployments.map(fullNameOf));
  return new PawlError(
    `OLM is running (${[...names].join(", ")}), and the two would undo each other's work. Stop it first, which leaves its operators running: ${[...new Set(commands)].join("; ")}`,
  );
}

export async function refuseLiveOlm(cluster: Cluster): Promise<void> {
  const live: KubeObject[] = [];
  for (const selection of SELECTIONS) {
    for await (const deployment of cluster.list(DEPLOYMENT, selection)) if (isLive(deployment)) live.push(deployment);
  }
  if (live.length > 0) throw refusal(live);
}

/** Ends the controller if OLM is started beside it. */
export const yieldToOlm: Task = ({ informer, signal }) =>
  new Promise((resolve, reject) => {
    onAbort(signal, resolve);
    for (const selection of SELECTIONS) {
      informer(selection).subscribe(({ after }) => {
        if (after && isLive(after)) reject(refusal([after]));
      });
    }
  });
