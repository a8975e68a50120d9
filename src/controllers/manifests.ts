import type { JsonObject } from "../model/json.js";
import { CLUSTER_ROLE, DEPLOYMENT, isKind, NAMESPACE } from "../model/kinds.js";
import type { KubeObject } from "../model/object.js";
import { permissionsOf } from "../operator/operator.js";
import { rbacObjects } from "../operator/permissions.js";
import { HEALTH_PORT } from "../operator/run.js";
import { CONTROLLER_NAME, controllerOperator } from "./program.js";

export interface ManifestOptions {
  image: string;
  namespace: string;
  /** Those of `pawl controller run`. */
  args: readonly string[];
}

const labels = { "app.kubernetes.io/name": CONTROLLER_NAME };

function containerOf({ image, args }: ManifestOptions): JsonObject {
  const fromField = (name: string, fieldPath: string): JsonObject => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  return {
    name: "controller",
    image,
    command: ["pawl", "controller", "run"],
    args,
    env: [
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_NAMESPACE", "metadata.namespace"),
      { name: "HEALTH_PORT", value: String(HEALTH_PORT) },
      { name: "XDG_CACHE_HOME", value: "/cache" },
    ],
    ports: [{ name: "health", containerPort: HEALTH_PORT }],
    readinessProbe: { httpGet: { path: "/readyz", port: "health" }, periodSeconds: 2, timeoutSeconds: 5 },
    // Parsing a large catalog holds the process for seconds.
    livenessProbe: {
      httpGet: { path: "/healthz", port: "health" },
      periodSeconds: 20,
      timeoutSeconds: 10,
      failureThreshold: 6,
    },
    resources: { requests: { cpu: "50m", memory: "128Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: [{ name: "cache", mountPath: "/cache" }],
  };
}

function deploymentOf(options: ManifestOptions): KubeObject {
  const apart = {
    weight: 100,
    podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } },
  };
  const spec = {
    serviceAccountName: CONTROLLER_NAME,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: "RuntimeDefault" } },
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
    containers: [containerOf(options)],
    volumes: [{ name: "cache", emptyDir: {} }],
  };
  return {
    ...DEPLOYMENT,
    metadata: { name: CONTROLLER_NAME, namespace: options.namespace, labels },
    spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** What runs the controller in a cluster. The CRDs that it serves are not among them: it makes those that are absent. */
export function controllerManifests(options: ManifestOptions): KubeObject[] {
  const { namespace } = options;
  // Bundles grant paths such as /metrics too.
  const withPaths = (role: KubeObject): KubeObject => ({
    ...role,
    rules: [...(role.rules as JsonObject[]), { nonResourceURLs: ["*"], verbs: ["*"] }],
  });
  const access = rbacObjects(CONTROLLER_NAME, permissionsOf(controllerOperator([])), { namespace });
  return [
    { ...NAMESPACE, metadata: { name: namespace } },
    ...access.map((object) => (isKind(object, CLUSTER_ROLE) ? withPaths(object) : object)),
    deploymentOf(options),
  ];
}
