import type { CrdShape, CrdVersion } from "../k8s/crd.js";
import type { KubeObject } from "../k8s/object.js";
import { isJsonObject, isList, type JsonObject, valueAt } from "../primitives/json.js";
import { type PrunedField, pruneResource } from "./prune.js";
import { rewriteFields, rewriteItems } from "./rewrite.js";
import { SchemaNode } from "./schema-node.js";
import { type ValidateOptions, validateResource } from "./validate-resource.js";
import type { Validation } from "./validation.js";

function withMissingFields(object: JsonObject, node: SchemaNode): JsonObject {
  const missing = node.defaulted.filter((name) => valueAt(object, name) === undefined);
  if (missing.length === 0) return object;
  return { ...object, ...Object.fromEntries(missing.map((name) => [name, node.property(name)?.default])) };
}

/** A null that the schema does not allow takes the default. With no default a field goes, and a list item stays. */
function applyDefaults(given: unknown, node: SchemaNode | undefined): unknown {
  if (node === undefined) return given;
  const value = given === null && !node.nullable ? node.default : given;
  if (isList(value)) return rewriteItems(value, (item) => applyDefaults(item, node.items) ?? null);
  if (!isJsonObject(value)) return value;
  return rewriteFields(withMissingFields(value, node), (field, key) => applyDefaults(field, node.field(key)));
}

export type { PrunedField } from "./prune.js";
export type { ValidateOptions } from "./validate-resource.js";
export type { Unevaluated, Validation, Violation } from "./validation.js";

/**
 * What the API server does to a custom resource of one version: it prunes, then defaults, then validates.
 * No method changes its argument. A result shares with the argument, and with the schema, all that it can.
 */
export interface CustomResourceSchema {
  /** Also drops the nulls that the schema does not allow. */
  withDefaults(object: KubeObject): KubeObject;
  prune(object: KubeObject): { object: KubeObject; pruned: PrunedField[] };
  /** As a create, status included, or with `old` as an update. Expects pruned and defaulted objects. */
  validate(object: KubeObject, options?: ValidateOptions): Promise<Validation>;
}

const ANYTHING: JsonObject = { "x-kubernetes-preserve-unknown-fields": true };

// Keyed by the schema itself, since callers make a new `CrdShape` of the same CRD freely.
const roots = new WeakMap<JsonObject, SchemaNode>();
const schemas = new WeakMap<CrdVersion, CustomResourceSchema>();

function compile(source: JsonObject, prunes: boolean): CustomResourceSchema {
  const root = roots.get(source) ?? new SchemaNode(source);
  roots.set(source, root);
  const prunedBy = prunes ? root : new SchemaNode(ANYTHING);
  return {
    // A CRD that does not prune may have no defaults, and its objects keep their nulls.
    withDefaults: (object) => (prunes ? (applyDefaults(object, root) as KubeObject) : object),
    prune: (object) => pruneResource(object, prunedBy) as { object: KubeObject; pruned: PrunedField[] },
    validate: (object, options = {}) => validateResource(object, root, options),
  };
}

/** Undefined if the CRD has no such version. A version without a schema takes anything. */
export function schemaOf(crd: CrdShape, versionName: string): CustomResourceSchema | undefined {
  const version = crd.versions.find(({ name }) => name === versionName);
  if (version === undefined) return undefined;
  const schema = schemas.get(version) ?? compile(version.schema ?? ANYTHING, crd.prunes);
  schemas.set(version, schema);
  return schema;
}
