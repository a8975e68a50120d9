import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { messageOf, PawlError } from "../../core/primitives/index.js";

export interface Command {
  name: string;
  path: string;
  args: string[];
  env: Record<string, string>;
  /** The sandbox works without it, so its end is no failure. */
  optional?: boolean;
}

/** A program of the control plane ended by itself. */
export class ProgramError extends PawlError {
  override readonly name = "ProgramError";
}

// Only the kernel can report a `kill -9`: it closes the guard's standard input. Each line is the whole current order.
const GUARD = `
process.title = "pawl-sandbox-guard";
let order = { pids: [] };
require("node:readline").createInterface({ input: process.stdin })
  .on("line", (line) => { order = JSON.parse(line); })
  .on("close", () => {
    for (const pid of order.pids) try { process.kill(pid, "SIGKILL"); } catch {}
    if (!order.remove) return;
    require("node:child_process").spawnSync("chmod", ["-R", "u+rwX", "--", order.remove]);
    require("node:fs").rmSync(order.remove, { recursive: true, force: true, maxRetries: 5 });
  });`;

/** The last lines of a program's output, indented, without control codes. */
export function tailOf(output: string, lines = 15): string {
  return output
    .trimEnd()
    .split("\n")
    .slice(-lines)
    .map((line) => `  ${line.replace(/\p{Cc}/gu, " ").slice(0, 400)}`)
    .join("\n");
}

function endOf(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    child.once("error", (error) => resolve(`could not be run (${messageOf(error)})`));
    child.once("exit", (status, signal) => resolve(signal ? `was ended by ${signal}` : `exited with status ${status}`));
  });
}

export interface ProgramsOptions {
  workDirectory: string;
  logDirectory: string;
  /** A directory to delete if this process dies. */
  temporary: string | undefined;
  onChange: (running: { name: string; pid: number }[]) => void;
  onFailure: (error: ProgramError) => void;
}

/**
 * Child processes that do not outlive this one. They are outside its process group, so that a Ctrl-C leaves the API
 * server up while its clients finish.
 */
export class Programs {
  readonly #options: ProgramsOptions;
  readonly #running = new Map<string, { child: ChildProcess; ended: Promise<unknown>; command: Command }>();
  readonly #guard = spawn(process.execPath, ["-e", GUARD], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  readonly #guardEnded = endOf(this.#guard);
  #stopping = false;

  constructor(options: ProgramsOptions) {
    this.#options = options;
    // Without its guard the sandbox still runs, and still stops when asked.
    this.#guard.stdin.on("error", () => {});
  }

  start(command: Command): void {
    const { name, path, args, env } = command;
    if (this.#stopping) return;
    const log = openSync(this.#logOf(name), "w", 0o600);
    const child = spawn(path, args, {
      cwd: this.#options.workDirectory,
      env,
      detached: true,
      stdio: ["ignore", log, log],
    });
    closeSync(log);
    const ended = endOf(child).then((how) => {
      const { optional } = this.#running.get(name)?.command ?? command;
      this.#running.delete(name);
      this.#instructGuard();
      if (!this.#stopping && !optional)
        this.#options.onFailure(new ProgramError(`${name} ${how}. ${this.logTail(name)}`));
    });
    this.#running.set(name, { child, ended, command });
    this.#options.onChange(this.#instructGuard());
  }

  logTail(name: string): string {
    try {
      const output = readFileSync(this.#logOf(name), "utf8");
      return output.trim() === "" ? "Its log is empty." : `Its log ends:\n${tailOf(output)}`;
    } catch {
      return "Its log is gone.";
    }
  }

  /** Kills outright: the data is thrown away, and a graceful API server waits a minute for open watches. */
  async end(name: string): Promise<void> {
    const program = this.#running.get(name);
    program?.child.kill("SIGKILL");
    await program?.ended;
  }

  /** Kills a program, and starts it again after `whileDown`. */
  async restart(name: string, whileDown?: () => Promise<void>): Promise<void> {
    const program = this.#running.get(name);
    if (!program) throw new PawlError(`${name} is not running`);
    this.#running.set(name, { ...program, command: { ...program.command, optional: true } });
    await this.end(name);
    await whileDown?.();
    this.start(program.command);
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all([...this.#running.keys()].map((name) => this.end(name)));
    this.#guard.kill("SIGKILL");
    await this.#guardEnded;
  }

  #logOf(name: string): string {
    return join(this.#options.logDirectory, `${name}.log`);
  }

  #instructGuard(): { name: string; pid: number }[] {
    const running = [...this.#running].flatMap(([name, { child }]) => (child.pid ? [{ name, pid: child.pid }] : []));
    const order = { pids: running.map(({ pid }) => pid), remove: this.#options.temporary };
    this.#guard.stdin.write(`${JSON.stringify(order)}\n`);
    return running;
  }
}
