import type { Expr } from "./syntax.js";
import type { Value } from "./values.js";

/** The values of the variables, each in the slot that it was given when the expression was compiled. */
export type Frame = Value[];

export type Evaluate = (frame: Frame) => Value;

/** The variables that a part of an expression can see. */
export interface Scope {
  /** The slot of the first variable that `compile` adds. Others follow it. */
  readonly nextSlot: number;
  compile(expr: Expr | undefined, ...newVariables: string[]): Evaluate;
}
