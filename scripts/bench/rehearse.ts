import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { RehearsalReport } from "../../src/engine/operations/rehearse/rehearse.js";
import {
  buildImage,
  database,
  IMAGE,
  operatorRelease,
  PASSWORD,
  secret,
  writeObjects,
} from "../../test/rehearsal/support/database.js";
import { type Measurement, median, PAWL, runNode, runWithPeak } from "./measure.js";

const TARGET = { seconds: 60, ratio: 3, megabytes: 300 };

interface Result {
  seconds: number;
  megabytes: number;
  isClean: boolean;
}

/** Rehearses a harmless upgrade of a cluster with so many databases. A copy that was kept is that cluster. */
async function rehearseAmong(count: number, runs: number, folder: string): Promise<Result[]> {
  const write = (name: string, objects: object[]): string => writeObjects(join(folder, name), objects);
  const [old, next] = [write("old.yaml", operatorRelease("1.0.0")), write("new.yaml", operatorRelease("1.1.0"))];
  const objects = write("objects.yaml", [
    secret("login", PASSWORD),
    ...Array.from({ length: count }, (_, index) => database(`db-${index}`, 1)),
  ]);
  const flags = ["--namespace=db", `--image=${IMAGE}=${join(folder, "image")}`, "--output=json"];
  const kept = await runNode([PAWL, "rehearse", old, old, `--objects=${objects}`, "--keep", ...flags]);
  const { kubeconfig = "" } = (JSON.parse(kept.stdout) as RehearsalReport).rehearsal;
  try {
    const results: Result[] = [];
    for (let run = 0; run < runs; run++) {
      const { milliseconds, megabytes, stdout } = await runWithPeak([
        PAWL,
        "rehearse",
        next,
        `--kubeconfig=${kubeconfig}`,
        ...flags,
      ]);
      const { findings, rehearsal } = JSON.parse(stdout) as RehearsalReport;
      results.push({ seconds: milliseconds / 1000, megabytes, isClean: rehearsal.conclusive && findings.length === 0 });
    }
    return results;
  } finally {
    await runNode([PAWL, "sandbox", "down", `--dir=${dirname(kubeconfig)}`]);
  }
}

/** A live rehearsal with 2 custom resources, `runs` times, and one with 500. Each has a StatefulSet, a pod and a PVC. */
export async function rehearsal([runs = "1", many = "500"]: readonly string[]): Promise<Measurement> {
  const folder = mkdtempSync(join(tmpdir(), "pawl-bench-"));
  try {
    buildImage(join(folder, "image"));
    const small = await rehearseAmong(2, Number(runs), folder);
    const large = await rehearseAmong(Number(many), 1, folder);
    const [all, seconds] = [[...small, ...large], median(small.map((each) => each.seconds))];
    const [ratio, megabytes] = [(large[0]?.seconds ?? NaN) / seconds, Math.max(...all.map((each) => each.megabytes))];
    const clean = all.filter(({ isClean }) => isClean).length;
    return {
      summary:
        `${seconds.toFixed(0)} s with 2 resources, ${ratio.toFixed(2)} times that with ${many}, at most ${megabytes.toFixed(0)} MB, ` +
        `and no finding in ${clean} of ${all.length} runs; the targets are ${TARGET.seconds} s, ${TARGET.ratio} times and ${TARGET.megabytes} MB`,
      meetsTarget:
        seconds <= TARGET.seconds && ratio <= TARGET.ratio && megabytes < TARGET.megabytes && clean === all.length,
    };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
