import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium, type Page } from "playwright-core";
import { type Measurement, median, PAWL, runNode } from "./measure.js";

const WAVES = 10;
/** With a checkpoint between waves and the last step, 6,680 steps. */
const OBJECTS = 6680 - WAVES;
const VERSIONS = 200;
const TARGET = { openMs: 2000, answerMs: 500 };

function manifests(): object[] {
  return Array.from({ length: OBJECTS }, (_, index) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `map-${index}`, annotations: { "argocd.argoproj.io/sync-wave": `${index % WAVES}` } },
  }));
}

/** Every version can be reached from every older one, which is the most edges that a package can have. */
function catalog(): object[] {
  const versions = Array.from({ length: VERSIONS }, (_, minor) => `1.${minor}.0`);
  const entries = versions.map((version, minor) => ({
    name: `kiln.v${version}`,
    replaces: minor > 0 ? `kiln.v${versions[minor - 1]}` : undefined,
    skipRange: `<${version}`,
  }));
  const bundles = versions.map((version) => ({
    schema: "olm.bundle",
    package: "kiln",
    name: `kiln.v${version}`,
    image: `registry.test/kiln:${version}`,
    properties: [{ type: "olm.package", value: { packageName: "kiln", version } }],
  }));
  const channel = { schema: "olm.channel", package: "kiln", name: "stable", entries };
  return [{ schema: "olm.package", name: "kiln", defaultChannel: "stable" }, channel, ...bundles];
}

/** Until the frame after `act` is painted. */
async function timed(page: Page, act: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await act();
  await page.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))");
  return performance.now() - start;
}

/** How soon the largest pages open, and answer a search or a click on a box. */
export async function largePages(): Promise<Measurement> {
  const folder = await mkdtemp(join(tmpdir(), "pawl-bench-"));
  const [input, output] = [join(folder, "input.yaml"), join(folder, "page.html")];
  const browser = await chromium.launch({ executablePath: process.env.PAWL_TEST_CHROMIUM ?? "/usr/bin/chromium" });
  const measure = async (what: string, documents: object[], args: string[]): Promise<Measurement> => {
    await writeFile(input, documents.map((each) => JSON.stringify(each)).join("\n---\n"));
    const { stdout, milliseconds } = await runNode([PAWL, ...args, "-o", "html"]);
    await writeFile(output, stdout);
    const page = await browser.newPage();
    const openMs = await timed(page, () => page.goto(pathToFileURL(output).href));
    const elements = await page.locator("*").count();
    const [clicks, searches]: [number[], number[]] = [[], []];
    for (let round = 1; round <= 9; round++) {
      clicks.push(await timed(page, () => page.locator(".box").nth(round).dispatchEvent("click")));
      searches.push(await timed(page, () => page.locator("[type=search]").fill(`${round}`)));
    }
    const [clickMs, searchMs] = [median(clicks), median(searches)];
    const made = `made in ${(milliseconds / 1000).toFixed(1)} s, ${(stdout.length / 1e6).toFixed(1)} MB, ${elements} elements`;
    return {
      summary: `${what}: ${made}; opens in ${openMs.toFixed()} ms, a click ${clickMs.toFixed()} ms, a search ${searchMs.toFixed()} ms`,
      meetsTarget: openMs < TARGET.openMs && Math.max(clickMs, searchMs) < TARGET.answerMs,
    };
  };
  try {
    const both = [
      await measure("6,680 steps", manifests(), ["plan", "large", input, "--offline"]),
      await measure("200 versions", catalog(), ["catalog", "graph", input]),
    ];
    return {
      summary: both.map(({ summary }) => summary).join("\n"),
      meetsTarget: both.every((each) => each.meetsTarget),
    };
  } finally {
    await browser.close();
    await rm(folder, { recursive: true });
  }
}
