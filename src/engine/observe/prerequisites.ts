import { crdShape } from "../../core/k8s/crd.js";
import { API_SERVICE, CRD, isKind, NAMESPACE, SERVICE } from "../../core/k8s/kinds.js";
import { apiVersionOf, groupKindOf, type KubeObject, keyOf, nameOf, type Ref } from "../../core/k8s/object.js";
import { isBinding, roleRefOf } from "../../core/k8s/rbac.js";
import { objectsAt, stringAt } from "../../core/primitives/json.js";
import { backendsOf, isWebhookConfiguration } from "../../core/release/backends.js";
import type { Facts } from "../../core/release/facts.js";
import type { ApiError } from "../../io/kube/api-error.js";
import { isAbsent, namespaceRef } from "./live-objects.js";

/** Kinds that admission looks up, and so refuses other objects without. */
const ADMISSION_INPUTS = new Set(["ServiceAccount", "PriorityClass", "RuntimeClass"]);
const LIMITS = [
  { kind: "ResourceQuota", complaint: /(exceeded|failed) quota/ },
  { kind: "LimitRange", complaint: /usage per (Container|Pod|PersistentVolumeClaim)/ },
];

/** Tells the server's refusals that an earlier step of the same plan will remove from those that will stand. */
export class Prerequisites {
  readonly #facts: Facts;
  readonly #objects: readonly KubeObject[];
  readonly #keys: Set<string>;
  readonly #crds: Map<string, KubeObject>;

  constructor(objects: readonly KubeObject[], facts: Facts) {
    this.#facts = facts;
    this.#objects = objects;
    this.#keys = new Set(objects.map(keyOf));
    const crds = objects.filter((object) => isKind(object, CRD));
    this.#crds = new Map(crds.map((crd) => [`${crdShape(crd).kind}.${crdShape(crd).group}`, crd]));
  }

  /** Why the server cannot even be asked about this object yet. */
  beforeAsking(object: KubeObject): string | undefined {
    const crd = this.#crds.get(groupKindOf(object));
    if (crd && this.#isPending(crd) && !this.#facts.shared.has(keyOf(crd)))
      return "the server can validate a custom resource only once its CRD is applied";
    if (this.#facts.apis?.find(object)) return undefined;
    const servesIt = (other: KubeObject): boolean =>
      isKind(other, API_SERVICE) &&
      apiVersionOf(stringAt(other, "spec", "group") ?? "", stringAt(other, "spec", "version") ?? "") ===
        object.apiVersion;
    return this.#objects.some(servesIt)
      ? "its APIService is not yet available"
      : "the cluster does not serve this kind";
  }

  /** Whether the object's Namespace is absent, and will be made. */
  awaitsNamespace({ metadata: { namespace } }: KubeObject): boolean {
    if (namespace === undefined || !isAbsent(this.#facts, namespaceRef(namespace))) return false;
    return namespace === this.#facts.id.namespace || this.#keys.has(keyOf(namespaceRef(namespace)));
  }

  /** What this plan brings that explains the refusal, if anything does. */
  behind(object: KubeObject, error: ApiError): string | undefined {
    if (isBinding(object) && this.#isPending(roleRefOf(object))) {
      // The escalation check reads the role, unless the caller may bind any. The role's own dry run covers its rules.
      const isAboutRole = error.status === 404 || error.message.includes("attempting to grant RBAC permissions");
      if (isAboutRole && error.about.kind !== "namespaces")
        return "the server can validate a binding only once its role is applied";
    }
    const awaited = this.#objects.find(
      (other) => other !== object && this.#isPending(other) && this.#explains(other, error.message),
    );
    if (awaited) return `the server can validate it only once ${nameOf(awaited)} is applied`;
    return this.#isOwnWebhookDown(error.message)
      ? "a webhook of this release, which has to admit it, does not answer yet"
      : undefined;
  }

  #isPending(subject: KubeObject | Ref): boolean {
    return this.#keys.has(keyOf(subject)) && !this.#facts.upToDate.has(keyOf(subject));
  }

  #explains(other: KubeObject, message: string): boolean {
    if (ADMISSION_INPUTS.has(other.kind)) {
      return message.toLowerCase().includes(other.kind.toLowerCase()) && message.includes(other.metadata.name);
    }
    if (isKind(other, NAMESPACE)) return message.includes("violates PodSecurity") && this.#facts.live.has(keyOf(other));
    return LIMITS.some(({ kind, complaint }) => other.kind === kind && complaint.test(message));
  }

  /** A release whose webhook is down must still be upgradable, since the upgrade may be the cure. */
  #isOwnWebhookDown(message: string): boolean {
    const servesOwn = (object: KubeObject): boolean =>
      backendsOf(object).some(({ backend: { namespace, name } }) =>
        this.#keys.has(keyOf({ ...SERVICE, namespace, name })),
      );
    const webhook = /failed calling webhook "([^"]*)"/.exec(message)?.[1];
    if (webhook === undefined) {
      const group = /conversion webhook for ([^/\s]+)\//.exec(message)?.[1];
      return [...this.#crds.values()].some((crd) => crdShape(crd).group === group && servesOwn(crd));
    }
    return [...this.#objects, ...this.#facts.live.values()].some(
      (object) =>
        isWebhookConfiguration(object) &&
        servesOwn(object) &&
        objectsAt(object, "webhooks").some(({ name }) => name === webhook),
    );
  }
}
