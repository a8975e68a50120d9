import { InputError } from "../../../core/primitives/index.js";
import { type FieldPath, isJsonObject, isList, type JsonObject, valueAt } from "../../../core/primitives/json.js";
import { errorAt, type Located } from "../../../inputs/sources/manifests.js";

// A template is parsed YAML whose strings hold placeholders. Values go into the parsed tree, never into its text.

/** `${root.path}`, with `$${…}` for the literal text. A shell's `${NAME}` has no dot after its name, and passes. */
const PLACEHOLDER = /\$(\$?)\{\s*([A-Za-z]\w*\.[^{}]*)\}/g;
const REFERENCE = /^[A-Za-z]\w*(?:\.[\w-]+)+$/;
const FILTERS = ["url", "verbatim"] as const;
/** Characters that mean nothing to YAML, a shell or SQL. A leading hyphen would make a flag. */
const INERT = /^(?!-)[\w.-]*$/;
const CALLERS_ROOTS = /^(?:parameters|context|instance\.id|binding\.(?:id|parameters|resource))(?:\.|$)/;

interface Placeholder {
  /** The first that has a value counts. */
  references: string[];
  filter: string | undefined;
}

/** Where a string stands, which decides what may go into it. */
export type Setting = "manifest" | "chart values" | "answer";

export interface Template extends Located {
  setting: Setting;
}

/** What a template may refer to. */
export interface Vocabulary {
  has(reference: string): boolean;
  isSecret(reference: string): boolean;
}

/** A caller's value cannot be used where the service puts it. */
export class UnfitValueError extends InputError {}

function placeholderOf(expression: string): Placeholder {
  const [references = "", ...filters] = expression.split("|");
  return {
    references: references.split("??").map((part) => part.trim()),
    filter: filters.join("|").trim() || undefined,
  };
}

function mapStrings(value: unknown, path: FieldPath, change: (text: string, path: FieldPath) => unknown): unknown {
  if (typeof value === "string") return change(value, path);
  if (isList(value))
    return value.map((item, index) => mapStrings(item, [...path, index], change)).filter((item) => item !== undefined);
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, mapStrings(item, [...path, key], change)] as const);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}

function isCommand(path: FieldPath): boolean {
  return typeof path.at(-1) === "number" && (path.at(-2) === "command" || path.at(-2) === "args");
}

function isVariable(path: FieldPath): boolean {
  return path.at(-1) === "value" && path.at(-3) === "env";
}

function needsText(template: Template, path: FieldPath): boolean {
  if (template.setting !== "manifest") return false;
  const parent = String(path.at(-2));
  const isData = path.length === 2 && (parent === "data" || parent === "stringData");
  return isData || parent === "labels" || parent === "annotations" || isVariable(path) || isCommand(path);
}

function faultOf(template: Template, path: FieldPath, reference: string, vocabulary: Vocabulary): string | undefined {
  if (!REFERENCE.test(reference) || !vocabulary.has(reference))
    return `there is no \${${reference}} here; write $\${…} for the literal text`;
  if (template.setting !== "manifest") return undefined;
  const isInSecret = valueAt(template.value, "kind") === "Secret" && path[0] === "stringData";
  if (vocabulary.isSecret(reference) && !isInSecret)
    return `\${${reference}} is secret, so it may stand only in a Secret's stringData`;
  return CALLERS_ROOTS.test(reference) && isCommand(path)
    ? `\${${reference}} comes from the caller, so it may not stand in a command; pass it in env`
    : undefined;
}

/** Refuses, with file and line, what could never be filled in or must not be. */
export function checkTemplate(template: Template, vocabulary: Vocabulary): void {
  mapStrings(template.value, [], (text, path) => {
    for (const [, escape, expression = ""] of text.matchAll(PLACEHOLDER)) {
      if (escape) continue;
      const { references, filter } = placeholderOf(expression);
      if (filter !== undefined && !FILTERS.some((known) => known === filter))
        throw errorAt(template, path, `there is no filter "${filter}"; the filters are ${FILTERS.join(" and ")}`);
      const fault = references.map((reference) => faultOf(template, path, reference, vocabulary)).find(Boolean);
      if (fault) throw errorAt(template, path, fault);
    }
    return text;
  });
}

function isInert(value: unknown): boolean {
  if (typeof value === "string") return INERT.test(value);
  if (isList(value)) return value.every(isInert);
  return !isJsonObject(value) || Object.entries(value).every(([key, item]) => isInert(key) && isInert(item));
}

function textOf(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** `isSpliced`: some other program will read the value as a part of a larger text. */
function resolve({ references, filter }: Placeholder, scope: JsonObject, isSpliced: boolean): unknown {
  for (const reference of references) {
    const value = valueAt(scope, ...reference.split("."));
    if (value === undefined || value === null) continue;
    if (filter === "url")
      return encodeURIComponent(Buffer.from(textOf(value)).toString()).replace(
        /[!'()*]/g,
        (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
      );
    if (isSpliced && !filter && CALLERS_ROOTS.test(reference) && !isInert(value))
      throw new UnfitValueError(`${reference} may hold only letters, digits, dots, underscores and inner hyphens`);
    return value;
  }
  return undefined;
}

function fillString(template: Template, text: string, path: FieldPath, scope: JsonObject): unknown {
  const [first] = text.matchAll(PLACEHOLDER);
  if (!first) return text;
  // The kubelet would replace a caller's $(NAME) with that variable's value, which may be a password.
  const asText = (value: unknown): string =>
    template.setting === "manifest" && isVariable(path) ? textOf(value).split("$").join("$$") : textOf(value);
  if (first[0] === text && !first[1]) {
    const value = resolve(placeholderOf(first[2] ?? ""), scope, template.setting === "chart values");
    return value !== undefined && needsText(template, path) ? asText(value) : value;
  }
  return text.replace(PLACEHOLDER, (whole, escape: string, expression: string) => {
    if (escape) return whole.slice(1);
    const placeholder = placeholderOf(expression);
    const value = resolve(placeholder, scope, true);
    if (value === undefined) throw new UnfitValueError(`${placeholder.references.join(" or ")} is needed`);
    return asText(value);
  });
}

/** A placeholder that is a whole string keeps its value's type, and takes its key or item away if it has no value. */
export function fill(template: Template, scope: JsonObject): unknown {
  return mapStrings(template.value, [], (text, path) => fillString(template, text, path, scope));
}
