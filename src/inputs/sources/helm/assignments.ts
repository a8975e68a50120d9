import { InputError, parseJson } from "../../../core/primitives/index.js";
import { type FieldPath, isJsonObject, isList, type JsonObject, valueAt } from "../../../core/primitives/json.js";
import { mergeValues } from "../../../core/release/values/chart-values.js";

/** One `KEY=VALUE` of `--set` or `--set-string`. */
export interface Assignment {
  path: FieldPath;
  value: unknown;
}

/** Helm's own limits. */
const MOST = { index: 65_536, depth: 30 };
const INT64_LIMIT = 2n ** 63n;

/** It quotes nothing, since what follows a comma may be the rest of a password. */
export function badAssignment(): InputError {
  return new InputError("--set and --set-string take KEY=VALUE pairs; write a comma inside a value as \\,");
}

function typed(text: string): unknown {
  const word = text.toLowerCase();
  if (word === "true" || word === "false") return word === "true";
  if (word === "null") return null;
  if (!/^(?:0|[1-9]\d*|[+-]\d+)$/.test(text)) return text;
  const integer = BigInt(text);
  if (integer < -INT64_LIMIT || integer >= INT64_LIMIT) return text;
  return Number.isSafeInteger(Number(integer)) ? Number(integer) : integer;
}

class Scanner {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  get isDone(): boolean {
    return this.#at >= this.#text.length;
  }

  skip(character: string): boolean {
    if (this.#text[this.#at] !== character) return false;
    this.#at++;
    return true;
  }

  /** A JSON value ends at the first comma before which it is whole. */
  json(): unknown {
    for (let end = this.#at; end <= this.#text.length; end++) {
      if (end < this.#text.length && this.#text[end] !== ",") continue;
      try {
        const value = parseJson(this.#text.slice(this.#at, end).trim() || "null");
        this.#at = end + 1;
        return value;
      } catch {}
    }
    throw new InputError("--set-json takes KEY=JSON pairs or one JSON object, and this value is not valid JSON");
  }

  /** The text up to the first of `stops` that no backslash escapes, and that character. */
  until(stops: string): [text: string, stop: string | undefined] {
    let text = "";
    while (!this.isDone) {
      const character = this.#text.charAt(this.#at++);
      if (stops.includes(character)) return [text, character];
      text += character === "\\" ? this.#text.charAt(this.#at++) : character;
    }
    return [text, undefined];
  }
}

function pathIn(scanner: Scanner): FieldPath {
  const path: (string | number)[] = [];
  for (let dots = 0; dots <= MOST.depth; dots++) {
    let [key, stop] = scanner.until("=[,.");
    path.push(key);
    while (stop === "[") {
      const [index, closer] = scanner.until("]");
      if (!closer || !/^\+?\d+$/.test(index) || Number(index) > MOST.index) throw badAssignment();
      path.push(Number(index));
      [key, stop] = scanner.until("[.=");
      if (key !== "") throw badAssignment();
    }
    if (stop === "=") return path;
    if (stop !== ".") break;
  }
  throw badAssignment();
}

function valueIn(scanner: Scanner, convert: (text: string) => unknown): unknown {
  if (!scanner.skip("{")) return convert(scanner.until(",")[0]);
  for (const items: unknown[] = []; ; ) {
    const [item, stop] = scanner.until(",}");
    if (!stop) throw badAssignment();
    items.push(convert(item));
    if (stop === ",") continue;
    scanner.skip(",");
    return items;
  }
}

/** Reads one flag as Helm does: `a.b=1,list[0].name=x,tags={a,b}`. */
export function assignmentsIn(flag: string, as: "typed" | "text"): Assignment[] {
  const assignments: Assignment[] = [];
  for (const scanner = new Scanner(flag); !scanner.isDone; ) {
    assignments.push({ path: pathIn(scanner), value: valueIn(scanner, as === "typed" ? typed : String) });
  }
  return assignments.filter(({ path }) => !path.includes(""));
}

/** One `--set-json`: an object to merge, or `a.b={"c":1},d=[2]`. */
export function withJsonFlag(values: JsonObject, flag: string): JsonObject {
  const scanner = new Scanner(flag.trim());
  if (flag.trim().startsWith("{")) return mergeValues(values, scanner.json() as JsonObject);
  let result: unknown = values;
  while (!scanner.isDone) result = withAssignment(result, { path: pathIn(scanner), value: scanner.json() });
  return result as JsonObject;
}

/** A list that is too short for an index is filled with nulls. */
export function withAssignment(root: unknown, { path: [segment, ...path], value }: Assignment): unknown {
  if (segment === undefined) return value;
  const inner = withAssignment(valueAt(root, segment), { path, value });
  if (typeof segment === "string") return { ...(isJsonObject(root) ? root : {}), [segment]: inner };
  const list = isList(root) ? root : [];
  const length = Math.max(list.length, segment + 1);
  return Array.from({ length }, (_, index) => (index === segment ? inner : (list[index] ?? null)));
}

/** The `--set` that gives a path this integer. */
export function integerFlag(path: FieldPath, integer: unknown): string {
  const segments = path.map((segment) =>
    typeof segment === "number" ? `[${segment}]` : `.${segment.replace(/[\\.,=[]/g, "\\$&")}`,
  );
  return `${segments.join("").slice(1)}=${String(integer)}`;
}
