import { isIPv6 } from "node:net";
import { conditionOf } from "../../../core/k8s/conditions.js";
import { POD } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { SANDBOX_MARKER } from "../../../core/k8s/sandbox-marker.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { PawlError } from "../../../core/primitives/index.js";
import { type JsonObject, objectAt, objectsAt, stringAt, stringsAt } from "../../../core/primitives/json.js";
import type { Context } from "../../../io/runtime/context.js";
import type { Selection } from "../../../io/runtime/informer.js";
import { controllerOf, ownedBy } from "../../../io/runtime/owners.js";
import { deleteByUid } from "../guarded-apply.js";
import { namespaceOf, PREFIX } from "./api.js";
import { listIn, withBareMetadata } from "./views.js";

const LABEL = `${PREFIX}catalog-server`;
const PORT = 50051;

export const CATALOG_PODS: Selection = { ...POD, labelSelector: LABEL, slim: withBareMetadata };

export class StartingError extends PawlError {}

const RESTRICTED = {
  pod: { runAsNonRoot: true, runAsUser: 1001, seccompProfile: { type: "RuntimeDefault" } },
  container: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
};

function podSpecOf(source: KubeObject, image: string): JsonObject {
  const { nodeSelector, tolerations, affinity, priorityClassName, securityContextConfig } =
    objectAt(source, "spec", "grpcPodConfig") ?? {};
  const security = securityContextConfig === "restricted" ? RESTRICTED : undefined;
  const container = {
    name: "registry-server",
    image,
    ports: [{ name: "grpc", containerPort: PORT }],
    readinessProbe: { tcpSocket: { port: PORT }, periodSeconds: 2 },
    resources: { requests: { cpu: "10m", memory: "50Mi" } },
    securityContext: security?.container,
  };
  return {
    containers: [container],
    automountServiceAccountToken: false,
    imagePullSecrets: stringsAt(source, "spec", "secrets").map((name) => ({ name })),
    securityContext: security?.pod,
    nodeSelector,
    tolerations,
    affinity,
    priorityClassName,
  };
}

async function podsOf(source: KubeObject, context: Context): Promise<KubeObject[]> {
  const pods = await listIn(context, CATALOG_PODS, namespaceOf(source));
  return pods.filter((pod) => controllerOf(pod)?.uid === source.metadata.uid);
}

/** Deletes the source's pods, other than the one of this name. */
export async function retireServers(source: KubeObject, context: Context, staying?: string): Promise<void> {
  for (const pod of await podsOf(source, context)) {
    if (pod.metadata.name !== staying) await deleteByUid(context.cluster, pod);
  }
}

/** Only its own program can read an SQLite catalog. Runs that, and gives its address. The last pod serves until then. */
export async function serverOf(
  source: KubeObject,
  image: string,
  context: Context,
): Promise<{ pod: string; address: string }> {
  const { cluster } = context;
  const spec = podSpecOf(source, image);
  const name = `${source.metadata.name.slice(0, 50).replace(/[.-]+$/, "")}-${digestOf([source.metadata.uid, spec]).slice(0, 10)}`;
  const wanted = ownedBy(source, { ...POD, metadata: { name, labels: { [LABEL]: "true" } }, spec });
  const pod = (await cluster.get(refOf(wanted))) ?? (await cluster.create(wanted));
  // An evicted pod never runs again.
  if (stringAt(pod, "status", "phase") === "Failed") await deleteByUid(cluster, pod);
  const host = stringAt(pod, "status", "podIP");
  const isReady = host !== undefined && conditionOf(pod, "Ready")?.status === "True";
  if (isReady && (await cluster.get(SANDBOX_MARKER)))
    throw new PawlError("an SQLite catalog is read through a pod, and no container runs in the sandbox");
  if (isReady) return { pod: name, address: `${isIPv6(host) ? `[${host}]` : host}:${PORT}` };
  const reason = stringAt(objectsAt(pod, "status", "containerStatuses")[0], "state", "waiting", "reason");
  throw new StartingError(`pod/${name}, which serves this SQLite catalog, is not ready${reason ? ` (${reason})` : ""}`);
}
