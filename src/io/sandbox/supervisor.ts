import { spawn } from "node:child_process";
import { once } from "node:events";
import { InputError, messageOf, PawlError } from "../../core/primitives/index.js";
import { tailOf } from "./programs.js";
import { SandboxBusyError } from "./state-directory.js";

/** What a supervisor tells the process that started it. */
type Message =
  | { type: "log"; line: string }
  | { type: "ready" | "busy" }
  | { type: "failed"; message: string; isInputError: boolean };

function tell(message: Message): void {
  if (process.connected) process.send?.(message, () => {});
}

/** The body of the detached process: runs a sandbox until a signal comes or the sandbox fails. */
export async function supervise(options: { directory: string; audit: boolean }): Promise<void> {
  const dismissal = new AbortController();
  const dismiss = (): void => dismissal.abort(new PawlError("the sandbox was stopped while it started"));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, dismiss);
  // An `up` that is interrupted leaves nothing behind.
  process.on("disconnect", dismiss);
  if (process.connected === false) dismiss();
  // Nobody reads it once `up` has returned.
  process.stderr.on("error", () => {});

  try {
    const { startSandbox } = await import("./sandbox.js");
    const log = (line: string): void => tell({ type: "log", line });
    const sandbox = await startSandbox({ ...options, supervised: true, signal: dismissal.signal, log });
    process.off("disconnect", dismiss);
    // The folder that `up` was run in may be deleted or unmounted.
    process.chdir("/");
    tell({ type: "ready" });
    const end = AbortSignal.any([dismissal.signal, sandbox.lifetime]);
    if (!end.aborted) await once(end, "abort");
    await sandbox.stop();
  } catch (error) {
    if (error instanceof SandboxBusyError) tell({ type: "busy" });
    else tell({ type: "failed", message: messageOf(error), isInputError: error instanceof InputError });
  } finally {
    process.off("disconnect", dismiss);
  }
}

/**
 * Runs this program again, detached, with arguments that lead it to `supervise`. `busy` means that another process
 * took the directory first.
 */
export function detachSupervisor(args: readonly string[], log: (line: string) => void): Promise<"ready" | "busy"> {
  // It holds none of our streams, or `$(pawl sandbox up)` would wait for it.
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1, 2), ...args], {
    detached: true,
    stdio: ["ignore", "ignore", "pipe", "ipc"],
  });
  let output = "";
  let verdict: Message | undefined;
  child.stderr?.on("data", (chunk: Buffer) => (output += chunk.toString()));

  return new Promise((resolve, reject) => {
    child.on("error", reject);
    child.on("message", (message: Message) => {
      if (message.type === "log") return log(message.line);
      verdict = message;
      if (message.type !== "ready") return;
      child.stderr?.destroy();
      if (child.connected) child.disconnect();
      child.unref();
      resolve("ready");
    });
    child.on("close", (status, signal) => {
      if (verdict?.type === "busy") resolve("busy");
      else if (verdict?.type === "failed") reject(new (verdict.isInputError ? InputError : PawlError)(verdict.message));
      else reject(new PawlError(`the sandbox's supervisor ended (${signal ?? status})\n${tailOf(output)}`.trimEnd()));
    });
  });
}
