import { isList, type JsonObject } from "../../../core/primitives/json.js";
import {
  anyOf,
  equals,
  holeIn,
  isMap,
  merged,
  negated,
  plain,
  Rendering,
  SETTING,
  STATE,
  type Truth,
  textOf,
  truthOf,
  wholeHole,
} from "../partial-value.js";

type Filter = (subject: unknown, args: readonly unknown[], named: JsonObject) => unknown;

/** Ansible's `bool`. */
export function booleanOf(value: unknown): Truth {
  return holeIn(value) ?? (value === undefined ? SETTING : /^(?:true|yes|on|1)$/i.test(textOf(value)));
}

/** Ansible turns some texts into the empty values that they spell, and which ones depends on its version. */
export function truthInAnsible(value: unknown): Truth {
  const text = plain(value);
  return typeof text === "string" && /^\s*(?:false|no|off|none|0|\[\]|\{\})\s*$/i.test(text) ? SETTING : truthOf(value);
}

export function contains(container: unknown, item: unknown): Truth {
  if (isList(container)) return anyOf(container.map((candidate) => equals(candidate, item)));
  if (isMap(container)) return contains(Object.keys(container), item);
  return holeIn(container, item) ?? (typeof container === "string" ? container.includes(textOf(item)) : SETTING);
}

function unknownFrom(...values: readonly unknown[]): unknown {
  return holeIn(...values) ?? SETTING;
}

const fallback: Filter = (subject, [other = "", ifEmpty], named) => {
  if (subject === undefined) return other;
  return (ifEmpty ?? named.boolean) === true && truthOf(subject) === false ? other : subject;
};

const length: Filter = (subject) => {
  if (isList(subject) || isMap(subject)) return Object.keys(subject).length;
  return holeIn(subject) ?? (typeof subject === "string" ? subject.length : SETTING);
};

const combine: Filter = (subject, others, { recursive }) => {
  const maps = [subject, ...others].flat();
  // What is laid over a template is labels and the like, not another kind.
  if (subject instanceof Rendering) return subject;
  if (!maps.every(isMap)) return unknownFrom(maps.filter((map) => !isMap(map)));
  return maps.reduce<unknown>(
    (all, map) => (recursive === true || !isMap(all) ? merged(all, map) : { ...all, ...map }),
    {},
  );
};

/** A manifest stays as it is, to be read by lines. */
const parsed: Filter = (subject) =>
  typeof subject === "string" && !wholeHole(subject) ? new Rendering([{ text: subject }]) : subject;

const onText =
  (change: (text: string, ...args: string[]) => unknown): Filter =>
  (subject, args) =>
    change(textOf(subject), ...args.map(textOf));
const onKnownText =
  (change: (text: string, ...args: string[]) => unknown): Filter =>
  (subject, args) =>
    holeIn(subject, args) ?? onText(change)(subject, args, {});
const onList =
  (change: (list: unknown[], ...args: unknown[]) => unknown): Filter =>
  (subject, args) =>
    isList(subject) ? change(subject, ...args) : unknownFrom(subject);
const onMap =
  (change: (map: JsonObject, ...args: unknown[]) => unknown): Filter =>
  (subject, args) =>
    isMap(subject) ? change(subject, ...args) : unknownFrom(subject);

const MAX_RESULT_LENGTH = 1_000_000;

/** Filters, and the methods of strings and maps. */
const FILTERS = new Map<string, Filter>(
  Object.entries({
    default: fallback,
    d: fallback,
    bool: booleanOf,
    length,
    count: length,
    combine,
    from_yaml: parsed,
    from_yaml_all: parsed,
    from_json: parsed,
    mandatory: (subject) => subject,
    list: (subject) =>
      isMap(subject)
        ? Object.keys(subject)
        : isList(subject) || subject instanceof Rendering
          ? subject
          : unknownFrom(subject),
    string: textOf,
    lower: onText((text) => text.toLowerCase()),
    upper: onText((text) => text.toUpperCase()),
    trim: (subject) => (subject instanceof Rendering ? subject : textOf(subject).trim()),
    int: onKnownText((text) => (text === "True" ? 1 : Math.trunc(Number(text)) || 0)),
    replace: onKnownText((text, from = "", to = "") =>
      text.length * to.length > MAX_RESULT_LENGTH ? SETTING : text.replaceAll(from, () => to),
    ),
    split: onKnownText((text, separator?: string) =>
      separator ? text.split(separator) : text.split(/\s+/).filter(Boolean),
    ),
    startswith: onKnownText((text, start = "") => text.startsWith(start)),
    endswith: onKnownText((text, end = "") => text.endsWith(end)),
    basename: onKnownText((text) => text.slice(text.lastIndexOf("/") + 1)),
    ternary: (subject, [yes, no]) => wholeHole(truthInAnsible(subject)) ?? (truthOf(subject) ? yes : no),
    random: () => STATE,
    first: onList((list) => list[0]),
    last: onList((list) => list.at(-1)),
    flatten: onList((list) => list.flat()),
    join: onList((list, glue = "") =>
      list.length * textOf(glue).length > MAX_RESULT_LENGTH ? SETTING : list.map(textOf).join(textOf(glue)),
    ),
    dict2items: onMap((map) => Object.entries(map).map(([key, value]) => ({ key, value }))),
    keys: onMap(Object.keys),
    values: onMap(Object.values),
    items: onMap(Object.entries),
    get: onMap((map, key, other = null) => holeIn(key) ?? (Object.hasOwn(map, textOf(key)) ? map[textOf(key)] : other)),
  } satisfies Record<string, Filter>),
);

const TESTS = new Map<string, (subject: unknown, other: unknown) => Truth>(
  Object.entries({
    defined: (subject: unknown) => subject !== undefined,
    undefined: (subject: unknown) => subject === undefined,
    none: (subject: unknown) => subject === null,
    string: (subject: unknown) => typeof plain(subject) === "string",
    mapping: isMap,
    true: (subject: unknown) => subject === true,
    false: (subject: unknown) => subject === false,
    truthy: truthOf,
    falsy: (subject: unknown) => negated(truthOf(subject)),
    eq: equals,
    equalto: equals,
    sameas: equals,
    ne: (subject: unknown, other: unknown) => negated(equals(subject, other)),
    in: (subject: unknown, other: unknown) => contains(other, subject),
  }),
);

/** A filter that is not modelled gives a hole. */
export function applyFilter(name: string, subject: unknown, args: readonly unknown[], named: JsonObject): unknown {
  const filter = FILTERS.get(name);
  // A variable that the image leaves undefined, and uses all the same, comes from the custom resource.
  const given = subject === undefined && filter !== fallback ? SETTING : subject;
  return filter ? filter(given, args, named) : unknownFrom(given, args);
}

export function applyTest(name: string, subject: unknown, [other]: readonly unknown[]): Truth {
  return wholeHole(subject) ?? TESTS.get(name)?.(subject, other) ?? holeIn(subject) ?? SETTING;
}
