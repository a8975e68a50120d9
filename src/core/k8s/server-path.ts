import { type FieldPath, isJsonObject, isList, valueAt } from "../primitives/json.js";

// Server-side apply names fields its own way: `.spec.containers[name="web"].ports[containerPort=80,protocol="TCP"]`.
// It does not quote a map key, which may itself hold dots, so a path can be read only against its object.

const BRACKETS = /^\[((?:"(?:[^"\\]|\\.)*"|[^\]"])*)\]/;
const KEY_FIELD = /([^=,]*)=("(?:[^"\\]|\\.)*"|[^,]*)/g;
const KEY_DEFAULTS: Record<string, string> = { protocol: "TCP" };

function literal(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** The indexes that the inside of a bracket picks: `2`, `="a"` (a set's item) or `name="web"`. */
export function itemsPicked(list: readonly unknown[], selector: string): number[] {
  if (/^\d+$/.test(selector)) return Number(selector) < list.length ? [Number(selector)] : [];
  const fields = [...selector.matchAll(KEY_FIELD)].map(([, key = "", text = ""]) => ({ key, value: literal(text) }));
  const matches = (item: unknown): boolean =>
    fields.every(({ key, value }) => (key === "" ? item : (valueAt(item, key) ?? KEY_DEFAULTS[key] ?? "")) === value);
  return list.flatMap((item, index) => (matches(item) ? [index] : []));
}

function nextSteps(value: unknown, text: string): { segment: string | number; rest: string }[] {
  if (isList(value)) {
    const [whole, selector] = BRACKETS.exec(text) ?? [];
    if (whole === undefined || selector === undefined) return [];
    return itemsPicked(value, selector).map((segment) => ({ segment, rest: text.slice(whole.length) }));
  }
  return Object.keys(isJsonObject(value) ? value : {})
    .filter((key) => text.startsWith(`.${key}`))
    .map((key) => ({ segment: key, rest: text.slice(key.length + 1) }));
}

/** Undefined if the object has no such field. */
export function resolveServerPath(root: unknown, text: string): FieldPath | undefined {
  if (text === "") return [];
  for (const { segment, rest } of nextSteps(root, text)) {
    const tail = resolveServerPath(valueAt(root, segment), rest);
    if (tail) return [segment, ...tail];
  }
  return undefined;
}

/** A validation error's `spec.ports[0].name` or `data[a.b]`, cut off where the object ends. */
export function resolveValidationPath(root: unknown, text: string): FieldPath {
  const segments = [...text.matchAll(/\[([^\]]*)\]|[^.[]+/g)].map(([whole, inner]) => inner ?? whole);
  const path: (string | number)[] = [];
  for (const segment of segments) {
    const step = isList(valueAt(root, ...path)) ? Number(segment) : segment;
    if (valueAt(root, ...path, step) === undefined) break;
    path.push(step);
  }
  return path;
}
