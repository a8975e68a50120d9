import {
  type FieldPath,
  isList,
  type JsonObject,
  objectAt,
  stringAt,
  stringMapAt,
  stringsAt,
} from "../primitives/json.js";
import { completedPrefix, isDns1035Label, isDnsLabel, isDnsSubdomain, isLabelValue, isQualifiedName } from "./names.js";
import { SchemaNode } from "./schema-node.js";
import type { Violation } from "./validation.js";

const TEXT = { type: "string", nullable: true };
const INTEGER = { type: "integer", nullable: true };
const FLAG = { type: "boolean", nullable: true };
const TIME = { ...TEXT, format: "date-time" };
const TEXT_MAP = { type: "object", nullable: true, additionalProperties: TEXT };

function listOf(items: JsonObject): JsonObject {
  return { type: "array", nullable: true, items };
}

function objectOf(properties: JsonObject): JsonObject {
  return { type: "object", nullable: true, properties };
}

/** The server reads every resource's `metadata` into this shape, whatever the CRD says of it. */
export const METADATA = new SchemaNode(
  objectOf({
    name: TEXT,
    generateName: TEXT,
    namespace: TEXT,
    selfLink: TEXT,
    uid: TEXT,
    resourceVersion: TEXT,
    generation: INTEGER,
    creationTimestamp: TIME,
    deletionTimestamp: TIME,
    deletionGracePeriodSeconds: INTEGER,
    labels: TEXT_MAP,
    annotations: TEXT_MAP,
    finalizers: listOf(TEXT),
    ownerReferences: listOf(
      objectOf({ apiVersion: TEXT, kind: TEXT, name: TEXT, uid: TEXT, controller: FLAG, blockOwnerDeletion: FLAG }),
    ),
    managedFields: listOf(
      objectOf({
        manager: TEXT,
        operation: TEXT,
        apiVersion: TEXT,
        time: TIME,
        fieldsType: TEXT,
        fieldsV1: { "x-kubernetes-preserve-unknown-fields": true },
        subresource: TEXT,
      }),
    ),
  }),
);

/** An empty field of `metadata` is not written back. Nothing is lost with it. */
export function isOmittedFromMetadata(key: string, value: unknown): boolean {
  if (value === null) return true;
  const type = METADATA.property(key)?.type;
  if (typeof value !== "object") return type === "string" ? value === "" : key === "generation" && value === 0;
  return type === (isList(value) ? "array" : "object") && Object.keys(value).length === 0;
}

function invalid(path: FieldPath, value: unknown, message: string): Violation {
  return { path, value, message, keyword: "metadata" };
}

function typeViolations(resource: JsonObject): Violation[] {
  return ["apiVersion", "kind"].flatMap((key) => {
    const value = resource[key];
    if (value === undefined) return [{ path: [key], value, message: "is required", keyword: "required" }];
    if (typeof value !== "string" || value === "") return [invalid([key], value, "must be a string, and not empty")];
    const valid = key === "kind" ? isDns1035Label(value.toLowerCase()) : value.split("/").length <= 2;
    return valid ? [] : [invalid([key], value, `is not a valid ${key}`)];
  });
}

function nameViolations(metadata: JsonObject, embedded: boolean): Violation[] {
  const isName = embedded ? (name: string): boolean => !/^\.\.?$|[/%]/.test(name) : isDnsSubdomain;
  const ofName = embedded ? "may not be '.' or '..', or contain '/' or '%'" : "must be a lowercase RFC 1123 subdomain";
  const checks: [string, (text: string) => boolean, string][] = [
    ["name", isName, ofName],
    ["generateName", (prefix) => isName(embedded ? `${prefix}a` : completedPrefix(prefix)), ofName],
    ["namespace", isDnsLabel, "must be a lowercase RFC 1123 label"],
  ];
  return checks.flatMap(([key, isValid, message]) => {
    const value = stringAt(metadata, key);
    return value && !isValid(value) ? [invalid(["metadata", key], value, message)] : [];
  });
}

function keyViolations(metadata: JsonObject): Violation[] {
  const labels = stringMapAt(metadata, "labels");
  const annotations = Object.keys(objectAt(metadata, "annotations") ?? {});
  const refuse = (field: string, texts: string[], isValid: (text: string) => boolean, what: string): Violation[] =>
    texts.filter((text) => !isValid(text)).map((text) => invalid(["metadata", field], text, `has an invalid ${what}`));
  return [
    ...refuse("labels", Object.keys(labels), isQualifiedName, "key"),
    ...refuse("labels", Object.values(labels), isLabelValue, "value"),
    ...refuse("annotations", annotations, (key) => isQualifiedName(key.toLowerCase()), "key"),
    ...refuse("finalizers", stringsAt(metadata, "finalizers"), isQualifiedName, "name"),
  ];
}

/** What the server asks of any resource, whatever its schema. Paths start at the resource. */
export function resourceViolations(resource: JsonObject, embedded: boolean): Violation[] {
  const metadata = objectAt(resource, "metadata") ?? {};
  return [
    ...(embedded ? typeViolations(resource) : []),
    ...nameViolations(metadata, embedded),
    ...keyViolations(metadata),
  ];
}
