import type { KubeObject } from "../k8s/object.js";
import { type JsonObject, stringAt } from "../primitives/json.js";
import { METADATA, resourceViolations } from "./object-meta.js";
import type { SchemaNode } from "./schema-node.js";
import { duplicatesIn, pathOf, type Site, structureOf } from "./structure.js";
import type { Unevaluated, Validation, Violation } from "./validation.js";
import { validateValue } from "./value-validator.js";

export interface ValidateOptions {
  /** The stored object. Makes this an update, in which transition rules run. */
  old?: KubeObject;
  /** Whether an update may keep an invalid value that it does not change. True unless given, as since Kubernetes 1.30. */
  ratcheting?: boolean;
}

/** After a violation of one of these, the server runs no rule. */
const BLOCKING = new Set(["type", "format", "required", "enum", "maxLength", "maxItems", "maxProperties"]);

/** Loaded when an object first meets a rule, which most runs never do. */
let cel: Promise<typeof import("./cel/rules.js")> | undefined;

function metadataViolations(site: Site<JsonObject>): Violation[] {
  const path = pathOf(site);
  return [
    ...validateValue(site.value.metadata ?? null, METADATA, ["metadata"]).violations,
    ...resourceViolations(site.value, site.parent !== undefined),
  ].map((violation) => ({ ...violation, path: [...path, ...violation.path] }));
}

function skipped(sites: readonly Site[]): Unevaluated {
  const rules = sites.flatMap((site) => site.node.rules);
  const which = rules.length === 1 ? "this rule" : `this rule and ${rules.length - 1} more`;
  return {
    path: sites[0] ? pathOf(sites[0]) : [],
    rule: stringAt(rules, 0, "rule") ?? "",
    why: `the server skips ${which} until the object's other violations are fixed`,
  };
}

export async function validateResource(
  object: KubeObject,
  root: SchemaNode,
  options: ValidateOptions,
): Promise<Validation> {
  const { old, ratcheting = true } = options;
  const { resources, keyedLists, ruled } = structureOf(object, old, root);
  const values = validateValue(object, root, [], ratcheting ? old : undefined);
  const duplicates = keyedLists.flatMap(duplicatesIn);
  // With or without ratcheting, one duplicate anywhere in the old object excuses all in the new.
  const excused =
    duplicates.length > 0 &&
    old !== undefined &&
    structureOf(old, undefined, root).keyedLists.some((list) => duplicatesIn(list).length > 0);
  const violations = [...resources.flatMap(metadataViolations), ...values.violations, ...(excused ? [] : duplicates)];
  if (ruled.length === 0) return { violations, unevaluated: values.unevaluated };
  if (violations.some(({ keyword }) => BLOCKING.has(keyword))) {
    return { violations, unevaluated: [...values.unevaluated, skipped(ruled)] };
  }
  const { checkRules } = await (cel ??= import("./cel/rules.js"));
  const rules = checkRules(ruled, ratcheting);
  return {
    violations: [...violations, ...rules.violations],
    unevaluated: [...values.unevaluated, ...rules.unevaluated],
  };
}
