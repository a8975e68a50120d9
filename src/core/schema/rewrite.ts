import type { JsonObject } from "../primitives/json.js";

// Most objects come through pruning and defaulting unchanged, so a copy is made only at the first change.

/** A field for which `rewrite` returns undefined is left out. */
export function rewriteFields(object: JsonObject, rewrite: (value: unknown, key: string) => unknown): JsonObject {
  let copy: JsonObject | undefined;
  for (const key of Object.keys(object)) {
    const before = object[key];
    if (before === undefined) continue;
    const after = rewrite(before, key);
    if (after === before) continue;
    copy ??= { ...object };
    if (after === undefined) delete copy[key];
    else copy[key] = after;
  }
  return copy ?? object;
}

export function rewriteItems(list: unknown[], rewrite: (item: unknown, index: number) => unknown): unknown[] {
  let copy: unknown[] | undefined;
  for (const [index, before] of list.entries()) {
    const after = rewrite(before, index);
    if (after !== before) (copy ??= [...list])[index] = after;
  }
  return copy ?? list;
}
