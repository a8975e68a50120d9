import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type KubeObject, refOf } from "../../../src/core/k8s/object.js";
import { codeOf } from "../../../src/core/primitives/errors.js";
import { stringAt } from "../../../src/core/primitives/json.js";
import { connect } from "../../../src/io/kube/connect.js";
import { type Sandbox, startSandbox } from "../../../src/io/sandbox/sandbox.js";
import type { Tool } from "./tools.js";
import type { Version } from "./workload.js";

export const WORKS = ["install", "no-op", "upgrade", "uninstall"] as const;
export type Work = (typeof WORKS)[number];

export interface Sample {
  seconds: number;
  cpuSeconds: number;
  megabytes: number;
  requests: number;
  /** Requests that are neither reads nor dry runs. */
  writes: number;
}

export interface Round {
  samples: Record<Work, Sample[]>;
  /** Whether applying the same version again undid a manual edit. */
  correctsDrift: boolean;
}

/** The controllers' answer to one command must not slow down the next. */
const REST_MS = 2000;
const REPEATS = 3;

async function requestsSince(auditLog: string, start: number): Promise<Pick<Sample, "requests" | "writes">> {
  const lines = (await text(createReadStream(auditLog, { start }))).split("\n").slice(0, -1);
  const entries = lines.map((line) => JSON.parse(line) as { auditID: string; verb: string; requestURI: string });
  const isWrite = ({ verb, requestURI }: (typeof entries)[number]): boolean =>
    !["get", "list", "watch"].includes(verb) && !/dryRun=|accessreviews|rulesreviews/.test(requestURI);
  // A watch is logged at its start and at its end.
  return { requests: new Set(entries.map(({ auditID }) => auditID)).size, writes: entries.filter(isWrite).length };
}

/** Only a parent learns a program's peak memory, and Node does not pass it on; GNU time does. */
async function measure({ directory, kubeconfig, auditLog = "" }: Sandbox, command: string[]): Promise<Sample> {
  const usage = join(directory, "usage");
  const env = { ...process.env, KUBECONFIG: kubeconfig, HOME: directory, XDG_CACHE_HOME: join(directory, "cache") };
  const logged = (await stat(auditLog)).size;
  const start = performance.now();
  const child = spawn("time", ["-f", "%U %S %M", "-o", usage, ...command], {
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  const [stderr] = await Promise.all([text(child.stderr), once(child, "close")]).catch((error: unknown) => {
    throw codeOf(error) === "ENOENT" ? new Error("this benchmark needs GNU time on PATH") : error;
  });
  const seconds = (performance.now() - start) / 1000;
  if (child.exitCode !== 0) throw new Error(`${command.join(" ")} ended with ${child.exitCode}: ${stderr.slice(-500)}`);
  const [user = NaN, system = NaN, kilobytes = NaN] = (await readFile(usage, "utf8")).split(" ").map(Number);
  await sleep(REST_MS);
  const megabytes = (kilobytes * 1024) / 1e6;
  return { seconds, cpuSeconds: user + system, megabytes, ...(await requestsSince(auditLog, logged)) };
}

async function correctsDrift(sandbox: Sandbox, tool: Tool, version: Version): Promise<boolean> {
  const edited = refOf(version.objects.findLast(({ kind }) => kind === "ConfigMap") as KubeObject);
  const cluster = await connect({ kubeconfig: sandbox.kubeconfig });
  try {
    await cluster.patch(edited, { type: "merge", body: { data: { level: "debug" } } });
    await measure(sandbox, tool.apply(version));
    return stringAt(await cluster.get(edited), "data", "level") === "info";
  } finally {
    cluster.close();
  }
}

/** Takes one tool through the release's life on a fresh sandbox. The first version is installed, and the others follow. */
export async function runRound(tool: Tool, [first, ...later]: [Version, ...Version[]]): Promise<Round> {
  const sandbox = await startSandbox({ audit: true });
  const inTurn = async (versions: Version[]): Promise<Sample[]> => {
    const samples = [];
    for (const version of versions) samples.push(await measure(sandbox, tool.apply(version)));
    return samples;
  };
  try {
    await sleep(REST_MS);
    const install = await inTurn([first]);
    const noOp = await inTurn(Array.from({ length: REPEATS }, () => first));
    const upgrade = await inTurn(later);
    const last = later.at(-1) ?? first;
    // The others stop at the conflict, unless they are told to force every field.
    const isCorrected = tool.name === "pawl" && (await correctsDrift(sandbox, tool, last));
    const uninstall = [await measure(sandbox, tool.uninstall(last))];
    return { samples: { install, "no-op": noOp, upgrade, uninstall }, correctsDrift: isCorrected };
  } finally {
    await sandbox.stop();
  }
}
