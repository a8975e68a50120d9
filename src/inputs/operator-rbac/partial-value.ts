import { isJsonObject, isList, type JsonObject, jsonEqual, valueAt } from "../../core/primitives/json.js";
import { oneLine, type Uncertainty } from "./uncertainty.js";

// Templates are read with what the image holds. What it does not hold is a hole: a private-use character that stands
// for a whole value or a part of a string, and that tells who fills it.

/** Filled by what the operator finds in the cluster, or by the clock or by chance. */
export const STATE = "\ue000";
/** Filled by the custom resource or the environment, or by something that is not modelled. */
export const SETTING = "\ue001";
export type Hole = typeof STATE | typeof SETTING;
/** A condition's outcome. */
export type Truth = boolean | Hole;

export const HOLES = /[\ue000\ue001]/g;

export interface Piece {
  text: string;
  uncertainty?: Uncertainty;
}

/** A template's output, with the branches that may not be taken left in and marked. */
export class Rendering {
  readonly pieces: readonly Piece[];

  constructor(pieces: readonly Piece[]) {
    this.pieces = pieces;
  }
}

export function holeFor(uncertainty: Uncertainty): Hole {
  return uncertainty.kind === "setting" ? SETTING : STATE;
}

export function isMap(value: unknown): value is JsonObject {
  return isJsonObject(value) && !(value instanceof Rendering);
}

/** A rendering as the text that the default settings give; anything else as it is. */
export function plain(value: unknown): unknown {
  if (!(value instanceof Rendering)) return value;
  return value.pieces
    .map(({ text, uncertainty }) => (!uncertainty ? text : uncertainty.avoided ? "" : holeFor(uncertainty)))
    .join("");
}

/** The hole in any of the values, at any depth. A setting outranks state, since it may avoid the need altogether. */
export function holeIn(...values: readonly unknown[]): Hole | undefined {
  const [pending, seen] = [[...values], new Set<unknown>()];
  let found: Hole | undefined;
  while (pending.length > 0) {
    const value = plain(pending.pop());
    if (seen.has(value)) continue;
    seen.add(value);
    if (typeof value === "object" && value !== null) for (const child of Object.values(value)) pending.push(child);
    else if (typeof value === "string" && value.includes(SETTING)) return SETTING;
    else if (typeof value === "string" && value.includes(STATE)) found = STATE;
  }
  return found;
}

/** The hole, if nothing at all is known of the value. */
export function wholeHole(value: unknown): Hole | undefined {
  return typeof value === "string" && /^[\ue000\ue001]+$/.test(value) ? holeIn(value) : undefined;
}

export function knownText(value: unknown): string | undefined {
  const text = plain(value);
  return typeof text === "string" && text !== "" && !holeIn(text) ? text : undefined;
}

export function textOf(value: unknown): string {
  const shown = plain(value);
  if (typeof shown === "boolean") return shown ? "True" : "False";
  if (typeof shown === "string" || typeof shown === "number" || typeof shown === "bigint") return String(shown);
  return shown === null ? "" : (holeIn(shown) ?? SETTING);
}

/** Python and Go templates agree on what is empty. */
export function truthOf(subject: unknown): Truth {
  const value = plain(subject);
  if (isList(value) || isMap(value)) return Object.keys(value).length > 0;
  return wholeHole(value) ?? Boolean(value);
}

export function negated(truth: Truth): Truth {
  return typeof truth === "boolean" ? !truth : truth;
}

export function allOf(truths: readonly Truth[]): Truth {
  return truths.includes(false) ? false : (holeIn(...truths) ?? true);
}

export function anyOf(truths: readonly Truth[]): Truth {
  return negated(allOf(truths.map(negated)));
}

export function equals(left: unknown, right: unknown): Truth {
  const empty = left === "" ? right : right === "" ? left : undefined;
  if (typeof empty === "string") return negated(truthOf(empty));
  // Whether "1" is a number, or "no" a boolean, depends on the version of Ansible and on how the value was set.
  const types = [left, right]
    .map((value) => typeof plain(value))
    .sort()
    .join();
  if (types === "boolean,string" || types === "number,string") return holeIn(left, right) ?? SETTING;
  return holeIn(left, right) ?? jsonEqual(plain(left), plain(right));
}

export function member(owner: unknown, key: unknown): unknown {
  if (owner instanceof Rendering) return SETTING;
  const hole = holeIn(key) ?? (typeof owner === "string" ? (holeIn(owner) ?? SETTING) : undefined);
  if (hole) return hole;
  if (isList(owner)) return typeof key === "number" ? owner.at(key) : undefined;
  return valueAt(owner, textOf(key));
}

/** `over` wins. */
export function merged(under: unknown, over: unknown): unknown {
  if (!isMap(under) || !isMap(over)) return over;
  const entries = Object.entries(over).map(([key, value]) => [key, merged(valueAt(under, key), value)] as const);
  return { ...under, ...Object.fromEntries(entries) };
}

/** Undefined if the condition holds. `text` completes a sentence. */
export function uncertaintyOf(truth: Truth, text: string): Uncertainty | undefined {
  if (truth === true) return undefined;
  return {
    kind: truth === STATE ? "state" : "setting",
    text: oneLine(text),
    ...(truth === false && { avoided: true }),
  };
}
