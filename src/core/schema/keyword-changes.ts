import { masked } from "../k8s/credentials/in-fields.js";
import { hidden } from "../k8s/secrets.js";
import { listed, shortened, stringifyJson } from "../primitives/index.js";
import {
  isJsonObject,
  isList,
  type JsonObject,
  jsonEqual,
  listAt,
  objectsAt,
  stringAt,
  stringsAt,
} from "../primitives/json.js";
import { formatTest } from "./formats.js";

export type ChangeKind =
  | `${"field" | "required" | "rule" | "nullable" | "preserve-unknown-fields" | "embedded-resource"}-${"added" | "removed"}`
  | `${"enum" | "limit"}-${"narrowed" | "widened"}`
  | `${"type" | "pattern" | "format" | "default" | "list-type" | "map-type" | "combination"}-changed`;

export interface KeywordChange {
  change: ChangeKind;
  /** Whether an object that was valid may now be refused or lose a field. True where that cannot be ruled out. */
  tightens: boolean;
  /** Reads after the path. */
  description: string;
}

/** `name` is that of the field which the schemas govern. */
type Comparer = (before: JsonObject, after: JsonObject, name: string) => KeywordChange[];

function shown(value: unknown): string {
  return shortened(stringifyJson(value), 120);
}

function transition(keyword: string, was: unknown, is: unknown): string {
  if (was == null) return `gains ${keyword} ${shown(is)}`;
  return is == null ? `loses ${keyword} ${shown(was)}` : `changes ${keyword} from ${shown(was)} to ${shown(is)}`;
}

/** A keyword whose values are compared whole, as `read` gives them. */
function whole<T>(
  change: ChangeKind,
  keyword: string,
  read: (schema: JsonObject) => T,
  tightens: (was: T, is: T) => boolean,
): Comparer {
  return (before, after) => {
    const [was, is] = [read(before), read(after)];
    return jsonEqual(was, is)
      ? []
      : [{ change, tightens: tightens(was, is), description: transition(keyword, was, is) }];
  };
}

function typeOf(schema: JsonObject): string | undefined {
  return schema["x-kubernetes-int-or-string"] === true ? "int-or-string" : stringAt(schema, "type") || undefined;
}

function narrowsType(was: string | undefined, is: string | undefined): boolean {
  if (is === "int-or-string") return was !== "integer" && was !== "string";
  return is !== undefined && !(was === "integer" && is === "number");
}

function listTypeOf(schema: JsonObject): string {
  const type = stringAt(schema, "x-kubernetes-list-type") ?? "atomic";
  return type === "map" ? `map by ${stringsAt(schema, "x-kubernetes-list-map-keys").sort().join(", ")}` : type;
}

/** Items that differ in some keys also differ in more keys, and as wholes. */
function narrowsListType(was: string, is: string): boolean {
  if (is === "atomic" || !was.startsWith("map")) return is !== "atomic";
  const keysOf = (type: string): string[] => type.slice("map by ".length).split(", ");
  return is !== "set" && !keysOf(was).every((key) => keysOf(is).includes(key));
}

const compareEnums: Comparer = (before, after) => {
  const [was, is] = [listAt(before, "enum"), listAt(after, "enum")];
  const change = (tightens: boolean, verb: string, members: unknown[]): KeywordChange[] => {
    const description = `${verb} ${listed(members.map(shown), 8)}`;
    return members.length > 0 ? [{ change: tightens ? "enum-narrowed" : "enum-widened", tightens, description }] : [];
  };
  if (was.length === 0) return change(true, "now allows only", is);
  if (is.length === 0) return change(false, "is no longer limited to", was);
  const without = (a: unknown[], b: unknown[]): unknown[] => a.filter((x) => !b.some((y) => jsonEqual(x, y)));
  return [...change(true, "no longer allows", without(was, is)), ...change(false, "now also allows", without(is, was))];
};

/** `direction` is 1 where a higher value is tighter. `open` is the value that limits nothing. */
function limit(keyword: string, direction: 1 | -1, open: number, exclusiveKeyword = ""): Comparer {
  const isExclusive = (schema: JsonObject): boolean => schema[keyword] != null && schema[exclusiveKeyword] === true;
  return (before, after) => {
    const [was, is] = [Number(before[keyword] ?? open), Number(after[keyword] ?? open)];
    const shift = was === is ? Number(isExclusive(after)) - Number(isExclusive(before)) : (is - was) * direction;
    if (shift === 0) return [];
    const description =
      was === is
        ? transition(exclusiveKeyword, isExclusive(before), isExclusive(after))
        : transition(keyword, before[keyword], after[keyword]);
    return [{ change: shift > 0 ? "limit-narrowed" : "limit-widened", tightens: shift > 0, description }];
  };
}

const compareMultiples: Comparer = ({ multipleOf: was }, { multipleOf: is }) => {
  if (was === is) return [];
  const tightens = is != null && Number(was) % Number(is) !== 0;
  return [
    { change: tightens ? "limit-narrowed" : "limit-widened", tightens, description: transition("multipleOf", was, is) },
  ];
};

/** A password's default is a password. */
function compareDefaults(before: JsonObject, after: JsonObject, name: string): KeywordChange[] {
  const [was, is] = [before.default ?? undefined, after.default ?? undefined];
  if (jsonEqual(was, is)) return [];
  const [older, newer] = [was, is].map((value) => masked(value, [name], undefined, { hide: hidden }));
  return [{ change: "default-changed", tightens: false, description: transition("default", older, newer) }];
}

