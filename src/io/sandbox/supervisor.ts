import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Environment } from "../../core/primitives/index.js";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import { tailOf } from "./programs.js";
import type { Sandbox } from "./sandbox.js";
import { SandboxBusyError } from "./state-directory.js";

/** What a supervisor tells the process that started it. */
type Message =
  | { type: "log"; line: string }
  | { type: "ready"; result: unknown }
  | { type: "busy" }
  | { type: "failed"; message: string; exitStatus: number };

/** What a supervisor starts. `result` goes to the process that waits for it, as JSON. */
type Start = (context: {
  log: (line: string) => void;
  signal: AbortSignal;
}) => Promise<{ sandbox?: Sandbox; result?: unknown }>;

class SupervisorError extends PawlError {
  override readonly exitStatus: number;

  constructor(message: string, exitStatus: number) {
    super(message);
    this.exitStatus = exitStatus;
  }
}

function tell(message: Message): void {
  if (process.connected) process.send?.(message, () => {});
}

/** The body of the detached process: runs a sandbox until a signal comes or the sandbox fails. */
export async function supervise(start: Start): Promise<void> {
  const dismissal = new AbortController();
  const dismiss = (): void => dismissal.abort(new PawlError("the sandbox was stopped while it started"));
  for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, dismiss);
  // An `up` that is interrupted leaves nothing behind.
  process.on("disconnect", dismiss);
  if (process.connected === false) dismiss();
  // Nobody reads it once `up` has returned.
  process.stderr.on("error", () => {});

  try {
    const log = (line: string): void => tell({ type: "log", line });
    const { sandbox, result } = await start({ log, signal: dismissal.signal });
    process.off("disconnect", dismiss);
    // The folder that `up` was run in may be deleted or unmounted.
    process.chdir("/");
    tell({ type: "ready", result });
    if (!sandbox) return;
    const end = AbortSignal.any([dismissal.signal, sandbox.lifetime]);
    if (!end.aborted) await once(end, "abort");
    await sandbox.stop();
  } catch (error) {
    if (error instanceof SandboxBusyError) tell({ type: "busy" });
    else
      tell({
        type: "failed",
        message: messageOf(error),
        exitStatus: error instanceof PawlError ? error.exitStatus : 1,
      });
  } finally {
    process.off("disconnect", dismiss);
  }
}

/**
 * Runs this program again, detached, with arguments that lead it to `supervise`. `busy` means that another process
 * took the directory first.
 */
export function detachSupervisor(
  args: readonly string[],
  log: (line: string) => void,
  env: Environment = process.env,
): Promise<{ result: unknown } | "busy"> {
  // It holds none of our output, or `$(pawl sandbox up)` would wait for it.
  const child = spawn(process.execPath, [...process.execArgv, ...process.argv.slice(1, 2), ...args], {
    detached: true,
    env,
    stdio: [args.some((arg) => /(^|=)-$/.test(arg)) ? "inherit" : "ignore", "ignore", "pipe", "ipc"],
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
      resolve(message);
    });
    child.on("close", (status, signal) => {
      if (verdict?.type === "busy") resolve("busy");
      else if (verdict?.type === "failed") reject(new SupervisorError(verdict.message, verdict.exitStatus));
      else reject(new PawlError(`the sandbox's supervisor ended (${signal ?? status})\n${tailOf(output)}`.trimEnd()));
    });
  });
}
