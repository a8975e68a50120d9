import { crdShape } from "../../../src/core/k8s/crd.js";
import { schemaOf } from "../../../src/core/schema/custom-resource-schema.js";

export const object = (properties: object, more = {}) => ({ type: "object", properties, ...more });
export const list = (items: object, more = {}) => ({ type: "array", items, ...more });
export const map = (values: object, more = {}) => ({ type: "object", additionalProperties: values, ...more });
export const rules = (...all: (string | object)[]) => ({
  "x-kubernetes-validations": all.map((rule) => (typeof rule === "string" ? { rule } : rule)),
});
export const keyedBy = (...keys: string[]) => ({ "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": keys });

export const STRING = { type: "string" };
export const INTEGER = { type: "integer" };
export const INT_OR_STRING = { "x-kubernetes-int-or-string": true };
export const PRESERVE = { "x-kubernetes-preserve-unknown-fields": true };
export const EMBEDDED = { "x-kubernetes-embedded-resource": true };
export const SET = { "x-kubernetes-list-type": "set" };

export function crdOf(openAPIV3Schema: object, group = "example.test") {
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `probes.${group}` },
    spec: {
      group,
      scope: "Cluster",
      names: { kind: "Probe", plural: "probes" },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}

export const probe = (fields: object, name = "probe", group = "example.test"): any => ({
  apiVersion: `${group}/v1`,
  kind: "Probe",
  metadata: { name },
  ...fields,
});

export const localSchema = (root: object) => schemaOf(crdShape(crdOf(root)), "v1")!;
