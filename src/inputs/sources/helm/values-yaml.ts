import { DEFAULT_SCHEMA, dump, Type } from "js-yaml";
import type { JsonObject } from "../../../core/primitives/json.js";

const LONG_INTEGER = new Type("tag:pawl.dev:long", {
  kind: "scalar",
  resolve: () => false,
  predicate: (value) => typeof value === "bigint",
  represent: String,
});

/** A values file that Helm reads back as these values. */
export function valuesYaml(values: JsonObject): string {
  const schema = DEFAULT_SCHEMA.extend({ implicit: [LONG_INTEGER] });
  return dump(values, { schema, noRefs: true, sortKeys: true, lineWidth: -1 }).trimEnd();
}
