import { type Advice, spelled } from "./advice.js";

/** Where an object or a field stands in the user's input. Lines start at 1. */
export interface Origin {
  file: string;
  line: number;
}

/** A failure that its message explains in full, so a frontend prints no stack trace. */
export class PawlError extends Error {
  /** The command line's exit status. */
  readonly exitStatus: number = 1;
}

/** What a caller can tell an `InputError` by. */
export type InputErrorCode =
  "unsupported-install-mode" | "render-failed" | "build-failed" | "no-namespace" | "source-missing" | "unknown-version";

/** Bad usage or bad input. */
export class InputError extends PawlError {
  override readonly name = "InputError";
  override readonly exitStatus = 2;
  readonly origin: Origin | undefined;
  readonly code: InputErrorCode | undefined;
  /** The message, for a frontend that does not spell options as flags. */
  readonly parts: Advice;

  constructor(message: string | Advice, origin?: Origin, options?: ErrorOptions & { code?: InputErrorCode }) {
    const parts = [origin ? `${formatOrigin(origin)}: ` : [], message].flat();
    super(spelled(parts), options);
    this.parts = parts;
    this.origin = origin;
    this.code = options?.code;
  }
}

/** The cluster cannot be reached, or it refuses the credentials. */
export class ClusterAccessError extends PawlError {
  override readonly name = "ClusterAccessError";
  override readonly exitStatus = 3;
}

/** The user asked that the work stop. */
export class InterruptedError extends PawlError {
  override readonly name = "InterruptedError";
  override readonly exitStatus = 130;

  constructor() {
    super("interrupted");
  }
}

export class TimeoutError extends PawlError {
  override readonly name = "TimeoutError";

  constructor(milliseconds: number) {
    super(`timed out after ${milliseconds % 60_000 === 0 ? `${milliseconds / 60_000}m` : `${milliseconds / 1000}s`}`);
  }
}

export function formatOrigin(origin: Origin): string {
  return `${origin.file}:${origin.line}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}
