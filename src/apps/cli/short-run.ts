import { setFlagsFromString } from "node:v8";

/**
 * For a command that works for seconds, in which V8's optimiser costs more than it wins back. This makes it cheaper and
 * less eager. Call it late: once a flag has changed, Node cannot use the compiled form of its own modules.
 */
export function tuneForShortRun(): void {
  setFlagsFromString("--no-turbo-inlining");
  // A collection of young objects is too short to be worth sharing among threads.
  setFlagsFromString("--no-parallel-scavenge");
  // Later versions have no such flag, and would say so.
  if (process.versions.v8.startsWith("11.")) setFlagsFromString("--interrupt-budget=500000");
}
