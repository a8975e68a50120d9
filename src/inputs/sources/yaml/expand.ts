import { type FieldPath, isJsonObject, isList, type JsonObject } from "../../../core/primitives/json.js";
import { inMebibytes, LIMITS } from "../limits.js";
import { isMergeKey } from "./schema.js";

/** What the parser makes of a key that is itself a map, which is how YAML reads `{{ name }}`. */
const MAP_AS_KEY = "[object Object]";

/** What aliases may still add. The files of one source share one, so that many small bombs fail like a large one. */
export interface AliasBudget {
  values: number;
  characters: number;
}

export function newAliasBudget(): AliasBudget {
  return { values: LIMITS.aliasedValues, characters: LIMITS.aliasedCharacters };
}

/** A copy of a parsed document in which nothing is shared, merge keys are merged and every value is JSON. */
export function expand(
  root: unknown,
  textLength: number,
  budget: AliasBudget,
  refuse: (message: string, path: FieldPath) => Error,
): unknown {
  const seen = new Set<object>();
  const path: (string | number)[] = [];
  let ownCharacters = textLength;

  function chargeText(text: string): void {
    ownCharacters -= text.length;
    if (ownCharacters >= 0) return;
    budget.characters += ownCharacters;
    ownCharacters = 0;
    if (budget.characters < 0) {
      throw refuse(`aliases expand to more than the limit of ${inMebibytes(LIMITS.aliasedCharacters)}`, path);
    }
  }

  function copyChild(segment: string | number, value: unknown, repeated: boolean): unknown {
    if (repeated && --budget.values < 0) {
      throw refuse(`aliases expand to more than the limit of ${LIMITS.aliasedValues} values`, path);
    }
    path.push(segment);
    const result = copy(value);
    path.pop();
    return result;
  }

  function copyMap(map: JsonObject, repeated: boolean): JsonObject {
    const entries: [string, unknown][] = [];
    for (const key of Object.keys(map)) {
      if (key === MAP_AS_KEY)
        throw refuse("a key cannot be a map; it looks like an unrendered template", [...path, key]);
      const child = copyChild(key, map[key], repeated);
      if (isMergeKey(key)) {
        for (const entry of mergedEntries(child)) entries.push(entry);
      } else {
        chargeText(key);
        entries.push([key, child]);
      }
    }
    return Object.fromEntries(entries);
  }

  function mergedEntries(value: unknown): [string, unknown][] {
    const sources = isList(value) ? value.toReversed() : [value];
    if (!sources.every(isJsonObject)) throw refuse("the value of << must be a map or a list of maps", path);
    return sources.flatMap((source) => Object.entries(source));
  }

  function copy(value: unknown): unknown {
    if (Number.isNaN(value)) throw refuse("JSON has no infinite number and no NaN; put the value in quotes", path);
    if (typeof value === "string") {
      if (isMergeKey(value)) return "<<";
      chargeText(value);
    }
    if (!isList(value) && !isJsonObject(value)) return value;
    if (path.length >= LIMITS.nesting) {
      throw refuse(`aliases nest deeper than the limit of ${LIMITS.nesting} levels, or contain themselves`, path);
    }
    const repeated = seen.has(value);
    seen.add(value);
    return isList(value) ? value.map((item, index) => copyChild(index, item, repeated)) : copyMap(value, repeated);
  }

  return copy(root);
}
