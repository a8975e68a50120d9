import type { KubeObject } from "../k8s/object.js";
import { formatPath, withoutValueAt, withValueAt } from "../primitives/index.js";
import { type FieldPath, isJsonObject, isList, jsonEqual, listAt, valueAt } from "../primitives/json.js";

/** A field path in which `null` stands for every item of a list. */
export type PathPattern = readonly (string | number | null)[];

/** One line of a `--convert` file. */
export type Edit =
  | { op: "set"; path: PathPattern; value: unknown; keepExisting?: boolean }
  | { op: "move"; path: PathPattern; to: PathPattern }
  | { op: "remove"; path: PathPattern };

/** The edits for each CRD, by its name. */
export type Mapping = ReadonlyMap<string, Edit[]>;

const SEGMENT = /(?:^|\.)([^.[\]\s"*/$][^.[\]\s"*]*|\$[\w$-]+)|\[(\d+)\]|\[(\*)\]|\[("(?:[^"\\]|\\.)*")\]/y;

/** `spec.ports[*].name`, `metadata.labels["a.b/c"]`. Undefined if it is no such path. */
export function parsePathPattern(written: string): PathPattern | undefined {
  const text = written.replace(/^\./, "");
  const path: PathPattern[number][] = [];
  for (SEGMENT.lastIndex = 0; SEGMENT.lastIndex < text.length; ) {
    const match = SEGMENT.exec(text);
    if (!match) return undefined;
    const [, key, index, , quoted] = match;
    path.push(key ?? quoted?.slice(1, -1).replace(/\\(.)/g, "$1") ?? (index === undefined ? null : Number(index)));
  }
  return typeof path[0] === "string" ? path : undefined;
}

/** An edit that would overwrite a value, and so lose it. */
export class MappingConflict extends Error {
  readonly path: FieldPath;

  constructor(path: FieldPath, problem: string) {
    super(`${formatPath(path)} ${problem}`);
    this.path = path;
  }
}

/** Every path that the pattern stands for in `root`, with the indexes that its wildcards took. */
function expand(root: unknown, pattern: PathPattern): { path: FieldPath; indexes: number[] }[] {
  return pattern.reduce<{ path: FieldPath; indexes: number[] }[]>(
    (matches, segment) =>
      matches.flatMap(({ path, indexes }) =>
        segment === null
          ? listAt(root, ...path).map((_, index) => ({ path: [...path, index], indexes: [...indexes, index] }))
          : [{ path: [...path, segment], indexes }],
      ),
    [{ path: [], indexes: [] }],
  );
}

function put(object: KubeObject, path: FieldPath, value: unknown): KubeObject {
  for (const [depth, segment] of path.entries()) {
    const parent = valueAt(object, ...path.slice(0, depth));
    if (typeof segment === "number") {
      if (!isList(parent) || segment >= parent.length) throw new MappingConflict(path.slice(0, depth + 1), "is absent");
    } else if (parent !== undefined && parent !== null && !isJsonObject(parent)) {
      throw new MappingConflict(path.slice(0, depth), "holds a value that is not a map; move or remove it first");
    }
  }
  return withValueAt(object, path, value);
}

function move(object: KubeObject, from: FieldPath, to: FieldPath): KubeObject {
  const value = valueAt(object, ...from);
  if (value === undefined) return object;
  const rest = withoutValueAt(object, from);
  const occupant = valueAt(rest, ...to);
  if (occupant !== undefined && !jsonEqual(occupant, value) && !jsonEqual(occupant, {})) {
    throw new MappingConflict(to, `already holds another value, so ${formatPath(from)} cannot move there`);
  }
  return put(rest, to, value);
}

function applyEdit(object: KubeObject, edit: Edit): KubeObject {
  // From the end, so that removing a list's item does not shift those still to come.
  return expand(object, edit.path).reduceRight((current, { path, indexes }) => {
    if (edit.op === "remove") return withoutValueAt(current, path);
    if (edit.op === "move") {
      const unused = [...indexes];
      return move(
        current,
        path,
        edit.to.map((segment) => segment ?? unused.shift() ?? 0),
      );
    }
    return edit.keepExisting && valueAt(current, ...path) !== undefined ? current : put(current, path, edit.value);
  }, object);
}

/** Applies the edits in order. A `move` or `remove` of an absent field does nothing. */
export function mapObject(object: KubeObject, edits: readonly Edit[]): KubeObject {
  return edits.reduce(applyEdit, object);
}
