import { masked } from "../model/credentials/in-fields.js";
import { formatPath } from "../model/field-path.js";
import { stringifyJson } from "../model/json-text.js";
import type { FieldPath } from "../model/json.js";
import type { KubeObject } from "../model/object.js";
import { hidden, withoutCredentialsOf } from "../model/secrets.js";
import { shortened } from "../model/wording.js";
import type { Violation } from "../schema/custom-resource-schema.js";

const LONGEST_VALUE = 160;

/** A value as a finding shows it, given its path in `root`. */
export function valueText(value: unknown, path: FieldPath = [], root?: unknown): string {
  return shortened(stringifyJson(masked(value ?? null, path, root, { hide: hidden })), LONGEST_VALUE);
}

/** `spec.size must be less than 5; it is 7`. Without the object, it says nothing of any value. */
export function violationText(violation: Violation, object: KubeObject | undefined): string {
  const { path, value, message, fixedMessage = message, keyword } = violation;
  const isShown = object && value !== undefined && keyword !== "required" && path.length > 0;
  const words = object && fixedMessage !== message ? withoutCredentialsOf(object, message) : fixedMessage;
  // A rule's message is its author's own sentence.
  const complaint = keyword === "cel" ? `breaks a rule (${words})` : words;
  return `${formatPath(path) || "the object"} ${complaint}${isShown ? `; it is ${valueText(value, path, object)}` : ""}`;
}
