import { DEPLOYMENT } from "../../core/k8s/kinds.js";
import { fullNameOf, type KubeObject } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/index.js";
import { numberAt, objectsAt, stringsAt } from "../../core/primitives/json.js";
import { onAbort } from "../../io/http/abort.js";
import type { Cluster } from "../../io/kube/cluster.js";
import type { Task } from "../../io/runtime/context.js";
import type { Selection } from "../../io/runtime/informer.js";

/** The program whose API pawl serves. Its Deployments are known by their names, or by a label that holds one. */
export interface ConflictingController {
  title: string;
  names: readonly string[];
  label: string;
}

function selectionsOf({ names, label }: ConflictingController): Selection[] {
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

/** Whether this Deployment runs the conflicting controller, or would if it were applied. */
export function isConflictingController(deployment: KubeObject, { names, label }: ConflictingController): boolean {
  const { name, labels } = deployment.metadata;
  const replicas = [numberAt(deployment, "spec", "replicas") ?? 1, numberAt(deployment, "status", "replicas") ?? 0];
  const isNamed = names.includes(name) || names.includes(labels?.[label] ?? "");
  return isNamed && replicas.some((count) => count > 0) && !runsPawl(deployment);
}

function refusal({ title }: ConflictingController, deployments: readonly KubeObject[]): PawlError {
  const commands = deployments.map(
    ({ metadata }) => `kubectl scale deployment ${metadata.name} -n ${metadata.namespace} --replicas=0`,
  );
  const names = new Set(deployments.map(fullNameOf));
  return new PawlError(
    `${title} is running (${[...names].join(", ")}), and the two would undo each other's work. Stop it first, which leaves its operators running: ${[...new Set(commands)].join("; ")}`,
  );
}

export async function refuseConflictingController(cluster: Cluster, conflicting: ConflictingController): Promise<void> {
  const live: KubeObject[] = [];
  for (const selection of selectionsOf(conflicting)) {
    for await (const deployment of cluster.list(DEPLOYMENT, selection))
      if (isConflictingController(deployment, conflicting)) live.push(deployment);
  }
  if (live.length > 0) throw refusal(conflicting, live);
}

/** Ends the controller if the conflicting one is started beside it. */
export function yieldTo(conflicting: ConflictingController): Task {
  return ({ informer, signal }) =>
    new Promise((resolve, reject) => {
      onAbort(signal, resolve);
      for (const selection of selectionsOf(conflicting)) {
        informer(selection).subscribe(({ after }) => {
          if (after && isConflictingController(after, conflicting)) reject(refusal(conflicting, [after]));
        });
      }
    });
}
