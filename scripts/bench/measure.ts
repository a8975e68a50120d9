import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const PAWL = fileURLToPath(new URL("../../dist/cli/pawl.js", import.meta.url));
export const BARE_NODE = ["-e", ""];

const REPORT_PEAK = new URL("report-peak.mjs", import.meta.url).href;

export interface Run {
  milliseconds: number;
  stdout: string;
  stderr: string;
}

export interface Measurement {
  summary: string;
  meetsTarget: boolean;
}

export async function runNode(args: readonly string[]): Promise<Run> {
  const start = performance.now();
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "pipe"] });
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
  return { milliseconds: performance.now() - start, stdout, stderr };
}

export async function runWithPeak(args: readonly string[]): Promise<Run & { megabytes: number; cpuSeconds: number }> {
  const run = await runNode(["--import", REPORT_PEAK, ...args]);
  const [, kilobytes, cpu] = /^peak-kilobytes (\d+) cpu-microseconds (\d+)$/m.exec(run.stderr) ?? [];
  if (kilobytes === undefined) throw new Error(`the program did not end in order: ${run.stderr}`);
  return { ...run, megabytes: (Number(kilobytes) * 1024) / 1e6, cpuSeconds: Number(cpu) / 1e6 };
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}

/** The requests of users during `work`, other than watches and those about the controller's election. */
export async function requestsDuring(auditLog: string, work: () => Promise<unknown>): Promise<number> {
  const start = statSync(auditLog).size;
  await work();
  const entries = (await text(createReadStream(auditLog, { start }))).split("\n").slice(0, -1);
  return entries.filter((line) => !line.includes('"verb":"watch"') && !line.includes("/leases/pawl-controller")).length;
}
