import type { AuditReport } from "../../src/core/release/reports/catalog-report.js";
import { type Measurement, median, PAWL, runWithPeak } from "./measure.js";

const ROUNDS = 5;
const LEAST_MEGABYTES_A_SECOND = 6;

/** The whole command is timed, start-up included. Only the manifests that it reads count as bytes. */
export async function catalogAudit([folder]: readonly string[]): Promise<Measurement> {
  if (folder === undefined) throw new Error("catalog-audit needs a folder of bundles: DIR");
  const runs = [];
  for (let round = 0; round < ROUNDS; round++)
    runs.push(await runWithPeak([PAWL, "catalog", "audit", folder, "-o", "json"]));
  const [first] = runs;
  if (!first?.stdout) throw new Error(`the audit gave no report: ${first?.stderr}`);
  const { read, edges } = JSON.parse(first.stdout) as AuditReport;
  const [seconds, megabytes] = [median(runs.map((run) => run.milliseconds)) / 1000, read.bytes / 1e6];
  const figures = [
    `${megabytes.toFixed(1)} MB and ${edges.length} edges in ${seconds.toFixed(2)} s`,
    `${median(runs.map((run) => run.cpuSeconds)).toFixed(2)} s of CPU`,
    `${median(runs.map((run) => run.megabytes)).toFixed(0)} MB of memory`,
    `medians of ${ROUNDS}`,
  ];
  return {
    summary: `${(megabytes / seconds).toFixed(1)} MB a second (${figures.join(", ")}); the target is ${LEAST_MEGABYTES_A_SECOND}`,
    meetsTarget: megabytes / seconds >= LEAST_MEGABYTES_A_SECOND,
  };
}
