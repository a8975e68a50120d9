import { InputError } from "../../core/primitives/index.js";
import { percentOf } from "../../core/release/events.js";
import type { CatalogChart, UpgradeGraph } from "../../core/release/reports/catalog-report.js";
import { auditCatalog } from "../../engine/operations/catalog/audit.js";
import { EdgeChecker, type EdgeOptions } from "../../engine/operations/catalog/edge-checker.js";
import { upgradeGraphOf } from "../../engine/operations/catalog/upgrade-graph.js";
import { upgradePath } from "../../engine/operations/catalog/upgrade-path.js";
import { validateKubeVersion } from "../../engine/operations/check.js";
import type { Catalog, CatalogPackage, Channel } from "../../inputs/repositories/olm/catalog.js";
import { channelIn, packageIn } from "../../inputs/repositories/olm/lookup.js";
import { openCatalog } from "../../inputs/repositories/olm/open.js";
import { channelGraph, packageSummary } from "../../inputs/repositories/olm/summary.js";
import { graphDot, graphMermaid, graphText } from "../report/catalog-graph.js";
import { auditText, packagesText, packageText, pathText, validationText } from "../report/catalog-text.js";
import { barText, countText } from "../report/progress-text.js";
import { type Painter, painterFor } from "../report/terminal-text.js";
import { interruptionSignal } from "./connection.js";
import type { OutputFlags } from "./flags.js";
import { asInputError, openAndWarn, problemsOf } from "./open-catalog.js";
import { type WaiverFlags, waiverOptionsOf } from "./rule-flags.js";
import { isLive, print, printJson, printLargeJson, say } from "./streams.js";

export interface CountBar {
  show: (done: number, total: number) => void;
  end: () => void;
}

const QUIET_MS = 5000;

/** A bar on a terminal. A log gets a line now and then. */
async function countBar(label: string): Promise<CountBar> {
  const stream = process.stderr;
  const line = (done: number, total: number): string =>
    `${label}: ${countText({ done, total, percent: percentOf(done, total) })}`;
  if (isLive(stream)) {
    const redraw = (await import("log-update")).createLogUpdate(stream, { showCursor: true });
    const bar = (done: number, total: number): string =>
      barText({ done, total }, stream.columns || 80, painterFor(stream));
    return { show: (done, total) => redraw(`${line(done, total)}\n${bar(done, total)}`), end: () => redraw.clear() };
  }
  let last = performance.now();
  return {
    show(done, total) {
      if (done < total && performance.now() - last < QUIET_MS) return;
      last = performance.now();
      say(line(done, total));
    },
    end() {},
  };
}

export interface CatalogFlags extends OutputFlags, WaiverFlags {
  channel?: string;
  pullImages?: boolean;
  kubeVersion?: string;
  threads?: number;
}

type Args = readonly string[];

function show({ output }: OutputFlags, result: unknown, text: (paint: Painter) => string): void {
  if (output === "json") printJson(result);
  else print(text(painterFor(process.stdout)));
}

function packagesIn(catalog: Catalog, only: string | undefined): CatalogPackage[] {
  return only === undefined ? [...catalog.packages.values()] : [packageIn(catalog, only)];
}

async function edgeOptionsOf(flags: CatalogFlags): Promise<EdgeOptions> {
  const { pullImages, kubeVersion } = flags;
  return { ...(await waiverOptionsOf(flags)), pullImages, kubeVersion, signal: interruptionSignal() };
}

const isPicture = ({ output }: OutputFlags): boolean => output === "svg" || output === "html";

async function showPicture({ output }: OutputFlags, chart: CatalogChart): Promise<void> {
  if (output === "svg") print((await import("../report/picture/catalog-svg.js")).catalogSvg(chart));
  else print((await import("../report/html.js")).catalogHtml(chart));
}

