// Small manifests. Those without a namespace land in the release's.
import type { JsonObject } from "../../../../src/core/primitives/json.js";

const RBAC = "rbac.authorization.k8s.io";

export function object(apiVersion: string, kind: string, name: string, rest: JsonObject = {}): any {
  return { apiVersion, kind, metadata: { name }, ...rest };
}

export function annotated(subject: any, annotations: Record<string, string>): any {
  return {
    ...subject,
    metadata: { ...subject.metadata, annotations: { ...subject.metadata.annotations, ...annotations } },
  };
}

export const helmHook = (subject: any, events: string, more: Record<string, string> = {}) =>
  annotated(subject, { "helm.sh/hook": events, ...more });
export const inWave = (subject: any, wave: number) => annotated(subject, { "argocd.argoproj.io/sync-wave": `${wave}` });

export const namespace = (name: string) => object("v1", "Namespace", name);
export const account = (name = "web") => object("v1", "ServiceAccount", name);
export const configMap = (name = "settings", data: JsonObject = { level: "1" }) =>
  object("v1", "ConfigMap", name, { data });
export const secret = (stringData: JsonObject, name = "login") => object("v1", "Secret", name, { stringData });
export const service = (name = "web") =>
  object("v1", "Service", name, { spec: { selector: { app: name }, ports: [{ port: 443 }] } });
export const claim = (name = "data") =>
  object("v1", "PersistentVolumeClaim", name, {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } },
  });

export const reads = (resource: string) => ({ apiGroups: [""], resources: [resource], verbs: ["get"] });
export const role = (rules: JsonObject[], name = "web") => object(`${RBAC}/v1`, "Role", name, { rules });

export function binding(name = "web", subjects: JsonObject[] = [{ kind: "ServiceAccount", name }], roleRef = {}): any {
  return object(`${RBAC}/v1`, "RoleBinding", name, {
    roleRef: { apiGroup: RBAC, kind: "Role", name, ...roleRef },
    subjects,
  });
}

interface PodOptions {
  tag?: string;
  /** What the sandbox's node is to do, such as `{ outcome: "crash" }`. */
  script?: Record<string, string>;
  container?: JsonObject;
  pod?: JsonObject;
}

function podTemplate(name: string, { tag = "1.0.0", script = {}, container, pod }: PodOptions) {
  const annotations = Object.fromEntries(
    Object.entries(script).map(([key, text]) => [`sandbox.pawl.dev/${key}`, text]),
  );
  return {
    metadata: { labels: { app: name }, ...(Object.keys(script).length > 0 ? { annotations } : {}) },
    spec: { containers: [{ name: "app", image: `registry.test/app:${tag}`, ...container }], ...pod },
  };
}

export function deployment(name = "web", options: PodOptions & { spec?: JsonObject } = {}): any {
  return object("apps/v1", "Deployment", name, {
    spec: { selector: { matchLabels: { app: name } }, template: podTemplate(name, options), ...options.spec },
  });
}

export function barePod(name: string, options: PodOptions = {}): any {
  const { metadata, spec } = podTemplate(name, options);
  return { apiVersion: "v1", kind: "Pod", metadata: { name, ...metadata }, spec };
}

export function job(name = "seed", options: PodOptions & { spec?: JsonObject } = {}): any {
  const template = podTemplate(name, { ...options, pod: { restartPolicy: "Never", ...options.pod } });
  return object("batch/v1", "Job", name, { spec: { backoffLimit: 0, template, ...options.spec } });
}

export function crd(group: string, kind = "Widget", properties: JsonObject = { size: { type: "integer" } }): any {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: "object", properties: { spec: { type: "object", properties } } };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${group}`, {
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  });
}

export const widget = (group: string, name = "first") => object(`${group}/v1`, "Widget", name, { spec: { size: 1 } });

/** Served by the Service `web` in `home`. */
export function webhook(group: string, home: string, clientConfig: JsonObject = {}): any {
  const hook = {
    name: `check.${group}`,
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: { service: { namespace: home, name: "web" }, ...clientConfig },
    rules: [{ apiGroups: [group], apiVersions: ["*"], operations: ["CREATE"], resources: ["*"] }],
  };
  return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", group, { webhooks: [hook] });
}
