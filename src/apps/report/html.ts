import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { CatalogChart } from "../../core/release/reports/catalog-report.js";
import type { DeclarationsReport } from "../../core/release/reports/declarations-report.js";
import type { ScanReport } from "../../core/release/reports/scan-report.js";
import { checkText } from "./check-text.js";
import { declarationsText } from "./declarations-text.js";
import { escapeMarkup } from "./picture/shape.js";
import { PICTURE_STYLE } from "./picture/style.js";
import { graphTally } from "./picture/verdicts.js";
import { planText } from "./plan-text.js";
import { isPlan, type ReportPage, shownLocation, titleOf } from "./report-page.js";
import { scanText } from "./scan-text.js";
import { printable, unpainted } from "./terminal-text.js";

interface Page {
  script: "report" | "declarations" | "scan" | "catalog" | "dashboard";
  title: string;
  data?: unknown;
  /** For a viewer that runs no script, such as the preview of an attachment. */
  plain: string;
}

/** The build puts them beside the command line. */
const asset = (name: string): string => readFileSync(new URL(`./web/${name}`, import.meta.url), "utf8");
const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** JSON for a page. Its texts cannot reorder what stands around them, or end the element that holds them. */
export function pageJson(value: unknown): string {
  const json = JSON.stringify(value, (_key, each: unknown) => (typeof each === "string" ? printable(each) : each));
  return json.replaceAll("<", "\\u003c");
}

function pageHtml({ script, title, data = null, plain }: Page): string {
  const [code, style] = [asset(`${script}.js`), PICTURE_STYLE + asset("style.css")];
  // Should markup ever slip through, it can run nothing and load nothing.
  const policy = [
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:",
    `script-src ${hashOf(code)}; style-src ${hashOf(style)}`,
    ...(script === "dashboard" ? ["connect-src 'self'"] : []),
  ].join("; ");
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${escapeMarkup(title)}</title>
<style>${style}</style>
</head>
<body>
<noscript><main><h1>${escapeMarkup(title)}</h1><pre>${escapeMarkup(plain)}</pre></main></noscript>
<div id="page"></div>
<script id="data" type="application/json">${pageJson(data)}</script>
<script>${code}</script>
</body>
</html>`;
}

/** A check or a plan, as one file that needs nothing else. */
export function reportHtml(report: ReportPage["report"], sources: readonly string[]): string {
  const data: ReportPage = { report, sources: sources.map(shownLocation) };
  const text = isPlan(report) ? planText(report, unpainted) : checkText(report, unpainted);
  // A terminal has the verdict last, and a page first.
  const cut = text.lastIndexOf("\n") + 1;
  return pageHtml({
    script: "report",
    title: titleOf(data),
    data,
    plain: `${text.slice(cut)}\n\n${text.slice(0, cut)}`,
  });
}

export function declarationsHtml(report: DeclarationsReport): string {
  const plain = declarationsText(report, unpainted, "verbose");
  return pageHtml({ script: "declarations", title: `Check of the changes since ${report.base}`, data: report, plain });
}

export function scanHtml(report: ScanReport): string {
  return pageHtml({ script: "scan", title: "Scan of installations", data: report, plain: scanText(report, unpainted) });
}

export function catalogHtml(chart: CatalogChart): string {
  const data = { ...chart, location: shownLocation(chart.location) };
  const lines = chart.channels.map((each) => `${each.package}, channel ${each.channel}: ${graphTally([each])}`);
  const plain = [...lines, "", "The pictures need JavaScript. Those of -o svg do not."].join("\n");
  return pageHtml({ script: "catalog", title: `Upgrades in ${data.location}`, data, plain });
}

export function dashboardHtml(): string {
  return pageHtml({ script: "dashboard", title: "pawl", plain: "The dashboard needs JavaScript." });
}
