import { appendFile, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import type { Cluster } from "../kube/cluster.js";
import { ensureBinaries } from "./binaries.js";
import { collectorCommand } from "./commands.js";
import { type Launch, launchControlPlane } from "./control-plane.js";
import { EarlyCollector } from "./early-collector.js";
import { runNode } from "./node/node.js";
import { identify } from "./process-identity.js";
import { ProgramError, Programs } from "./programs.js";
import { ENTRIES, holdDirectory } from "./state-directory.js";
import { CONTROL_PLANE } from "./tools.js";

export interface SandboxOptions {
  /** New, empty, or a stopped sandbox's; its logs outlast `stop`. Unless given, a temporary one that `stop` deletes. */
  directory?: string;
  /** Keeps a metadata-level audit log of users' requests. */
  audit?: boolean;
  /** Is told of installs, and of a program that ends by itself. Standard error unless given. */
  log?: (line: string) => void;
  /** Abandons the start. It has no effect on a sandbox that has started. */
  signal?: AbortSignal;
  /** This process exists only to run the sandbox, so `pawl sandbox down` may end it. */
  supervised?: boolean;
}

export interface Sandbox {
  /** The path of a cluster administrator's kubeconfig. */
  kubeconfig: string;
  directory: string;
  auditLog?: string;
  /** Resolves once nothing of the sandbox runs. May be called again. */
  stop(): Promise<void>;
  /** Kills the API server, and starts it again at the same address once `whileDown` has ended. The data stays. */
  restartApiServer(whileDown?: () => Promise<void>): Promise<void>;
  /** Aborts when the sandbox stops, as it also does by itself if one of its programs ends. */
  lifetime: AbortSignal;
}

const PORT_ATTEMPTS = 3;

async function start(
  binaries: Launch["binaries"],
  options: SandboxOptions & { log: (line: string) => void },
): Promise<Sandbox> {
  const { audit = false, supervised = false, signal, log } = options;
  const isTemporary = options.directory === undefined;
  const directory = resolve(options.directory ?? mkdtempSync(join(tmpdir(), "pawl-sandbox-")));
  const held = await holdDirectory(directory, { supervised, audit });
  const kubeconfig = join(directory, ENTRIES.kubeconfig);
  const auditLog = audit ? join(directory, ENTRIES.auditLog) : undefined;
  const workDirectory = join(directory, ENTRIES.run);
  const logDirectory = join(directory, ENTRIES.logs);

  const life = new AbortController();
  const programs = new Programs({
    workDirectory,
    logDirectory,
    temporary: isTemporary ? directory : undefined,
    onFailure: (error) => life.abort(error),
    onChange: (running) =>
      held.update({ programs: running.map(({ name, pid }) => ({ name, pid, start: identify(pid)?.start ?? "" })) }),
  });
  let cluster: Cluster | undefined;
  let loops: Promise<void>[] = [];
  let stopped: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    await programs.stop();
    life.abort();
    cluster?.close();
    await Promise.all(loops);
    for (const path of isTemporary ? [directory] : [kubeconfig, workDirectory]) {
      rmSync(path, { recursive: true, force: true });
    }
    held.update({ owner: undefined, programs: [], server: undefined });
  };
  const stop = (): Promise<void> => (stopped ??= shutDown());

  const abandon = (): void => life.abort(signal?.reason);
  signal?.addEventListener("abort", abandon);
  try {
    signal?.throwIfAborted();
    for (const path of [workDirectory, logDirectory]) mkdirSync(path, { mode: 0o700 });
    cluster = await launchControlPlane({
      binaries,
      programs,
      workDirectory,
      kubeconfig,
      auditLog,
      signal: life.signal,
    });
    life.signal.throwIfAborted();
    held.update({ server: cluster.server });
  } catch (error) {
    await stop();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abandon);
  }

  const note = (line: string): void =>
    appendFile(join(logDirectory, "sandbox.log"), `${new Date().toISOString()} ${line}\n`, () => {});
  const collector = new EarlyCollector(cluster, programs, collectorCommand(binaries["kube-controller-manager"]));
  loops = [runNode(cluster, life.signal, note), collector.run(life.signal, note)];
  life.signal.addEventListener("abort", () => {
    if (stopped) return;
    for (const report of [log, note]) report(`The sandbox has stopped: ${messageOf(life.signal.reason)}`);
    stop().catch((error: unknown) => log(messageOf(error)));
  });
  const restartApiServer: Sandbox["restartApiServer"] = (whileDown) => programs.restart("kube-apiserver", whileDown);
  return { kubeconfig, directory, ...(auditLog && { auditLog }), stop, restartApiServer, lifetime: life.signal };
}

/**
 * Starts a real control plane on loopback, with a simulated node in this process, and resolves once it is usable.
 * It keeps this process alive until `stop`, and ends with this process however that ends.
 */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  if (process.platform === "win32") throw new PawlError("the sandbox needs Linux or macOS; on Windows, use WSL");
  const { signal, log = (line: string): void => void process.stderr.write(`${line}\n`) } = options;
  const binaries = await ensureBinaries(CONTROL_PLANE, { log, signal });
  for (let attempt = 1; ; attempt++) {
    try {
      return await start(binaries, { ...options, log });
    } catch (error) {
      // A port is free when it is chosen, but another process may take it before the API server does.
      const lostPort = error instanceof ProgramError && error.message.includes("address already in use");
      if (!lostPort || attempt === PORT_ATTEMPTS) throw error;
    }
  }
}
