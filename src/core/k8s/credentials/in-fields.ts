import { type FieldPath, isJsonObject, isList, stringAt, valueAt } from "../../primitives/json.js";
import { type Hide, withoutCredentials } from "./in-text.js";
import { isCredential, mayNameCredential } from "./names.js";

/** What its surroundings say about a value. */
interface Context {
  /** The field, variable or flag whose value it is. */
  name: string;
  /** It lies in a Secret's data, be that Secret a template inside another object, or in a map of passwords. */
  isSecret?: boolean;
  isInSchema?: boolean;
}

/** Fields that hold the value of what their parent names, as in `password: {value: x}`. */
const HOLDERS = new Set(["value", "default", "example", "plaintext", "inline"]);
/** Beside one of these, `secretKey` names a key of a Secret. */
const SECRET_REFERENCES = ["secretName", "secretRef", "existingSecret", "remoteRef"];
const BARE_FLAG = /^--?[\w.-]+$/;

function contextOf(outer: Context, parent: unknown, key: string | number): Context {
  if (typeof key === "number") {
    const [previous = "", item = ""] = [stringAt(parent, key - 1), stringAt(parent, key)];
    return BARE_FLAG.test(previous) && !item.startsWith("-") ? { ...outer, name: previous } : outer;
  }
  const isInSchema = outer.isInSchema || key === "openAPIV3Schema";
  const isSecret =
    outer.isSecret ||
    ((key === "data" || key === "stringData") && stringAt(parent, "kind") === "Secret") ||
    (!isInSchema && /passwords$/i.test(outer.name) && !/name|ref|from|key|secret/i.test(key));
  if (key === "secretKey" && SECRET_REFERENCES.some((field) => valueAt(parent, field))) return { name: "", isSecret };
  if (!HOLDERS.has(key)) return { name: key, isSecret, isInSchema };
  const names = [stringAt(parent, "name"), stringAt(parent, "key"), outer.name];
  return { name: names.find((name) => name && mayNameCredential(name)) ?? key, isSecret, isInSchema };
}

export interface Masking {
  hide: Hide;
  /** Goes over each text first. */
  scrub?: (text: string) => string;
}

function maskedIn(context: Context, value: unknown, masking: Masking): unknown {
  if (isList(value)) return value.map((item, index) => maskedIn(contextOf(context, value, index), item, masking));
  if (isJsonObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([key, field]) => [key, maskedIn(contextOf(context, value, key), field, masking)]),
    );
  }
  if (typeof value !== "string" && typeof value !== "number" && typeof value !== "bigint") return value;
  const { hide, scrub } = masking;
  if (context.isSecret || isCredential(context.name, String(value))) return hide(String(value));
  if (typeof value !== "string") return value;
  const text = scrub?.(value) ?? value;
  // A schema's prose speaks of passwords, and holds none.
  return context.isInSchema && context.name === "description" ? text : withoutCredentials(text, hide);
}

/** A copy of `value` with its credentials hidden. It stands at `path` in `root`, where a sibling may say what it is. */
export function masked(value: unknown, path: FieldPath, root: unknown, masking: Masking): unknown {
  let [context, parent]: [Context, unknown] = [{ name: "" }, root];
  for (const key of path) [context, parent] = [contextOf(context, parent, key), valueAt(parent, key)];
  return maskedIn(context, value, masking);
}

/** The values that `masked` would hide in an object. */
export function credentialsIn(object: unknown): string[] {
  const found: string[] = [];
  const hide: Hide = (credential) => {
    found.push(credential);
    return "";
  };
  masked(object, [], object, { hide });
  return found;
}
