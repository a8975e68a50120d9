import { PawlError } from "../../core/primitives/index.js";

/**
 * - `absent`: the registry says that it has no such thing.
 * - `corrupt`: it sent something that no runtime would accept.
 * - `denied`: it wants credentials, or other ones.
 * - `unreachable`: no answer, or a passing fault; the only kind that is tried again.
 * - `unsupported`: pawl cannot or will not read it, though a runtime may.
 */
export type PullFailure = "absent" | "corrupt" | "denied" | "unreachable" | "unsupported";

export class PullError extends PawlError {
  override readonly name = "PullError";
  readonly failure: PullFailure;
  /** How long the registry asked to be left alone. */
  readonly pauseMs: number | undefined;

  constructor(failure: PullFailure, message: string, pauseMs?: number) {
    super(message);
    this.failure = failure;
    this.pauseMs = pauseMs;
  }
}

export function overLimit(what: string, bytes: number): PullError {
  return new PullError("unsupported", `${what} is larger than the limit of ${bytes / 1024 / 1024} MiB`);
}
