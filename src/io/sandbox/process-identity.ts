import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, PawlError } from "../../core/primitives/index.js";

/** A process id is reused, so a process is known by its id and its start together. */
export interface ProcessIdentity {
  pid: number;
  start: string;
}

const KILL_TIMEOUT_MS = 10_000;

function startOnLinux(pid: number): string | undefined {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  // The command name before these fields may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
  const boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  return fields[0] === "Z" ? undefined : `${boot}/${fields[19]}`;
}

function startByPs(pid: number): string | undefined {
  const line = execFileSync("/bin/ps", ["-o", "stat=", "-o", "lstart=", "-p", String(pid)], {
    encoding: "utf8",
    env: { LC_ALL: "C", TZ: "UTC" },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [state = "Z", ...start] = line.trim().split(/\s+/);
  return state.startsWith("Z") ? undefined : start.join(" ");
}

/** Undefined if no such process runs. A zombie does not run. */
export function identify(pid: number): ProcessIdentity | undefined {
  try {
    const start = process.platform === "linux" ? startOnLinux(pid) : startByPs(pid);
    return start ? { pid, start } : undefined;
  } catch {
    return undefined;
  }
}

export function isRunning({ pid, start }: ProcessIdentity): boolean {
  return identify(pid)?.start === start;
}

async function endsOn(target: ProcessIdentity, signal: NodeJS.Signals, thresholdMs: number): Promise<boolean> {
  try {
    if (isRunning(target)) process.kill(target.pid, signal);
  } catch (error) {
    if (codeOf(error) !== "ESRCH") throw error;
  }
  const deadline = performance.now() + thresholdMs;
  while (isRunning(target) && performance.now() < deadline) await sleep(20);
  return !isRunning(target);
}

/** Resolves once the process is gone. Another process that now has its id is left alone. */
export async function endProcess(target: ProcessIdentity, graceMs = 0): Promise<void> {
  if (graceMs > 0 && (await endsOn(target, "SIGTERM", graceMs))) return;
  if (!(await endsOn(target, "SIGKILL", KILL_TIMEOUT_MS))) throw new PawlError(`process ${target.pid} does not end`);
}
