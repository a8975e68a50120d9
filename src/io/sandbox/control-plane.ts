import { existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, PawlError } from "../../core/primitives/index.js";
import type { Cluster } from "../kube/cluster.js";
import { ignoreConflict } from "../kube/conflicts.js";
import { connect } from "../kube/connect.js";
import { controllersHaveSettled, markerObjects } from "./bootstrap.js";
import { apiServerCommand, controllerManagerCommand, etcdCommand } from "./commands.js";
import { FILES, writeConfiguration, writeKubeconfig } from "./configuration.js";
import { nodeObjects } from "./node/registration.js";
import type { Programs } from "./programs.js";
import type { Seed } from "./seed.js";
import type { CONTROL_PLANE } from "./tools.js";

type ProgramName = (typeof CONTROL_PLANE)[number];

export interface Launch {
  binaries: Record<ProgramName, string>;
  programs: Programs;
  workDirectory: string;
  kubeconfig: string;
  auditLog: string | undefined;
  /** Present in a copy of another cluster: what it holds from the start. */
  seeds: readonly Seed[] | undefined;
  /** Also aborts when a program ends. */
  signal: AbortSignal;
}

const WAIT_LIMIT_MS = 120_000;
const POLL_MS = 40;

function freePort(): Promise<number> {
  return new Promise((resolve, reject) => {
    const server = createServer().once("error", reject);
    server.listen(0, "127.0.0.1", () => {
      const address = server.address();
      server.close(() => resolve(typeof address === "object" && address ? address.port : 0));
    });
  });
}

/** An error from `isDone` means not yet, as a server that is starting refuses and resets. */
async function waitFor(launch: Launch, name: ProgramName, isDone: () => unknown): Promise<void> {
  const deadline = performance.now() + WAIT_LIMIT_MS;
  let obstacle = "";
  while (performance.now() < deadline) {
    launch.signal.throwIfAborted();
    try {
      if (await isDone()) return;
    } catch (error) {
      obstacle = ` (${messageOf(error)})`;
    }
    await sleep(POLL_MS);
  }
  throw new PawlError(
    `${name} was not ready in ${WAIT_LIMIT_MS / 1000} s${obstacle}. ${launch.programs.logTail(name)}`,
  );
}

async function startApiServer(launch: Launch): Promise<Cluster> {
  const { binaries, programs, workDirectory, seeds } = launch;
  const file = (name: string): string => join(workDirectory, name);

  programs.start(etcdCommand(binaries.etcd));
  const tokens = writeConfiguration(workDirectory, seeds !== undefined);
  // An API server that finds no socket backs off for a second.
  await waitFor(launch, "etcd", () => existsSync(file(FILES.etcdSocket)));

  if (seeds) await (await import("./seed.js")).seedEtcd(workDirectory, seeds, launch.signal);

  const port = await freePort();
  programs.start(apiServerCommand(binaries["kube-apiserver"], port, launch.auditLog, seeds !== undefined));
  // It signs its own certificate, and writes the key last.
  await waitFor(launch, "kube-apiserver", () => statSync(file(FILES.serverKey)).size > 0);

  const access = { server: `https://127.0.0.1:${port}`, authority: readFileSync(file(FILES.serverCertificate)) };
  writeKubeconfig(launch.kubeconfig, { ...access, token: tokens.admin });
  writeKubeconfig(file(FILES.controllersKubeconfig), { ...access, token: tokens.controllers });
  writeKubeconfig(file(FILES.nodeKubeconfig), { ...access, token: tokens.node });
  return connect({ kubeconfig: file(FILES.nodeKubeconfig), env: {} });
}

/** Resolves once the cluster is usable, with a connection whose requests are not audited. */
export async function launchControlPlane(launch: Launch): Promise<Cluster> {
  const { signal } = launch;
  const cluster = await startApiServer(launch);
  try {
    await waitFor(launch, "kube-apiserver", () =>
      cluster.request({ method: "GET", path: "/readyz", retry: false, signal }),
    );
    launch.programs.start(controllerManagerCommand(launch.binaries["kube-controller-manager"]));
    // The server makes kube-public in the background, so the first attempt may find no namespace.
    await waitFor(launch, "kube-apiserver", async () => {
      const objects = launch.seeds ? [] : [...nodeObjects(await cluster.version({ signal })), ...markerObjects()];
      for (const object of objects) await cluster.create(object, { signal }).catch(ignoreConflict);
      return true;
    });
    await waitFor(launch, "kube-controller-manager", () => controllersHaveSettled(cluster, signal));
    return cluster;
  } catch (error) {
    cluster.close();
    throw error;
  }
}
