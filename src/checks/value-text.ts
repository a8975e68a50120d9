import { formatPath } from "../model/field-path.js";
import { stringifyJson } from "../model/json-text.js";
import { type FieldPath, isJsonObject, isList } from "../model/json.js";
import { HIDDEN } from "../model/secrets.js";
import { shortened } from "../model/wording.js";
import type { Violation } from "../schema/custom-resource-schema.js";

const LONGEST_VALUE = 160;
/** Custom resources do hold credentials in plain fields. `passwordSecret` and the like only name one. */
const CREDENTIAL = /(password|passwd|passphrase|token|(secret|private|access|api|license)[_-]?key|client[_-]?secret)$/i;

function masked(value: unknown, key: unknown): unknown {
  if (isList(value)) return value.map((item) => masked(item, key));
  if (isJsonObject(value)) {
    // An environment variable's name says what its value is.
    const keyFor = (name: string): unknown => (name === "value" ? value.name : name);
    return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, masked(field, keyFor(name))]));
  }
  return typeof value === "string" && typeof key === "string" && CREDENTIAL.test(key) ? HIDDEN : value;
}

/** A field's value as a finding shows it. */
export function valueText(value: unknown, path: FieldPath = []): string {
  const key = path.findLast((segment) => typeof segment === "string");
  return shortened(stringifyJson(masked(value ?? null, key)), LONGEST_VALUE);
}

/** `spec.size must be less than 5; it is 7` */
export function violationText({ path, value, message, keyword }: Violation): string {
  const shown =
    value === undefined || keyword === "required" || path.length === 0 ? "" : `; it is ${valueText(value, path)}`;
  // A rule's message is its author's own sentence.
  const complaint = keyword === "cel" ? `breaks a rule (${message})` : message;
  return `${formatPath(path) || "the object"} ${complaint}${shown}`;
}
