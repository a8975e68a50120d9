import { CRD, isKind, MUTATING_WEBHOOK, OLM_GROUP, VALIDATING_WEBHOOK } from "../../../core/k8s/kinds.js";
import type { TypeRef } from "../../../core/k8s/object.js";
import { withValueAt } from "../../../core/primitives/index.js";
import { booleanAt, type JsonObject } from "../../../core/primitives/json.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import type { Field } from "./field.js";
import { CONVERSION, type Targets } from "./install-modes.js";
import { generatedName } from "./names.js";
import { type Endpoint, OWN_CERTIFICATE } from "./serving.js";

const COMMON_FIELDS = [
  "rules",
  "failurePolicy",
  "matchPolicy",
  "objectSelector",
  "sideEffects",
  "timeoutSeconds",
  "admissionReviewVersions",
];
const ADMISSION = new Map<string, { type: TypeRef; fields: string[] }>([
  ["ValidatingAdmissionWebhook", { type: VALIDATING_WEBHOOK, fields: COMMON_FIELDS }],
  ["MutatingAdmissionWebhook", { type: MUTATING_WEBHOOK, fields: [...COMMON_FIELDS, "reinvocationPolicy"] }],
]);

function clientConfigOf({ definition, service, caBundle }: Endpoint, defaultPath?: string): JsonObject {
  const path = definition.at("webhookPath").text() || defaultPath;
  return { service: { ...service, ...(path ? { path } : {}) }, caBundle };
}

/** OLM's guard against a webhook that could stop its own repair. */
function checkRule(rule: Field): void {
  const [groups, resources] = [rule.at("apiGroups").texts(), rule.at("resources").texts()];
  const group = groups.find((each) => each === "*" || each === OLM_GROUP);
  if (group) throw rule.at("apiGroups").error(`covers "${group}", which a bundle's webhook may not`);
  const coversWebhooks = resources.some((each) => /^\*|^(?:mutating|validating)webhookconfiguration/i.test(each));
  if (coversWebhooks && groups.includes("admissionregistration.k8s.io")) {
    throw rule.error("covers webhook configurations, which a bundle's webhook may not");
  }
}

/** The configuration for an admission webhook's definition; none for a conversion webhook's. */
export function admissionManifests(endpoint: Endpoint, id: ReleaseId, targets: Targets): Manifest[] {
  const { definition } = endpoint;
  const type = definition.at("type");
  if (type.requiredText() === CONVERSION) return [];
  const admission = ADMISSION.get(type.text());
  if (!admission) throw type.error(`must be ${[...ADMISSION.keys()].join(", ")} or ${CONVERSION}`);
  for (const rule of definition.at("rules").items()) checkRule(rule);

  const name = definition.at("generateName").requiredText();
  const copied = admission.fields.filter((field) => definition.at(field).value !== undefined);
  const inTargets = { key: "kubernetes.io/metadata.name", operator: "In", values: targets };
  const webhook = {
    name,
    ...Object.fromEntries(copied.map((field) => [field, definition.at(field).value])),
    ...(targets === "all" ? {} : { namespaceSelector: { matchExpressions: [inTargets] } }),
    clientConfig: clientConfigOf(endpoint),
  };
  const metadata = { name: generatedName(id, name), annotations: OWN_CERTIFICATE };
  return [
    definition.yields({ ...admission.type, metadata, webhooks: [webhook] }, [
      [["webhooks", 0, "name"], definition.at("generateName")],
      [["webhooks", 0], definition],
    ]),
  ];
}

function withConversion(crd: Manifest, endpoint: Endpoint): Manifest {
  const conversionReviewVersions = endpoint.definition.at("admissionReviewVersions").texts();
  const webhook = { clientConfig: clientConfigOf(endpoint, "/"), conversionReviewVersions };
  const annotations = { ...crd.object.metadata.annotations, ...OWN_CERTIFICATE };
  const marked = withValueAt(crd.object, ["metadata", "annotations"], annotations);
  return { ...crd, object: withValueAt(marked, ["spec", "conversion"], { strategy: "Webhook", webhook }) };
}

/** Points each CRD that a conversion webhook names at that webhook. */
export function withConversions(
  shipped: readonly Manifest[],
  endpoints: readonly Endpoint[],
  targets: Targets,
): Manifest[] {
  const manifests = [...shipped];
  const converted = new Set<number>();
  for (const endpoint of endpoints.filter(({ definition }) => definition.at("type").text() === CONVERSION)) {
    for (const name of endpoint.definition.at("conversionCRDs").items()) {
      const index = shipped.findIndex(({ object }) => isKind(object, CRD) && object.metadata.name === name.text());
      const crd = shipped[index];
      if (!crd) throw name.error(`names the CRD ${name.text()}, which is not in the bundle`);
      if (converted.has(index)) throw name.error(`names ${name.text()}, which already has a conversion webhook`);
      if (targets !== "all") {
        throw name.error(`converts ${name.text()} for the whole cluster, so the operator must watch all namespaces`);
      }
      if (booleanAt(crd.object, "spec", "preserveUnknownFields")) {
        throw name.error(`names ${name.text()}, whose preserveUnknownFields must be false for conversion`);
      }
      converted.add(index);
      manifests[index] = withConversion(crd, endpoint);
    }
  }
  return manifests;
}
