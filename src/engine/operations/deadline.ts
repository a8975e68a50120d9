import { TimeoutError } from "../../core/primitives/errors.js";
import { linkSignals } from "../../io/http/abort.js";
import { DEFAULT_TIMEOUT_MS, type OperationOptions } from "./operation.js";

/** Runs `work` under a signal that the caller's aborts, or a `TimeoutError`. */
export async function withDeadline<T>(
  { timeoutMs = DEFAULT_TIMEOUT_MS, signal }: Pick<OperationOptions, "timeoutMs" | "signal">,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = timeoutMs > 0 ? setTimeout(() => deadline.abort(new TimeoutError(timeoutMs)), timeoutMs) : undefined;
  const either = linkSignals(signal, deadline.signal);
  try {
    return await work(either.signal);
  } finally {
    clearTimeout(timer);
    either.unlink();
  }
}
