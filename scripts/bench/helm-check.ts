import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ensureBinaries } from "../../src/io/sandbox/binaries.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { type Measurement, median, PAWL } from "./measure.js";

const RUNS = 7;

/** A check that blocks ends with 1, and has done all its work. */
async function time(
  [program = "", ...args]: readonly string[],
  env: NodeJS.ProcessEnv,
  mayBlock = false,
): Promise<number> {
  const start = performance.now();
  await promisify(execFile)(program, args, { env, maxBuffer: 2 ** 28 }).catch((error: { code?: unknown }) => {
    if (!mayBlock || error.code !== 1) throw error;
  });
  return performance.now() - start;
}

/** A live check of a chart that Helm installed, beside Helm's own dry run of the same upgrade. */
export async function helmCheck([from, to]: readonly string[]): Promise<Measurement> {
  if (!from || !to) throw new Error("give the folders of a chart's old and new version");
  const [{ helm }, sandbox] = await Promise.all([ensureBinaries(["helm"]), startSandbox()]);
  try {
    const env = { ...process.env, KUBECONFIG: sandbox.kubeconfig, KUBECACHEDIR: `${sandbox.directory}/cache` };
    await time([helm, "install", "bench", from, "--namespace=bench", "--create-namespace"], env);
    const [checks, dryRuns] = [[] as number[], [] as number[]];
    for (let run = 0; run < RUNS; run++) {
      checks.push(await time([process.execPath, PAWL, "check", to, "--release=bench", "--namespace=bench"], env, true));
      dryRuns.push(await time([helm, "upgrade", "bench", to, "--namespace=bench", "--dry-run=server"], env));
    }
    const [own, helms] = [median(checks), median(dryRuns)];
    return {
      summary: `${(own / helms).toFixed(2)} times Helm's dry run (${own.toFixed(0)} ms against ${helms.toFixed(0)} ms); the target is 1`,
      meetsTarget: own <= helms,
    };
  } finally {
    await sandbox.stop();
  }
}
