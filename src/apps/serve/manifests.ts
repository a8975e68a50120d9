import { CLUSTER_ROLE, DEPLOYMENT, isKind, NAMESPACE } from "../../core/k8s/kinds.js";
import type { KubeObject } from "../../core/k8s/object.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { type Permissions, rbacObjects } from "../../io/runtime/permissions.js";
import { EVERYTHING } from "./program.js";

export interface ManifestOptions {
  image: string;
  namespace: string;
  /** Those of `pawl SUBCOMMAND run`. */
  args: readonly string[];
}

/** One of pawl's servers, as it runs in a cluster. */
export interface Program extends ManifestOptions {
  name: string;
  subcommand: string;
  /** Where it answers probes. */
  port: { name: string; number: number; scheme?: "HTTPS" };
  env?: Record<string, string>;
  /** Each is mounted at `/NAME`. */
  volumes?: Record<string, JsonObject>;
  /** `EVERYTHING` unless given. */
  permissions?: Permissions;
}

function containerOf({ subcommand, image, args, port, env }: Program, volumes: readonly string[]): JsonObject {
  const fromField = (name: string, fieldPath: string): JsonObject => ({ name, valueFrom: { fieldRef: { fieldPath } } });
  const probe = (path: string): JsonObject => ({ path, port: port.name, ...(port.scheme && { scheme: port.scheme }) });
  return {
    name: subcommand,
    image,
    command: ["pawl", subcommand, "run"],
    args,
    env: [
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_NAMESPACE", "metadata.namespace"),
      ...Object.entries({ ...env, XDG_CACHE_HOME: "/cache" }).map(([name, value]) => ({ name, value })),
    ],
    ports: [{ name: port.name, containerPort: port.number }],
    readinessProbe: { httpGet: probe("/readyz"), periodSeconds: 2, timeoutSeconds: 5 },
    // Parsing a large catalog holds the process for seconds.
    livenessProbe: { httpGet: probe("/healthz"), periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 },
    resources: { requests: { cpu: "50m", memory: "128Mi" } },
    securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } },
    volumeMounts: volumes.map((name) => ({ name, mountPath: `/${name}` })),
  };
}

function deploymentOf(program: Program): KubeObject {
  const { name, namespace } = program;
  const labels = { "app.kubernetes.io/name": name };
  const volumes = { cache: { emptyDir: {} }, ...program.volumes };
  const apart = {
    weight: 100,
    podAffinityTerm: { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: labels } },
  };
  const spec = {
    serviceAccountName: name,
    securityContext: { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: "RuntimeDefault" } },
    affinity: { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [apart] } },
    containers: [containerOf(program, Object.keys(volumes))],
    volumes: Object.entries(volumes).map(([volume, source]) => ({ name: volume, ...source })),
  };
  return {
    ...DEPLOYMENT,
    metadata: { name, namespace, labels },
    spec: { replicas: 2, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** A namespace, permissions, and two replicas. */
export function programManifests(program: Program): KubeObject[] {
  const { name, namespace, permissions = EVERYTHING } = program;
  // Releases grant paths such as /metrics too.
  const withPaths = (role: KubeObject): KubeObject => ({
    ...role,
    rules: [...(role.rules as JsonObject[]), { nonResourceURLs: ["*"], verbs: ["*"] }],
  });
  const access = rbacObjects(name, permissions, { namespace });
  return [
    { ...NAMESPACE, metadata: { name: namespace } },
    ...access.map((object) => (isKind(object, CLUSTER_ROLE) ? withPaths(object) : object)),
    deploymentOf(program),
  ];
}
