import type { KubeObject } from "../../../../src/core/k8s/object.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";

const RBAC = "rbac.authorization.k8s.io";

export const TEXT = { type: "string" };
export const COUNT = { type: "integer" };

export function mapOf(properties: JsonObject, required?: string[]): JsonObject {
  return { type: "object", properties, required };
}

export function version(name: string, spec: JsonObject, more: JsonObject = {}): JsonObject {
  const schema = { openAPIV3Schema: mapOf({ spec, status: mapOf({ phase: TEXT }) }) };
  return { name, served: true, storage: true, schema, subresources: { status: {} }, ...more };
}

export const V1 = version("v1", mapOf({ image: TEXT, heat: COUNT, fan: COUNT }));
/** Moves `image`, and swaps the meanings of `heat` and `fan`, so that a second mapping would show. */
export const V2 = version(
  "v2",
  mapOf({ operand: mapOf({ image: TEXT }, ["image"]), heat: COUNT, fan: COUNT }, ["operand"]),
);

export const V1_TO_V2 = [
  { move: "spec.image", to: "spec.operand.image" },
  { move: "spec.heat", to: "spec.spare" },
  { move: "spec.fan", to: "spec.heat" },
  { move: "spec.spare", to: "spec.fan" },
];

export function ownedBy({ apiVersion, kind, metadata: { name, uid = "" } }: KubeObject) {
  return { ownerReferences: [{ apiVersion, kind, name, uid }] };
}

/** The objects of a made-up operator. `home` is its namespace, and makes every cluster-wide name its own. */
export class Ovens {
  readonly home: string;
  readonly group: string;
  readonly crdName: string;

  constructor(home: string) {
    this.home = home;
    this.group = `${home}.example.com`;
    this.crdName = `ovens.${this.group}`;
  }

  object(apiVersion: string, kind: string, name: string, rest: JsonObject = {}, metadata: JsonObject = {}): KubeObject {
    return { apiVersion, kind, ...rest, metadata: { name, namespace: this.home, ...metadata } };
  }

  crd(versions: JsonObject[] = [V1], spec: JsonObject = {}, metadata: JsonObject = {}): KubeObject {
    const names = { kind: "Oven", plural: "ovens" };
    return {
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: this.crdName, ...metadata },
      spec: { group: this.group, scope: "Namespaced", names, versions, ...spec },
    };
  }

  oven(name: string, spec: JsonObject = {}, metadata: JsonObject = {}, inVersion = "v1"): KubeObject {
    return this.object(`${this.group}/${inVersion}`, "Oven", name, { spec }, metadata);
  }

  template({ app = "baker", tag = "1.0.0", container = {}, annotations = {} }: PodChoices = {}) {
    const containers = [{ name: "main", image: `example.com/baker:${tag}`, ...container }];
    return { metadata: { labels: { app }, annotations }, spec: { serviceAccountName: "baker", containers } };
  }

  operator(pod: PodChoices = {}, spec: JsonObject = {}): KubeObject {
    const selector = { matchLabels: { app: pod.app ?? "baker" } };
    return this.object("apps/v1", "Deployment", "baker", { spec: { selector, template: this.template(pod), ...spec } });
  }

  account(): KubeObject {
    return this.object("v1", "ServiceAccount", "baker");
  }

  /** The account, a role of this name, and a binding that always has the same. */
  permissions(role = "baker"): KubeObject[] {
    const rules = [{ apiGroups: [this.group], resources: ["ovens", "ovens/status"], verbs: ["*"] }];
    return [
      this.account(),
      this.object(`${RBAC}/v1`, "Role", role, { rules }),
      this.object(`${RBAC}/v1`, "RoleBinding", "baker", {
        roleRef: { apiGroup: RBAC, kind: "Role", name: role },
        subjects: [{ kind: "ServiceAccount", name: "baker", namespace: this.home }],
      }),
    ];
  }

  service(): KubeObject {
    return this.object("v1", "Service", "baker", { spec: { selector: { app: "baker" }, ports: [{ port: 443 }] } });
  }

  webhook(name: string, service = "baker"): KubeObject {
    const webhook = {
      name: `check.${this.group}`,
      admissionReviewVersions: ["v1"],
      sideEffects: "None",
      clientConfig: { service: { namespace: this.home, name: service } },
      rules: [{ apiGroups: [this.group], apiVersions: ["*"], operations: ["UPDATE"], resources: ["ovens"] }],
    };
    return {
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: `${this.home}-${name}` },
      webhooks: [webhook],
    };
  }

  settings(name: string, data: JsonObject = {}, metadata: JsonObject = {}): KubeObject {
    return this.object("v1", "ConfigMap", name, { data }, metadata);
  }

  claim(name: string, metadata: JsonObject = {}): KubeObject {
    return this.object("v1", "PersistentVolumeClaim", name, { spec: CLAIM_SPEC }, metadata);
  }

  /** Its claim is `data-store-0`. */
  store(spec: JsonObject = {}, metadata: JsonObject = {}, app = "store"): KubeObject {
    const base = {
      selector: { matchLabels: { app } },
      serviceName: "store",
      template: this.template({ app }),
      volumeClaimTemplates: [{ metadata: { name: "data" }, spec: CLAIM_SPEC }],
    };
    return this.object("apps/v1", "StatefulSet", "store", { spec: { ...base, ...spec } }, metadata);
  }

  job(name: string, pod: PodChoices = {}): KubeObject {
    const { metadata, spec } = this.template({ app: name, ...pod });
    const template = { metadata, spec: { ...spec, restartPolicy: "Never" } };
    return this.object("batch/v1", "Job", name, { spec: { backoffLimit: 0, template } });
  }
}

interface PodChoices {
  app?: string;
  tag?: string;
  container?: JsonObject;
  annotations?: JsonObject;
}

const CLAIM_SPEC = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };

export const CRASHES = { "sandbox.pawl.dev/outcome": "crash" };
export const TAKES_CLAIMS = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
export const KEEP = { annotations: { "helm.sh/resource-policy": "keep" } };
