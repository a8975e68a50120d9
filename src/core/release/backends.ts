import { API_SERVICE, CRD, isKind, MUTATING_WEBHOOK, VALIDATING_WEBHOOK } from "../k8s/kinds.js";
import type { KubeObject, TypeRef } from "../k8s/object.js";
import { type FieldPath, numberAt, objectAt, objectsAt, stringAt } from "../primitives/json.js";
import type { Backend } from "./step.js";

export function isWebhookConfiguration(type: TypeRef): boolean {
  return isKind(type, VALIDATING_WEBHOOK, MUTATING_WEBHOOK);
}

/** Whether objects of this kind make the API server depend on a pod for requests of other kinds. */
export function extendsApiServer(type: TypeRef): boolean {
  return isWebhookConfiguration(type) || isKind(type, API_SERVICE);
}

function servicePaths(object: KubeObject): FieldPath[] {
  if (isKind(object, API_SERVICE)) return [["spec", "service"]];
  if (isKind(object, CRD)) {
    const converts = stringAt(object, "spec", "conversion", "strategy") === "Webhook";
    return converts ? [["spec", "conversion", "webhook", "clientConfig", "service"]] : [];
  }
  if (!isWebhookConfiguration(object)) return [];
  return objectsAt(object, "webhooks").map((_, index) => ["webhooks", index, "clientConfig", "service"]);
}

/** The Services that the API server calls on this object's behalf, and where it names them. */
export function backendsOf(object: KubeObject): { backend: Backend; path: FieldPath }[] {
  return servicePaths(object).flatMap((path) => {
    const service = objectAt(object, ...path);
    if (!service) return [];
    const backend = {
      namespace: stringAt(service, "namespace") ?? "",
      name: stringAt(service, "name") ?? "",
      port: numberAt(service, "port") ?? 443,
      path: stringAt(service, "path") ?? "/",
    };
    return [{ backend, path }];
  });
}