function flag(keyword: string, added: KeywordChange, removed: KeywordChange): Comparer {
  return (before, after) => {
    const is = after[keyword] === true;
    return (before[keyword] === true) === is ? [] : [is ? added : removed];
  };
}

/** A rule's message and the layout of its text change no verdict. */
function rulesOf(schema: JsonObject): Map<string, string> {
  return new Map(
    objectsAt(schema, "x-kubernetes-validations").map((rule) => {
      const text = (stringAt(rule, "rule") ?? "").trim();
      const bare = text.replace(/("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|\s+/g, "$1");
      return [`${rule.optionalOldSelf === true} ${bare}`, shortened(text.replace(/\s+/g, " "), 200)];
    }),
  );
}

const compareRules: Comparer = (before, after) => {
  const [was, is] = [rulesOf(before), rulesOf(after)];
  const only = (a: Map<string, string>, b: Map<string, string>): string[] =>
    [...a].filter(([key]) => !b.has(key)).map(([, text]) => text);
  return [
    ...only(is, was).map(
      (text): KeywordChange => ({ change: "rule-added", tightens: true, description: `gains the rule ${text}` }),
    ),
    ...only(was, is).map(
      (text): KeywordChange => ({ change: "rule-removed", tightens: false, description: `loses the rule ${text}` }),
    ),
  ];
};

const PROSE = new Set(["description", "title", "example", "externalDocs"]);

function withoutProse(schema: unknown, keysAreNames = false): unknown {
  if (isList(schema)) return schema.map((member) => withoutProse(member));
  if (!isJsonObject(schema)) return schema;
  const entries = Object.entries(schema).filter(([key]) => keysAreNames || !PROSE.has(key));
  return Object.fromEntries(
    entries.map(([key, value]) => [key, withoutProse(value, !keysAreNames && key === "properties")]),
  );
}

function combination(keyword: "allOf" | "anyOf" | "oneOf" | "not"): Comparer {
  const read = (schema: JsonObject): unknown[] => {
    const members = [withoutProse(schema[keyword] ?? [])].flat();
    // Generators spell out what int-or-string means anyway.
    const isImplied = keyword === "anyOf" && jsonEqual(members, [{ type: "integer" }, { type: "string" }]);
    return isImplied && typeOf(schema) === "int-or-string" ? [] : members;
  };
  const within = (a: unknown[], b: unknown[]): boolean => a.every((x) => b.some((y) => jsonEqual(x, y)));
  return (before, after) => {
    const [was, is] = [read(before), read(after)];
    if (was.length === is.length && within(was, is) && within(is, was)) return [];
    const loosens = keyword === "allOf" ? within(is, was) : keyword === "anyOf" && was.length > 0 && within(was, is);
    const verb = was.length === 0 ? "gains" : is.length === 0 ? "loses" : "changes its";
    return [{ change: "combination-changed", tightens: is.length > 0 && !loosens, description: `${verb} ${keyword}` }];
  };
}

const COMPARERS: Comparer[] = [
  whole("type-changed", "type", typeOf, narrowsType),
  whole(
    "pattern-changed",
    "pattern",
    ({ pattern }) => pattern || undefined,
    (_, is) => is !== undefined,
  ),
  whole(
    "format-changed",
    "format",
    (schema) => stringAt(schema, "format") || undefined,
    (was, is) => is !== "password" && formatTest(is) !== undefined && formatTest(is) !== formatTest(was),
  ),
  compareDefaults,
  whole("list-type-changed", "list type", listTypeOf, narrowsListType),
  whole(
    "map-type-changed",
    "map type",
    (schema) => schema["x-kubernetes-map-type"] ?? "granular",
    () => false,
  ),
  compareEnums,
  limit("minimum", 1, -Infinity, "exclusiveMinimum"),
  limit("maximum", -1, Infinity, "exclusiveMaximum"),
  ...["Length", "Items", "Properties"].flatMap((what) => [
    limit(`min${what}`, 1, 0),
    limit(`max${what}`, -1, Infinity),
  ]),
  compareMultiples,
  flag(
    "nullable",
    { change: "nullable-added", tightens: false, description: "may now be null" },
    { change: "nullable-removed", tightens: true, description: "may no longer be null" },
  ),
  flag(
    "x-kubernetes-preserve-unknown-fields",
    { change: "preserve-unknown-fields-added", tightens: false, description: "now keeps unknown fields" },
    { change: "preserve-unknown-fields-removed", tightens: true, description: "no longer keeps unknown fields" },
  ),
  flag(
    "x-kubernetes-embedded-resource",
    { change: "embedded-resource-added", tightens: true, description: "must now be a resource, with a kind" },
    { change: "embedded-resource-removed", tightens: true, description: "no longer keeps a resource's own fields" },
  ),
  compareRules,
  ...(["allOf", "anyOf", "oneOf", "not"] as const).map(combination),
];

const COMPARED_ELSEWHERE = new Set([...PROSE, "properties", "items", "additionalProperties", "required"]);

/** The changes at one level, leaving out fields and items. */
export function keywordChanges(before: JsonObject, after: JsonObject, name: string): KeywordChange[] {
  const isSame = (keyword: string): boolean =>
    COMPARED_ELSEWHERE.has(keyword) || jsonEqual(before[keyword], after[keyword]);
  if (Object.keys(before).every(isSame) && Object.keys(after).every(isSame)) return [];
  return COMPARERS.flatMap((compare) => compare(before, after, name));
}
