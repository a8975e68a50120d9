import { formatTest } from "../../formats.js";
import {
  completedPrefix,
  isDns1035Label,
  isDnsLabel,
  isDnsSubdomain,
  isLabelValue,
  isQualifiedName,
} from "../../names.js";
import { contentOf } from "../access.js";
import { Boxed, fail, isBoxed, kindOf, Mapping, meter, NoOverload, numberIn, optional, type Value } from "../values.js";
import { CONVERSIONS } from "./conversions.js";
import { LISTS } from "./lists.js";
import { NETWORK } from "./network.js";
import { OPERATORS } from "./operators.js";
import { type Overload, overload } from "./overload.js";
import { QUANTITIES } from "./quantity.js";
import { SEMVER } from "./semver.js";
import { STRINGS } from "./strings.js";
import { TIME } from "./time.js";
import { URLS } from "./urls.js";

const FORMATS = new Map<string, ((text: string) => boolean) | undefined>([
  ["dns1123Label", isDnsLabel],
  ["dns1123Subdomain", isDnsSubdomain],
  ["dns1035Label", isDns1035Label],
  ["dns1123LabelPrefix", (text) => isDnsLabel(completedPrefix(text))],
  ["dns1123SubdomainPrefix", (text) => isDnsSubdomain(completedPrefix(text))],
  ["dns1035LabelPrefix", (text) => isDns1035Label(completedPrefix(text))],
  ["qualifiedName", isQualifiedName],
  ["labelValue", isLabelValue],
  ...["uri", "uuid", "byte", "date", "datetime"].map((name) => [name, formatTest(name)] as const),
]);

const NAMED_FORMATS: Overload[] = [
  ...[...FORMATS.keys()].map((name) => overload(`format.${name}`, [], () => new Boxed("format", name))),
  overload("format.named", ["string"], (name) => optional(FORMATS.has(name) ? new Boxed("format", name) : undefined)),
  overload(".validate", ["format", "string"], (name, text) =>
    optional(FORMATS.get(name)?.(text) ? undefined : [`must be a valid ${name}`]),
  ),
];

function isZero(value: Value): boolean {
  if (value instanceof Mapping) return value.size === 0;
  if (Array.isArray(value) || value instanceof Uint8Array) return value.length === 0;
  return isBoxed(value, "duration") ? value.content === 0n : !(numberIn(value) ?? value);
}

const OPTIONALS: Overload[] = [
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

const OVERLOADS = [
  OPERATORS,
  CONVERSIONS,
  TIME,
  STRINGS,
  LISTS,
  OPTIONALS,
  URLS,
  NETWORK,
  QUANTITIES,
  SEMVER,
  NAMED_FORMATS,
].flat();

/** Measuring a list, or taking an end of it, is the only thing that does not walk it. */
const CONSTANT_TIME = new Set(["size", ".size", ".first", ".last", "dyn", "type", "optional.of"]);

/** Undefined if no function has this name and number of operands. The overload is chosen by the operands' kinds. */
export function functionNamed(name: string, arity: number): ((operands: Value[]) => Value) | undefined {
  const candidates = OVERLOADS.filter((each) => each.name === name && each.parameters.length === arity);
  if (candidates.length === 0) return undefined;
  const walksLists = !CONSTANT_TIME.has(name);
  return (operands) => {
    meter.charge(1);
    for (const operand of operands) {
      if (typeof operand === "string" || operand instanceof Uint8Array) meter.chargeText(operand.length);
      else if (walksLists && Array.isArray(operand)) meter.charge(operand.length / 10);
    }
    const kinds = operands.map(kindOf);
    const chosen = candidates.find(({ parameters }) => parameters.every((p, i) => p === "any" || p === kinds[i]));
    if (!chosen) throw new NoOverload(`${name.replace(/^[.@]|_/g, "")}(${kinds.join(", ")})`);
    return chosen.apply(
      ...operands.map((value, i) => (value instanceof Boxed && chosen.parameters[i] !== "any" ? value.content : value)),
    );
  };
}
