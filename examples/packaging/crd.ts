import { type JsonObject, type KubeObject, kinds, type TypeRef } from "pawl/operator";

/** `API_GROUP` lets several copies of an example share a cluster, as the end-to-end tests do. */
export const GROUP = process.env.API_GROUP || "examples.pawl.dev";

const READY = '.status.conditions[?(@.type=="Ready")]';

/** A namespaced kind with one version. `spec` and `status` are their properties' schemas. */
export function crdOf(
  { kind }: TypeRef,
  plural: string,
  schema: { spec: JsonObject; status?: JsonObject },
): KubeObject {
  const { spec, status } = schema;
  const properties = {
    spec: { type: "object", default: {}, properties: spec },
    ...(status && { status: { type: "object", properties: status } }),
  };
  const reporting = {
    subresources: { status: {} },
    additionalPrinterColumns: [
      { name: "Ready", type: "string", jsonPath: `${READY}.status` },
      { name: "Reason", type: "string", jsonPath: `${READY}.reason` },
    ],
  };
  const version = { name: "v1", served: true, storage: true, ...(status && reporting) };
  return {
    ...kinds.CRD,
    metadata: { name: `${plural}.${GROUP}` },
    spec: {
      group: GROUP,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ ...version, schema: { openAPIV3Schema: { type: "object", properties } } }],
    },
  };
}
