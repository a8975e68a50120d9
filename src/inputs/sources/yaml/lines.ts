import { type EventType, type LoadOptions, load, type State } from "js-yaml";
import { type FieldPath, isList, valueAt } from "../../../core/primitives/json.js";
import { LIMITS } from "../limits.js";
import { KUBECTL_SCHEMA } from "./schema.js";

/** Every object has these once, so a second is the start of another object. */
export const IDENTIFYING_KEYS: ReadonlySet<string> = new Set(["apiVersion", "kind", "metadata"]);

/** An identifying key's second place in one map. */
export interface Repeat {
  key: string;
  line: number;
}

type Entry = Repeat & { value: unknown };

function firstRepeat(entries: readonly Entry[]): Repeat | undefined {
  const identifying = entries.filter(({ key }) => IDENTIFYING_KEYS.has(key));
  const firstOf = ({ key }: Entry): Entry | undefined => identifying.find((other) => other.key === key);
  const repeats = identifying.filter((entry) => firstOf(entry) !== entry);
  // The same apiVersion again, and nothing else, starts no object and changes none.
  return repeats.every((entry) => entry.key === "apiVersion" && entry.value === firstOf(entry)?.value)
    ? undefined
    : repeats[0];
}

/** `json` lets the last of two equal keys win, as in kubectl. */
export const LOAD_OPTIONS: LoadOptions & { maxDepth: number } = {
  schema: KUBECTL_SCHEMA,
  json: true,
  maxDepth: LIMITS.nesting,
};

interface Node {
  line: number;
  value?: unknown;
  isKey?: boolean;
  children: Node[];
}

type Lines = Map<string | number, number>;

interface LineIndex {
  root: unknown;
  linesIn: Map<unknown, Lines>;
}

function linesOfItems(items: readonly unknown[], children: readonly Node[]): Lines {
  const lines: Lines = new Map();
  let next = 0;
  for (const [index, item] of items.entries()) {
    const child = children[next];
    // An empty item has no node.
    if (child === undefined || (item === null && child.value !== null)) continue;
    lines.set(index, child.line);
    next += child.isKey ? 2 : 1;
  }
  return lines;
}

function keysAmong(children: readonly Node[]): Entry[] {
  return children.flatMap(({ isKey, value, line }, index) =>
    isKey ? [{ key: String(value), line, value: children[index + 1]?.value }] : [],
  );
}

function linesOfKeys(children: readonly Node[]): Lines {
  return new Map(keysAmong(children).map(({ key, line }) => [key, line]));
}

function indexLines(text: string, onMap?: (map: object, keys: Entry[]) => void): LineIndex {
  const linesIn = new Map<unknown, Lines>();
  const open: Node[] = [];
  const colon = /[ \t]*:/y;
  const listener = (event: EventType, state: State): void => {
    if (event === "open") {
      open.push({ line: state.line, children: [] });
      return;
    }
    const { line, children } = open.pop() ?? { line: 0, children: [] };
    const value: unknown = state.result;
    // A collection is reported again by each alias of it, and by the parser's first guess that it is a key.
    if (typeof value === "object" && value !== null && !linesIn.has(value)) {
      linesIn.set(value, isList(value) ? linesOfItems(value, children) : linesOfKeys(children));
      onMap?.(value, keysAmong(children));
    }
    colon.lastIndex = state.position;
    open.at(-1)?.children.push({ line, value, isKey: colon.test(state.input), children: [] });
  };
  try {
    return { root: load(text, { ...LOAD_OPTIONS, listener }), linesIn };
  } catch {
    // Some JSON is not YAML. Its fields get the document's line.
    return { root: undefined, linesIn };
  }
}

/**
 * Finds fields in the text of one document, as lines counted from 0; undefined if not even the path's first key is there.
 * The text is parsed again on the first call, since most runs never ask.
 */
export function lineFinder(text: string): (path: FieldPath) => number | undefined {
  let index: LineIndex | undefined;
  return (path) => {
    index ??= indexLines(text);
    let value = index.root;
    let line: number | undefined;
    for (const segment of path) {
      const found = index.linesIn.get(value)?.get(isList(value) ? segment : String(segment));
      if (found === undefined) break;
      line = found;
      value = valueAt(value, segment);
    }
    return line;
  };
}

/** Finds the identifying key that the map at a path repeats, with its line counted from 0. */
export function repeatFinder(text: string): (path: FieldPath) => Repeat | undefined {
  const repeats = new Map<unknown, Repeat | undefined>();
  const { root } = indexLines(text, (map, keys) => repeats.set(map, firstRepeat(keys)));
  return (path) => repeats.get(valueAt(root, ...path));
}
