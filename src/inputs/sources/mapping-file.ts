import * as v from "valibot";
import { decodeText } from "../../core/primitives/index.js";
import { valueAt } from "../../core/primitives/json.js";
import { type Edit, type Mapping, type PathPattern, parsePathPattern } from "../../core/release/mapping.js";
import { checkFormat, listOf, parseConfig, requiredText, strictMap, validated } from "./config-file.js";
import { readInputFile } from "./input/files.js";

const FORMAT = 1;
const NO_PATH = "needs a field's path, such as spec.image or spec.ports[*].name";

function isIdentity([root, field, key]: PathPattern): boolean {
  if (root !== "metadata") return root === "apiVersion" || root === "kind";
  return key === undefined || (field !== "labels" && field !== "annotations");
}

function wildcardsIn(pattern: PathPattern): number {
  return pattern.filter((segment) => segment === null).length;
}

const PATH = v.pipe(
  v.nullish(v.string(), ""),
  v.transform((text): PathPattern => parsePathPattern(text) ?? []),
  v.check((path) => path.length > 0, NO_PATH),
  v.check(
    (path) => !isIdentity(path),
    "names what cannot be mapped; of the metadata, only a label or an annotation can",
  ),
  v.check(
    (path) => path[0] !== "metadata" || path.length === 3,
    ({ input }) => `needs brackets around a key that has dots: metadata.${input[1]}["${input.slice(2).join(".")}"]`,
  ),
);

const STEPS = {
  set: v.pipe(
    strictMap({ set: PATH, value: v.optional(v.unknown()), keepExisting: v.optional(v.boolean(), false) }),
    v.check(({ value }) => value !== undefined && value !== null, "needs a value to set"),
    v.transform(({ set, value, keepExisting }): Edit => ({ op: "set", path: set, value, keepExisting })),
  ),
  move: v.pipe(
    strictMap({ move: PATH, to: PATH }),
    v.check(({ move, to }) => wildcardsIn(move) === wildcardsIn(to), "needs the same number of [*] in move and to"),
    v.transform(({ move, to }): Edit => ({ op: "move", path: move, to })),
  ),
  remove: v.pipe(
    strictMap({ remove: PATH }),
    v.transform(({ remove }): Edit => ({ op: "remove", path: remove })),
  ),
};

const STEP = v.lazy((step): v.GenericSchema<unknown, Edit> => {
  const [one, other] = Object.entries(STEPS).filter(([op]) => valueAt(step, op) !== undefined);
  return one && !other ? one[1] : v.custom<Edit>(() => false, "must have exactly one of set, move and remove");
});

const MAPPING = strictMap({
  format: v.number(),
  conversions: listOf(strictMap({ crd: requiredText, steps: listOf(STEP) }), "crd"),
});

/** Reads a `--convert` file. */
export async function readMapping(file: string): Promise<Mapping> {
  return parseMapping(decodeText((await readInputFile(file)).bytes, file), file);
}

/** `file` is what messages call the text. */
export function parseMapping(text: string, file: string): Mapping {
  const at = parseConfig(text, file, "a mapping");
  checkFormat(at, "a mapping", FORMAT);
  return new Map(validated(at, MAPPING).conversions.map(({ crd, steps }) => [crd, steps]));
}
