import { HEALTH_PORT, type JsonObject, type KubeObject, kinds, type Operator, type Permissions } from "pawl/operator";

/** One version of an operator, from which its manifests and its bundle are made. */
export interface Release {
  package: string;
  version: string;
  /** The version before it. */
  replaces?: string;
  description: string;
  operator: Operator;
  image: string;
  crds: KubeObject[];
  samples: KubeObject[];
  /** Further ServiceAccounts, for pods that the operator starts. */
  accounts?: Record<string, Permissions>;
}

export function fromField(name: string, fieldPath: string): JsonObject {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

/** `watchedField` is the field of the pod that lists the namespaces to serve. */
export function deploymentOf({ operator: { name }, image }: Release, watchedField: string): KubeObject {
  const labels = { "app.kubernetes.io/name": name };
  const container = {
    name: "operator",
    image,
    command: ["node", "/app/operator.mjs"],
    env: [
      fromField("POD_NAME", "metadata.name"),
      fromField("POD_NAMESPACE", "metadata.namespace"),
      fromField("WATCH_NAMESPACE", watchedField),
    ],
    ports: [{ name: "health", containerPort: HEALTH_PORT }],
    readinessProbe: { httpGet: { path: "/readyz", port: "health" }, periodSeconds: 2, timeoutSeconds: 3 },
    livenessProbe: { httpGet: { path: "/healthz", port: "health" }, initialDelaySeconds: 30, timeoutSeconds: 5 },
    resources: { requests: { cpu: "10m", memory: "64Mi" } },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
  };
  const securityContext = { runAsNonRoot: true, runAsUser: 65532, seccompProfile: { type: "RuntimeDefault" } };
  return {
    ...kinds.DEPLOYMENT,
    metadata: { name, labels },
    spec: {
      replicas: 1,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { serviceAccountName: name, securityContext, containers: [container] } },
    },
  };
}
