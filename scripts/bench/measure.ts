import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export const PAWL = fileURLToPath(new URL("../../dist/cli/pawl.js", import.meta.url));
export const BARE_NODE = ["-e", ""];

/** Loaded before the program, it gives the kernel's own high-water mark. */
const REPORT_PEAK =
  'data:text/javascript,process.on("exit", () => console.error("peak-kilobytes", process.resourceUsage().maxRSS))';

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

export async function runWithPeak(args: readonly string[]): Promise<Run & { megabytes: number }> {
  const run = await runNode(["--import", REPORT_PEAK, ...args]);
  const kilobytes = /^peak-kilobytes (\d+)$/m.exec(run.stderr)?.[1];
  if (kilobytes === undefined) throw new Error(`the program did not end in order: ${run.stderr}`);
  return { ...run, megabytes: (Number(kilobytes) * 1024) / 1e6 };
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? NaN;
}
