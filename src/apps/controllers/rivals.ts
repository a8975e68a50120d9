import { DEPLOYMENT } from "../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/errors.js";
import { numberAt, objectsAt, stringsAt } from "../../core/primitives/json.js";
import { onAbort } from "../../io/http/abort.js";
import type { Cluster } from "../../io/kube/cluster.js";
import type { Task } from "../../io/runtime/context.js";
import type { Selection } from "../../io/runtime/informer.js";

/** The program whose API a front serves. Its Deployments are known by their names, or by a label that holds one. */
export interface Rival {
  title: string;
  names: readonly string[];
  label: string;
}

function selectionsOf({ names, label }: Rival): Selection[] {
  return [
    { ...DEPLOYMENT, labelSelector: `${label} in (${names.join(",")})` },
    ...names.map((name) => ({ ...DEPLOYMENT, fieldSelector: `metadata.name=${name}` })),
  ];
}

/** A platform may run pawl's controller under the name of what it replaces. */
function runsPawl(deployment: KubeObject): boolean {
  return objectsAt(deployment, "spec", "template", "spec", "containers").some((container) =>
    /\bcontroller run .*--serve\b/.test(
      [...stringsAt(container, "command"), ...stringsAt(container, "args")].join(" "),
    ),
  );
}

/** Whether this Deployment runs the rival, or would if it were applied. */
export function isLiveRival(deployment: KubeObject, { names, label }: Rival): boolean {
  const { name, labels } = deployment.metadata;
  const replicas = [numberAt(deployment, "spec", "replicas") ?? 1, numberAt(deployment, "status", "replicas") ?? 0];
  const isNamed = names.includes(name) || names.includes(labels?.[label] ?? "");
  return isNamed && replicas.some((count) => count > 0) && !runsPawl(deployment);
}

function refusal({ title }: Rival, deployments: readonly KubeObject[]): PawlError {
  const commands = deployments.map(
    ({ metadata }) => `kubectl scale deployment ${metadata.name} -n ${metadata.namespace} --replicas=0`,
  );
  const names = new Set(deployments.map(fullNameOf));
  return new PawlError(
    `${title} is running (${[...names].join(", ")}), and the two would undo each other's work. Stop it first, which leaves its operators running: ${[...new Set(commands)].join("; ")}`,
  );
}

export async function refuseRival(cluster: Cluster, rival: Rival): Promise<void> {
  const live: KubeObject[] = [];
  for (const selection of selectionsOf(rival)) {
    for await (const deployment of cluster.list(DEPLOYMENT, selection))
      if (isLiveRival(deployment, rival)) live.push(deployment);
  }
  if (live.length > 0) throw refusal(rival, live);
}

/** Ends the controller if the rival is started beside it. */
export function yieldTo(rival: Rival): Task {
  return ({ informer, signal }) =>
    new Promise((resolve, reject) => {
      onAbort(signal, resolve);
      for (const selection of selectionsOf(rival)) {
        informer(selection).subscribe(({ after }) => {
          if (after && isLiveRival(after, rival)) reject(refusal(rival, [after]));
        });
      }
    });
}
