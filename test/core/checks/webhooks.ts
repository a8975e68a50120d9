import type { JsonObject } from "../../../src/core/primitives/json.js";
import { GROUP, plain } from "./kilns.js";

export function hookService(spec: JsonObject = {}): any {
  return plain("v1", "Service", { spec: { selector: { app: "kiln" }, ports: [{ port: 443 }], ...spec } });
}

/** Fails closed, and calls `hookService`. */
export function webhook(fields: JsonObject = {}, namespace = "default"): any {
  const hook = {
    name: `check.${GROUP}`,
    sideEffects: "None",
    admissionReviewVersions: ["v1"],
    clientConfig: { service: { namespace, name: "kiln" } },
    rules: [{ operations: ["CREATE"], apiGroups: [GROUP], apiVersions: ["v1"], resources: ["kilns"] }],
    ...fields,
  };
  return plain("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", { webhooks: [hook] });
}
