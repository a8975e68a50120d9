import { type JsonObject, objectsAt, stringsAt } from "../primitives/json.js";
import { selectorMatches } from "./label-selector.js";

/** A write to a namespaced resource, as admission sees it. */
export interface AdmissionRequest {
  operation: "CREATE" | "UPDATE" | "DELETE";
  group: string;
  resource: string;
  labels: Readonly<Record<string, string>> | undefined;
  namespaceLabels: Readonly<Record<string, string>> | undefined;
}

/** Whether a webhook is asked about a request in version `v1`. Its `matchConditions` are not read. */
export function intercepts(webhook: JsonObject, request: AdmissionRequest): boolean {
  const covers = (rule: JsonObject): boolean => {
    const has = (field: string, ...values: string[]): boolean =>
      stringsAt(rule, field).some((value) => value === "*" || values.includes(value));
    return (
      has("operations", request.operation) &&
      has("apiGroups", request.group) &&
      has("apiVersions", "v1") &&
      has("resources", request.resource, "*/*") &&
      rule.scope !== "Cluster"
    );
  };
  return (
    objectsAt(webhook, "rules").some(covers) &&
    selectorMatches(webhook.namespaceSelector, request.namespaceLabels) &&
    selectorMatches(webhook.objectSelector, request.labels)
  );
}
