import { crdShape } from "../../k8s/crd.js";
import { CRD } from "../../k8s/kinds.js";
import { type KubeObject, keyOf } from "../../k8s/object.js";
import { type FieldPath, isJsonObject, type JsonObject, objectAt, objectsAt, valueAt } from "../../primitives/json.js";
import { hasUnpairedDelimiter } from "../../schema/cel/tokens.js";
import { placeOf, type Rule } from "../rule.js";

const MAX_FLAWS = 10;
const APPROVAL = "api-approved.kubernetes.io";
const VALIDATIONS = "x-kubernetes-validations";

type Flaw = [path: FieldPath, message: string];

/** Only flaws that no server takes. The full rules for a structural schema are the server's to apply. */
function schemaFlaws(schema: JsonObject, path: (string | number)[], flaws: Flaw[]): void {
  const flag = (message: string, ...rest: FieldPath): number => flaws.push([[...path, ...rest], message]);
  const mayBeUntyped = schema["x-kubernetes-int-or-string"] || schema["x-kubernetes-preserve-unknown-fields"];
  if (schema.$ref) flag("$ref is not supported", "$ref");
  else if (!schema.type && !mayBeUntyped) flag("every field of a schema needs a type");
  if (schema.type === "array" && !schema.items) flag("an array needs items");
  if (schema.uniqueItems === true) flag("uniqueItems may not be true; use x-kubernetes-list-type: set", "uniqueItems");
  if (schema[VALIDATIONS]) {
    objectsAt(schema, VALIDATIONS).forEach(({ rule }, index) => {
      if (typeof rule === "string" && hasUnpairedDelimiter(rule))
        flag("the rule is not valid CEL: a bracket or a quote is unpaired", VALIDATIONS, index, "rule");
    });
  }
  if (isJsonObject(schema.properties)) {
    path.push("properties");
    for (const name in schema.properties) childFlaws(schema.properties, name, path, flaws);
    path.pop();
  }
  childFlaws(schema, "items", path, flaws);
  childFlaws(schema, "additionalProperties", path, flaws);
}

function childFlaws(parent: JsonObject, key: string, path: (string | number)[], flaws: Flaw[]): void {
  const child = parent[key];
  if (!isJsonObject(child)) return;
  path.push(key);
  schemaFlaws(child, path, flaws);
  path.pop();
}

function flawsOf(crd: KubeObject, live: KubeObject | undefined): Flaw[] {
  const { name, plural, group, versions } = crdShape(crd);
  const flaws: Flaw[] = [];
  if (name !== `${plural}.${group}`) flaws.push([["metadata", "name"], `the name must be ${plural}.${group}`]);
  if (versions.filter(({ storage }) => storage).length !== 1) {
    flaws.push([["spec", "versions"], "exactly one version must be the storage version"]);
  }
  if (new Set(versions.map((version) => version.name)).size < versions.length) {
    flaws.push([["spec", "versions"], "two versions have the same name"]);
  }
  if (!live && /(^|\.)(k8s|kubernetes)\.io$/.test(group) && !crd.metadata.annotations?.[APPROVAL]) {
    flaws.push([["metadata", "annotations"], `a CRD in ${group} needs the annotation ${APPROVAL}`]);
  }
  // A CRD that was made through v1beta1 keeps that API's leniency.
  if (live && (live.apiVersion !== CRD.apiVersion || !crdShape(live).prunes)) return flaws;
  if (valueAt(crd, "spec", "preserveUnknownFields") === true) {
    flaws.push([["spec", "preserveUnknownFields"], "use x-kubernetes-preserve-unknown-fields in the schema instead"]);
  }
  for (const [index, version] of objectsAt(crd, "spec", "versions").entries()) {
    const schema = objectAt(version, "schema", "openAPIV3Schema");
    if (schema) schemaFlaws(schema, ["spec", "versions", index, "schema", "openAPIV3Schema"], flaws);
    else flaws.push([["spec", "versions", index], "every version needs schema.openAPIV3Schema"]);
  }
  return flaws;
}

export const crdInvalid: Rule = {
  name: "crd-invalid",
  summary: "A CRD that no server would take",
  *check({ release, facts }) {
    for (const manifest of release.manifests) {
      const { object } = manifest;
      if (object.apiVersion !== CRD.apiVersion || object.kind !== CRD.kind) continue;
      const key = keyOf(object);
      if (facts.upToDate.has(key) || facts.dryRuns.get(manifest)?.outcome === "accepted") continue;
      for (const [path, message] of flawsOf(object, facts.live.get(key)).slice(0, MAX_FLAWS)) {
        const remedy = "Correct the CRD.";
        yield {
          severity: "error",
          ...placeOf(manifest, path),
          message: `the server will refuse it: ${message}`,
          remedy,
        };
      }
    }
  },
};
