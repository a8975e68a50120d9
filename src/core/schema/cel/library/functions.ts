import { NoOverload } from "../failure.js";
import { meter } from "../meter.js";
import { Boxed, kindOf, type Value } from "../values.js";
import { CONVERSIONS } from "./conversions.js";
import { LISTS } from "./lists.js";
import { NAMED_FORMATS } from "./named-formats.js";
import { NETWORK } from "./network.js";
import { OPERATORS } from "./operators.js";
import { OPTIONALS } from "./optionals.js";
import { QUANTITIES } from "./quantity.js";
import { SEMVER } from "./semver.js";
import { STRINGS } from "./strings.js";
import { TIME } from "./time.js";
import { URLS } from "./urls.js";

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
