import { attempt, EvaluationError, kindOf, NoOverload, sound, type Value } from "./values.js";

export function truthOf(value: Value): boolean {
  if (typeof value !== "boolean") throw new NoOverload(`${kindOf(sound(value))} as a condition`);
  return value;
}

/** `||` and `exists` if `decisive` is true, `&&` and `all` if false. A decisive operand outweighs errors in others. */
export function decide<T>(decisive: boolean, operands: readonly T[], evaluate: (operand: T) => Value): boolean {
  let error: EvaluationError | undefined;
  for (const operand of operands) {
    const truth = attempt(() => truthOf(evaluate(operand)));
    if (truth === decisive) return decisive;
    // A missing overload is the error to keep, since it may leave the whole verdict uncertain.
    if (truth instanceof EvaluationError && (!error || truth instanceof NoOverload)) error = truth;
  }
  if (error) throw error;
  return !decisive;
}
