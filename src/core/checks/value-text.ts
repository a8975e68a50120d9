import { masked } from "../k8s/credentials/in-fields.js";
import type { KubeObject } from "../k8s/object.js";
import { hidden, withoutCredentialsOf } from "../k8s/secrets.js";
import { formatPath, shortened, stringifyJson } from "../primitives/index.js";
import type { FieldPath } from "../primitives/json.js";
import type { Violation } from "../schema/custom-resource-schema.js";

const MAX_VALUE_LENGTH = 160;

/** A value as a finding shows it, given its path in `root`. */
export function valueText(value: unknown, path: FieldPath = [], root?: unknown): string {
  return shortened(stringifyJson(masked(value ?? null, path, root, { hide: hidden })), MAX_VALUE_LENGTH);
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
