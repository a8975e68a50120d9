import { appendFile, mkdirSync, mkdtempSync, readFileSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import type { RuntimeOptions } from "../containers/runtime.js";
import { Runtime } from "../containers/runtime.js";
import type { Cluster } from "../kube/cluster.js";
import { removeTree } from "../oci/remove-tree.js";
import { ensureControlPlane, ensureControlPlaneOf } from "./binaries.js";
import { withBootstrapObjects } from "./bootstrap.js";
import { collectorCommand } from "./commands.js";
import { FILES } from "./configuration.js";
import { type Launch, launchControlPlane } from "./control-plane.js";
import { EarlyCollector } from "./early-collector.js";
import { serveEgress } from "./egress.js";
import { runNode } from "./node/node.js";
import { identify } from "./process-identity.js";
import { ProgramError, Programs } from "./programs.js";
import type { Seed } from "./seed.js";
import { ENTRIES, holdDirectory, removeAbandoned } from "./state-directory.js";
import { PINNED_MINOR } from "./tools.js";

export interface SandboxOptions {
  /** New, empty, or a stopped sandbox's; its logs outlast `stop`. Unless given, a temporary one that `stop` deletes. */
  directory?: string;
  /** Keeps a metadata-level audit log of users' requests. */
  audit?: boolean;
  /** Such as `1.31` or `1.31.4`. It fails if it cannot have that version. */
  kubeVersion?: string;
  /** Is told of installs, and of a program that ends by itself. Standard error unless given. */
  log?: (line: string) => void;
  /** Abandons the start. It has no effect on a sandbox that has started. */
  signal?: AbortSignal;
  /** This process exists only to run the sandbox, so `pawl sandbox down` may end it. */
  supervised?: boolean;
  /** Makes it a copy of another cluster, in which some pods really run and webhooks are called. */
  copy?: CopyOptions;
}

export interface CopyOptions extends RuntimeOptions {
  seeds: readonly Seed[];
  /** Such as `1.31`. */
  minor: string | undefined;
}

export interface Sandbox {
  /** The path of a cluster administrator's kubeconfig. */
  kubeconfig: string;
  directory: string;
  auditLog?: string;
  /** Present in a copy. */
  runtime?: Runtime;
  /** Resolves once nothing of the sandbox runs. May be called again. */
  stop(): Promise<void>;
  /** Kills the API server, and starts it again at the same address once `whileDown` has ended. The data stays. */
  restartApiServer(whileDown?: () => Promise<void>): Promise<void>;
  /** Aborts when the sandbox stops, as it also does by itself if one of its programs ends. */
  lifetime: AbortSignal;
}

const PORT_ATTEMPTS = 3;
const COPY_PREFIX = "pawl-rehearsal-";

async function startRuntime(
  options: RuntimeOptions,
  cluster: Cluster,
  { workDirectory, logDirectory }: { workDirectory: string; logDirectory: string },
  signal: AbortSignal,
): Promise<Runtime> {
  const runtime = new Runtime(options, {
    cluster,
    authority: readFileSync(join(workDirectory, FILES.serverCertificate)),
    serverPort: Number(new URL(cluster.server).port),
    directory: join(realpathSync(workDirectory), "volumes"),
    logDirectory,
    signal,
  });
  await serveEgress(workDirectory, runtime, signal);
  return runtime;
}

async function start(
  binaries: Launch["binaries"],
  options: SandboxOptions & { log: (line: string) => void },
): Promise<Sandbox> {
  const { audit = false, supervised = false, signal, log, copy } = options;
  const isTemporary = options.directory === undefined;
  const directory = resolve(options.directory ?? mkdtempSync(join(tmpdir(), copy ? COPY_PREFIX : "pawl-sandbox-")));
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
  let runtime: Runtime | undefined;
  let loops: Promise<void>[] = [];
  let stopped: Promise<void> | undefined;
  const shutDown = async (): Promise<void> => {
    await runtime?.stop();
    await programs.stop();
    life.abort();
    cluster?.close();
    await Promise.all(loops);
    for (const path of isTemporary ? [directory] : [kubeconfig, workDirectory]) removeTree(path);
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
      seeds: copy && withBootstrapObjects(copy.seeds, `${copy.minor ?? PINNED_MINOR}.0`),
      signal: life.signal,
    });
    runtime = copy && (await startRuntime(copy, cluster, { workDirectory, logDirectory }, life.signal));
    life.signal.throwIfAborted();
    held.update({ server: cluster.server, kubeVersion: await cluster.version({ signal: life.signal }) });
  } catch (error) {
    await stop();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abandon);
  }

  const note = (line: string): void =>
    appendFile(join(logDirectory, "sandbox.log"), `${new Date().toISOString()} ${line}\n`, () => {});
  const collector = new EarlyCollector(cluster, programs, collectorCommand(binaries["kube-controller-manager"]));
  loops = [runNode(cluster, life.signal, note, runtime), collector.run(life.signal, note)];
  life.signal.addEventListener("abort", () => {
    if (stopped) return;
    for (const report of [log, note]) report(`The sandbox has stopped: ${messageOf(life.signal.reason)}`);
    stop().catch((error: unknown) => log(messageOf(error)));
  });
  const restartApiServer: Sandbox["restartApiServer"] = (whileDown) => programs.restart("kube-apiserver", whileDown);
  return {
    kubeconfig,
    directory,
    ...(auditLog && { auditLog }),
    runtime,
    stop,
    restartApiServer,
    lifetime: life.signal,
  };
}

/**
 * Starts a real control plane on loopback, with a simulated node in this process, and resolves once it is usable.
 * It keeps this process alive until `stop`, and ends with this process however that ends.
 */
export async function startSandbox(options: SandboxOptions = {}): Promise<Sandbox> {
  if (process.platform === "win32") throw new PawlError("the sandbox needs Linux or macOS; on Windows, use WSL");
  const { signal, log = (line: string): void => void process.stderr.write(`${line}\n`) } = options;
  if (options.copy) await removeAbandoned(tmpdir(), COPY_PREFIX);
  const binaries = options.kubeVersion
    ? await ensureControlPlaneOf(options.kubeVersion, { log, signal })
    : await ensureControlPlane(options.copy?.minor, { log, signal });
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