async function chartsOf(chosen: [CatalogPackage, Channel[]][], flags: CatalogFlags): Promise<UpgradeGraph[]> {
  validateKubeVersion(flags.kubeVersion);
  const options = { ...(await edgeOptionsOf(flags)), pullImages: flags.pullImages ?? false };
  const bar = await countBar("Checking packages");
  const charts: UpgradeGraph[] = [];
  try {
    for (const [done, [pkg, channels]] of chosen.entries()) {
      bar.show(done, chosen.length);
      const checker = new EdgeChecker(options);
      for (const channel of channels) charts.push(await upgradeGraphOf(pkg, channel, checker));
    }
  } finally {
    bar.end();
  }
  return charts;
}

export async function list(flags: CatalogFlags, [location = "", only]: Args): Promise<void> {
  const catalog = await openAndWarn(location, { only, signal: interruptionSignal() });
  const packages = packagesIn(catalog, only).map(packageSummary);
  const result = { digest: catalog.digest, packages, problems: problemsOf(catalog, only) };
  show(flags, result, () => (only === undefined ? packagesText(packages) : packages.map(packageText).join("")));
}

export async function validate(flags: CatalogFlags, [location = "", only]: Args): Promise<void> {
  const options = { only, thorough: true, signal: interruptionSignal() };
  const catalog = await openCatalog(location, options).catch(asInputError);
  const problems = problemsOf(catalog, only);
  const packages = only && problems.some((each) => each.package === only) ? 1 : packagesIn(catalog, only).length;
  const valid = problems.every(({ severity }) => severity !== "error");
  show(flags, { valid, packages, problems }, (paint) => validationText(problems, packages, paint));
  if (!valid) process.exitCode = 1;
}

export async function graph(flags: CatalogFlags, [location = "", only]: Args): Promise<void> {
  const catalog = await openAndWarn(location, { only, signal: interruptionSignal() });
  const chosen = packagesIn(catalog, only).map((pkg): [CatalogPackage, Channel[]] => {
    const channels = only && flags.channel ? [channelIn(pkg, flags.channel)] : [...pkg.channels.values()];
    return [pkg, channels.filter(({ name }) => name === (flags.channel ?? name))];
  });
  if (flags.channel && chosen.every(([, channels]) => channels.length === 0))
    throw new InputError(`no package has a channel ${flags.channel}`);
  if (isPicture(flags))
    return showPicture(flags, {
      location,
      channels: await chartsOf(chosen, flags),
      problems: problemsOf(catalog, only),
    });
  const graphs = chosen.flatMap(([pkg, channels]) => channels.map((channel) => channelGraph(pkg, channel)));
  const draw = { dot: graphDot, mermaid: graphMermaid }[flags.output] ?? graphText;
  show(flags, { channels: graphs }, () => draw(graphs));
}

export async function path(flags: CatalogFlags, [location = "", packageName = "", from = "", to]: Args): Promise<void> {
  const options = await edgeOptionsOf(flags);
  const catalog = await openAndWarn(location, { only: packageName, signal: options.signal });
  const report = await upgradePath(catalog, { packageName, from, to, channel: flags.channel }, options);
  show(flags, report, (paint) => pathText(report, paint));
  if (report.blocked) process.exitCode = 1;
}

export async function audit(flags: CatalogFlags, [location = "", only]: Args): Promise<void> {
  const bar = await countBar("Auditing packages");
  const onProgress = (done: number, total: number): void => bar.show(done, total);
  const options = { ...(await edgeOptionsOf(flags)), only, threads: flags.threads, onProgress };
  const report = await auditCatalog(location, { ...options, charts: isPicture(flags) })
    .catch(asInputError)
    .finally(bar.end);
  if (isPicture(flags))
    await showPicture(flags, { location, channels: report.channels ?? [], problems: report.problems });
  else if (flags.output === "json") printLargeJson(report);
  else print(auditText(report, painterFor(process.stdout)));
  // A gate must not pass on what it could not look at.
  const isBroken = report.problems.some(({ severity }) => severity === "error");
  if (report.counts.block + report.counts.unchecked > 0 || isBroken) process.exitCode = 1;
}
