import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isRelease } from "../../core/k8s/kube-version.js";
import { InputError, PawlError } from "../../core/primitives/index.js";
import { endProcess, isRunning } from "./process-identity.js";
import { ENTRIES, holdDirectory, readRecord } from "./state-directory.js";
import { detachSupervisor } from "./supervisor.js";
import { CONTROL_PLANE } from "./tools.js";

export type SandboxStatus = { state: "stopped" | "starting"; directory: string; logs?: string } | RunningStatus;

export interface RunningStatus {
  state: "running";
  directory: string;
  logs: string;
  kubeconfig: string;
  server: string;
  kubeVersion?: string;
  auditLog?: string;
  processes: { name: string; pid: number }[];
}

const STOP_GRACE_MS = 5000;
const OTHER_START_TIMEOUT_MS = 300_000;

export function defaultDirectory(): string {
  const xdg = process.env.XDG_STATE_HOME;
  return join(xdg && isAbsolute(xdg) ? xdg : join(homedir(), ".local", "state"), "pawl", "sandbox");
}

export function sandboxStatus(directory: string): SandboxStatus {
  const record = readRecord(directory);
  if (!record) return { state: "stopped", directory };
  const { owner, programs, server } = record;
  const logs = join(directory, ENTRIES.logs);
  if (!owner || !isRunning(owner)) return { state: "stopped", directory, logs };
  if (server === undefined) return { state: "starting", directory, logs };
  const running = programs.filter(isRunning);
  // The owner is about to notice, and to end the rest.
  if (!CONTROL_PLANE.every((needed) => running.some(({ name }) => name === needed)))
    return { state: "stopped", directory, logs };
  return {
    state: "running",
    directory,
    logs,
    kubeconfig: join(directory, ENTRIES.kubeconfig),
    server,
    kubeVersion: record.kubeVersion,
    ...(record.audit && { auditLog: join(directory, ENTRIES.auditLog) }),
    processes: [{ name: "supervisor", ...owner }, ...running].map(({ name, pid }) => ({ name, pid })),
  };
}

export interface UpOptions {
  directory: string;
  audit: boolean;
  /** Any will do unless given. */
  kubeVersion?: string;
  /** The command line that leads this program to `supervise` with the same directory and settings. */
  supervisorArgs: readonly string[];
  log: (line: string) => void;
}

/** Starts a sandbox that outlives this process, unless one runs in the directory. One that is starting is awaited. */
export async function sandboxUp(options: UpOptions): Promise<{ status: RunningStatus; isNew: boolean }> {
  const { directory, kubeVersion } = options;
  const deadline = performance.now() + OTHER_START_TIMEOUT_MS;
  let isNew = false;
  for (;;) {
    const status = sandboxStatus(directory);
    if (status.state === "running") {
      if (kubeVersion && !isRelease(status.kubeVersion, kubeVersion)) {
        const running = status.kubeVersion ? `Kubernetes ${status.kubeVersion}` : "an unknown version";
        throw new InputError(
          `the sandbox in ${directory} runs ${running}, and not ${kubeVersion}; take it down first, or give another --dir`,
        );
      }
      if (!options.audit || status.auditLog) return { status, isNew };
      throw new InputError(`the sandbox in ${directory} runs without an audit log; take it down first`);
    }
    if (isNew) throw new PawlError(`the sandbox stopped as soon as it had started; see ${status.logs ?? directory}`);
    if (performance.now() > deadline)
      throw new PawlError(`another process is still starting a sandbox in ${directory}`);
    if (status.state === "starting") await sleep(100);
    else isNew = (await detachSupervisor(options.supervisorArgs, options.log)) !== "busy";
  }
}

/** Ends the sandbox's processes and deletes its files. False if there was none. */
export async function sandboxDown(directory: string): Promise<boolean> {
  const record = readRecord(directory);
  if (!record) return false;
  if (record.owner && isRunning(record.owner)) {
    if (!record.supervised) {
      throw new PawlError(`the sandbox in ${directory} belongs to process ${record.owner.pid}, and ends with it`);
    }
    await endProcess(record.owner, STOP_GRACE_MS);
  }
  (await holdDirectory(directory, { supervised: false, audit: false })).remove();
  return true;
}
