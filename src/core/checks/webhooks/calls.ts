import { intercepts } from "../../k8s/admission.js";
import { crdShape } from "../../k8s/crd.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import type { KubeObject } from "../../k8s/object.js";
import { type FieldPath, type JsonObject, objectAt, objectsAt, stringAt } from "../../primitives/json.js";
import { backendsOf, isWebhookConfiguration } from "../../release/backends.js";
import type { Backend } from "../../release/step.js";

/** A call of the API server to a Service, whose failure fails a request. */
export interface Call {
  backend: Backend;
  path: FieldPath;
  /** What breaks if nothing answers, as a clause. */
  effect: string;
  webhook?: JsonObject;
}

function failsClosed(configuration: KubeObject, webhook: JsonObject | undefined): boolean {
  const byDefault = configuration.apiVersion.endsWith("v1beta1") ? "Ignore" : "Fail";
  return (stringAt(webhook, "failurePolicy") ?? byDefault) === "Fail" && objectsAt(webhook, "rules").length > 0;
}

/** `live` is the object as it is now, since a CRD converts from the versions that it has stored too. */
export function vitalCallsOf(object: KubeObject, live: KubeObject | undefined): Call[] {
  return backendsOf(object).flatMap((call): Call[] => {
    if (isWebhookConfiguration(object)) {
      const webhook = objectAt(object, ...call.path.slice(0, 2));
      const effect = `the webhook ${stringAt(webhook, "name")} will refuse every request that it covers`;
      return failsClosed(object, webhook) ? [{ ...call, effect, webhook }] : [];
    }
    if (!isKind(object, CRD))
      return [{ ...call, effect: "its API will not answer, which also stops Namespaces from being deleted" }];
    const inUse = crdShape(object)
      .versions.filter(({ served, storage }) => served || storage)
      .map(({ name }) => name);
    const versions = new Set([...inUse, ...(live ? crdShape(live).storedVersions : [])]);
    return versions.size > 1
      ? [{ ...call, effect: "its objects cannot be read or written in another version than they are stored in" }]
      : [];
  });
}

/** Whether the webhook is asked about the creation of such a pod. Its `matchConditions` are not read. */
export function coversPod(
  webhook: JsonObject,
  labels: Record<string, string>,
  namespaceLabels: Record<string, string>,
): boolean {
  return intercepts(webhook, { operation: "CREATE", group: "", resource: "pods", labels, namespaceLabels });
}
