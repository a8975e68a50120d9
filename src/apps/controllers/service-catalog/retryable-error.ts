import { PawlError } from "../../../core/primitives/index.js";

/** Something that stands in the way for now. It goes into the Ready condition, and the resource is requeued with backoff. */
export class RetryableError extends PawlError {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** A broker, an instance and its bindings are often applied together, and then each waits for the one before. */
export function isWaiting(error: unknown): boolean {
  return (
    error instanceof RetryableError &&
    (error.reason.startsWith("ReferencesNonexistent") || error.reason === "ErrorInstanceNotReady")
  );
}
