import { execFile } from "node:child_process";
import { once } from "node:events";
import { createReadStream, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import type { ScanReport } from "../../src/engine/index.js";
import { Limiter } from "../../src/io/http/limiter.js";
import { ensureBinaries } from "../../src/io/sandbox/binaries.js";
import { startSandbox } from "../../src/io/sandbox/sandbox.js";
import { type Measurement, PAWL, runWithPeak } from "./measure.js";

const run = promisify(execFile);
const FEW = 50;
const INDEX_BYTES = 30e6;

/** Helm's own starter chart in two versions, in a repository whose index is as large as the largest public ones. */
async function publish(helm: string, folder: string): Promise<void> {
  mkdirSync(folder);
  await run(helm, ["create", join(folder, "web")]);
  for (const version of ["1.0.0", "1.1.0"])
    await run(helm, [
      "package",
      join(folder, "web"),
      `--version=${version}`,
      `--app-version=${version}`,
      `--destination=${folder}`,
    ]);
  await run(helm, ["repo", "index", folder]);
  const index = readFileSync(join(folder, "index.yaml"), "utf8");
  const entries = /^ {2}web:\n((?: {2}[ -].*\n)+)/m.exec(index)?.[1]?.repeat(100) ?? "";
  const others = Array.from({ length: INDEX_BYTES / entries.length }, (_, number) => `  other-${number}:\n${entries}`);
  writeFileSync(
    join(folder, "index.yaml"),
    index.replace("entries:\n", () => `entries:\n${others.join("")}`),
  );
}

/** A scan of Helm releases that each have a newer version that passes, beside Helm's own dry run of each in turn. */
export async function scanLoad([many = "500"]: readonly string[]): Promise<Measurement> {
  const [{ helm }, sandbox] = await Promise.all([ensureBinaries(["helm"]), startSandbox()]);
  const folder = mkdtempSync(join(tmpdir(), "pawl-bench-"));
  const served = join(folder, "served");
  let downloads = 0;
  const server = createServer(({ url = "", headers }, response) => {
    if (headers["if-none-match"] === '"1"') return void response.writeHead(304).end();
    downloads += Number(url.endsWith("index.yaml"));
    createReadStream(join(served, basename(url))).pipe(response.writeHead(200, { etag: '"1"' }));
  });
  try {
    await Promise.all([publish(helm, served), once(server.listen(0, "127.0.0.1"), "listening")]);
    const repositories = [{ name: "bench", url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }];
    writeFileSync(join(folder, "repositories.yaml"), JSON.stringify({ repositories }));
    Object.assign(process.env, {
      KUBECONFIG: sandbox.kubeconfig,
      KUBECACHEDIR: join(folder, "kube"),
      HELM_REPOSITORY_CONFIG: join(folder, "repositories.yaml"),
      PAWL_CACHE_DIR: join(folder, "cache"),
      PATH: `${join(helm, "..")}:${process.env.PATH}`,
    });
    const names = Array.from({ length: Number(many) }, (_, index) => `web-${index}`);
    const placeOf = (name: string): string => `--namespace=bench-${Number(name.slice(4)) % 10}`;
    const [limiter, { signal }] = [new Limiter(2), new AbortController()];
    const flags = ["--create-namespace", "--set=replicaCount=0"];
    const install = (name: string): Promise<unknown> =>
      limiter.run(signal, () => run(helm, ["install", name, join(served, "web-1.0.0.tgz"), placeOf(name), ...flags]));
    const scan = async (count: number): ReturnType<typeof runWithPeak> => {
      const outcome = await runWithPeak([PAWL, "scan", "--output=json"]);
      const passing = (JSON.parse(outcome.stdout) as ScanReport).installations.filter(
        ({ newest }) => newest?.verdict === "pass",
      );
      if (passing.length !== count) throw new Error(`${passing.length} of ${count} upgrades pass`);
      return outcome;
    };
    await Promise.all(names.slice(0, FEW).map(install));
    const start = performance.now();
    for (const name of names.slice(0, FEW))
      await run(helm, ["upgrade", name, join(served, "web-1.1.0.tgz"), placeOf(name), "--dry-run=server"]);
    const helms = performance.now() - start;
    const few = await scan(FEW);
    await Promise.all(names.slice(FEW).map(install));
    const all = await scan(names.length);
    const [ratio, growth] = [few.milliseconds / helms, all.milliseconds / few.milliseconds];
    return {
      summary:
        `${FEW} releases take ${ratio.toFixed(2)} times Helm's dry runs (${(few.milliseconds / 1000).toFixed(1)} s) and ${few.megabytes.toFixed(0)} MB; ` +
        `${many} take ${growth.toFixed(1)} times that and ${all.megabytes.toFixed(0)} MB; downloads of the index: ${downloads}. The targets are 1, 400 MB, 12 and 1`,
      meetsTarget: ratio <= 1 && few.megabytes < 400 && growth <= 12 && downloads === 1,
    };
  } finally {
    server.close();
    await sandbox.stop();
    rmSync(folder, { recursive: true });
  }
}
