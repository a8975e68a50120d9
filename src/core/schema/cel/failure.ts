/** The server's evaluation ends in an error too, and it refuses the object. */
export class EvaluationError extends Error {}

/** The operands do not suit the function. The server's type checker rules that out, except for dynamic values. */
export class NoOverload extends EvaluationError {
  constructor(operation: string) {
    super(`no such overload: ${operation}`);
  }
}

/** What the server would make of the rule is not known. */
export class Unevaluable extends Error {}

export function fail(message: string): never {
  throw new EvaluationError(message);
}

/** Takes an error as a value, since CEL's logical operators may yet ignore it. */
export function attempt<T>(work: () => T): T | EvaluationError {
  try {
    return work();
  } catch (error) {
    if (error instanceof EvaluationError) return error;
    throw error;
  }
}
