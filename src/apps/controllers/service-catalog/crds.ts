import { CRD } from "../../../core/k8s/kinds.js";
import { type KubeObject, type TypeRef, versionOf } from "../../../core/k8s/object.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import type { Cluster } from "../../../io/kube/cluster.js";
import { fields, installCrds, OPEN, TEXT, TEXTS } from "../crds.js";
import { BINDING, BROKER, CLASS, GROUP, INSTANCE, PLAN } from "./api.js";

const FLAG = { type: "boolean" };
const COUNT = { type: "integer" };
const FIXED = { ...TEXT, "x-kubernetes-validations": [{ rule: "self == oldSelf", message: "cannot be changed" }] };
const SECRET_REF = fields({ secretRef: fields({ namespace: TEXT, name: TEXT }, ["namespace", "name"]) }, ["secretRef"]);
const PARAMETERS = {
  parameters: OPEN,
  parametersFrom: {
    type: "array",
    items: fields({ secretKeyRef: fields({ name: TEXT, key: TEXT }, ["name", "key"]) }, ["secretKeyRef"]),
  },
};

const BROKER_SPEC = {
  ...fields(
    {
      url: { ...TEXT, pattern: "^https?://" },
      authInfo: { ...fields({ basic: SECRET_REF, bearer: SECRET_REF }), minProperties: 1, maxProperties: 1 },
      caBundle: TEXT,
      insecureSkipTLSVerify: FLAG,
      relistBehavior: { ...TEXT, enum: ["Duration", "Manual"] },
      relistDuration: { ...TEXT, pattern: "^([0-9]+(\\.[0-9]+)?(ms|s|m|h))+$" },
      relistRequests: COUNT,
      catalogRestrictions: fields({ serviceClass: TEXTS, servicePlan: TEXTS }),
    },
    ["url"],
  ),
  "x-kubernetes-validations": [
    {
      rule: "!(has(self.caBundle) && has(self.insecureSkipTLSVerify) && self.insecureSkipTLSVerify)",
      message: "caBundle and insecureSkipTLSVerify exclude each other",
    },
  ],
};

const INSTANCE_SPEC = fields({
  clusterServiceClassExternalName: FIXED,
  clusterServiceClassExternalID: FIXED,
  clusterServiceClassName: FIXED,
  clusterServicePlanExternalName: TEXT,
  clusterServicePlanExternalID: TEXT,
  clusterServicePlanName: TEXT,
  externalID: FIXED,
  updateRequests: COUNT,
  ...PARAMETERS,
});

const BINDING_SPEC = fields(
  {
    instanceRef: fields({ name: FIXED }, ["name"]),
    secretName: FIXED,
    secretTransforms: { type: "array", items: OPEN },
    externalID: FIXED,
    ...PARAMETERS,
  },
  ["instanceRef"],
);

const STATUS_COLUMN = { Status: '.status.conditions[?(@.type=="Ready")].reason' };
const OFFER_COLUMNS = { "External-Name": ".spec.externalName", Broker: ".spec.clusterServiceBrokerName" };

function crdOf({ apiVersion, kind }: TypeRef, spec: JsonObject, columns: Record<string, string>): KubeObject {
  const plural = kind.toLowerCase().replace(/(s?)$/, (ending) => (ending ? "ses" : "s"));
  const additionalPrinterColumns = [
    ...Object.entries(columns).map(([name, jsonPath]) => ({ name, type: "string", jsonPath })),
    { name: "Age", type: "date", jsonPath: ".metadata.creationTimestamp" },
    ...("Status" in columns
      ? [{ name: "Message", type: "string", priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message' }]
      : []),
  ];
  const schema = { openAPIV3Schema: { type: "object", required: ["spec"], properties: { spec, status: OPEN } } };
  const version = { name: versionOf(apiVersion), served: true, storage: true, subresources: { status: {} } };
  return {
    ...CRD,
    // The server asks this of every CRD under k8s.io.
    metadata: {
      name: `${plural}.${GROUP}`,
      annotations: { "api-approved.kubernetes.io": "unapproved, a retired API" },
    },
    spec: {
      group: GROUP,
      scope: kind.startsWith("Cluster") ? "Cluster" : "Namespaced",
      names: { kind, plural, categories: ["svcat"] },
      versions: [{ ...version, schema, additionalPrinterColumns }],
    },
  };
}

export function ensureCrds(cluster: Cluster): Promise<void> {
  const crds = [
    crdOf(BROKER, BROKER_SPEC, { URL: ".spec.url", ...STATUS_COLUMN }),
    crdOf(CLASS, OPEN, OFFER_COLUMNS),
    crdOf(PLAN, OPEN, { ...OFFER_COLUMNS, Class: ".spec.clusterServiceClassRef.name" }),
    crdOf(INSTANCE, INSTANCE_SPEC, {
      Class: ".status.userSpecifiedClassName",
      Plan: ".status.userSpecifiedPlanName",
      ...STATUS_COLUMN,
    }),
    crdOf(BINDING, BINDING_SPEC, {
      "Service-Instance": ".spec.instanceRef.name",
      "Secret-Name": ".status.binding.name",
      ...STATUS_COLUMN,
    }),
  ];
  return installCrds(cluster, crds, [BROKER, CLASS, PLAN, INSTANCE, BINDING], "it is not the one that pawl knows");
}
