import type { ChildProcess } from "node:child_process";
import { Socket } from "node:net";

/** Ample for what an ended program has left in its pipes. */
const LAST_OUTPUT_MS = 100;

/**
 * The `close` event, without the wait for a browser or an agent that a login has started, and that holds its pipes open.
 * Those are still read, since a write to a closed one would end it.
 */
export function onEnd(child: ChildProcess, callback: (status: number | null, signal: string | null) => void): void {
  let hasOutput = false;
  child.stdout?.once("data", () => (hasOutput = true)).once("end", () => (hasOutput = true));
  child.once("exit", (status, signal) => {
    const finish = (): void => {
      clearInterval(timer);
      child.off("close", finish);
      for (const pipe of [child.stdout, child.stderr]) if (pipe instanceof Socket) pipe.unref();
      callback(status, signal);
    };
    // A launcher may leave the answer to its child, so silence is waited out.
    let isDue = false;
    const timer = setInterval(() => {
      if (isDue) finish();
      // One more turn, in which a busy process reads the rest.
      isDue = hasOutput || status !== 0;
    }, LAST_OUTPUT_MS).unref();
    child.once("close", finish);
  });
}
