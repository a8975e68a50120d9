import { InterruptedError } from "../../core/primitives/errors.js";

let interruption: AbortController | undefined;

/** Aborts at Ctrl-C or a request to terminate, so that work can stop cleanly. A second one ends the process at once. */
export function interruptionSignal(): AbortSignal {
  if (interruption) return interruption.signal;
  const controller = (interruption = new AbortController());
  const interrupt = (): void => {
    const reason = new InterruptedError();
    if (controller.signal.aborted) process.exit(reason.exitStatus);
    controller.abort(reason);
  };
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(name, interrupt);
  return controller.signal;
}
