import { contentOf } from "../access.js";
import { fail } from "../failure.js";
import { isBoxed, Mapping, numberIn, optional, type Value } from "../values.js";
import { type Overload, overload } from "./overload.js";

function isZero(value: Value): boolean {
  if (value instanceof Mapping) return value.size === 0;
  if (Array.isArray(value) || value instanceof Uint8Array) return value.length === 0;
  return isBoxed(value, "duration") ? value.content === 0n : !(numberIn(value) ?? value);
}

export const OPTIONALS: Overload[] = [
  overload("optional.of", ["any"], optional),
  overload("optional.none", [], () => optional(undefined)),
  overload("optional.ofNonZeroValue", ["any"], (value) => optional(isZero(value) ? undefined : value)),
  overload(".hasValue", ["optional"], (content) => content !== undefined),
  overload(".value", ["optional"], (content) =>
    content === undefined ? fail("optional.none() dereference") : content,
  ),
  overload(".first", ["list"], (list) => optional(list[0])),
  overload(".last", ["list"], (list) => optional(list.at(-1))),
  ...["optional.unwrap", ".unwrapOpt"].map((name) =>
    overload(name, ["list"], (list) => list.map(contentOf).filter((content) => content !== undefined)),
  ),
];
