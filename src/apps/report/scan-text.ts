import { counted, listed } from "../../core/primitives/index.js";
import type { Finding, NotChecked } from "../../core/release/finding.js";
import { sharedGaps, verdictOf } from "../../core/release/finding.js";
import type { ScannedInstallation, ScanReport } from "../../core/release/reports/scan-report.js";
import { VERDICTS } from "./check-text.js";
import { findingsText, notCheckedText } from "./findings-text.js";
import { paragraphs } from "./progress-text.js";
import { indentedBlock, type Painter, printableLine, table, type Verbosity } from "./terminal-text.js";
import { verdictCell } from "./verdict-cell.js";

/** Of the upgrade to its newest version. */
export function upgradeCell({ newest, isUpToDate }: ScannedInstallation): string {
  return newest ? verdictCell(newest) : isUpToDate ? "up to date" : "unknown";
}

/** Of the version that runs, on the Kubernetes version that was asked for. */
function kubeVersionCell({ findings, cure, hasKnownApis }: ScannedInstallation): string {
  if (!findings.some(({ rule, waived }) => rule === "api-removed" && !waived))
    return hasKnownApis ? "works" : "unknown";
  return cure ? `breaks, cured by ${cure}` : "breaks";
}

function hasSeveralContexts({ installations }: ScanReport): boolean {
  return new Set(installations.map(({ context }) => context)).size > 1;
}

/** By heading. */
export function scanColumns(report: ScanReport): Record<string, (row: ScannedInstallation) => string> {
  return {
    ...(hasSeveralContexts(report) && { Context: ({ context }) => context }),
    Name: ({ name }) => name,
    Namespace: ({ namespace }) => namespace,
    Installer: ({ installer }) => installer,
    Version: ({ version }) => version ?? "-",
    ...(report.kubeVersion && { [`On ${report.kubeVersion}`]: kubeVersionCell }),
    Newest: ({ newest }) => newest?.version ?? "-",
    Verdict: upgradeCell,
    Safest: ({ newest, safest }) => safest?.version ?? (newest ? "none" : "-"),
  };
}

export function scanRows(report: ScanReport): string[][] {
  const columns = scanColumns(report);
  return [Object.keys(columns), ...report.installations.map((row) => Object.values(columns).map((cell) => cell(row)))];
}

function installationName({ name, namespace, context }: ScannedInstallation, report: ScanReport): string {
  return `${name} in ${namespace}${hasSeveralContexts(report) ? ` of ${context}` : ""}`;
}

export function scanHeading(row: ScannedInstallation, report: ScanReport): string {
  return installationName(row, report) + (row.newest ? `, ${row.version} → ${row.newest.version}` : "");
}

/** Why no newer version is known is told among what was not checked. */
export function findingsOfRow({ findings, newest }: ScannedInstallation): Finding[] {
  return [...findings.filter(({ rule }) => rule !== "versions-unknown"), ...(newest?.findings ?? [])];
}

/** What many installations share is told once. */
export function scanGaps(report: ScanReport): NotChecked[] {
  const gaps = report.installations.flatMap((row) =>
    row.notChecked.map((gap) => ({ ...gap, name: installationName(row, report) })),
  );
  return [...report.notChecked, ...sharedGaps(gaps)];
}

/** `7 installations: 1 blocked, 2 ready to upgrade, 3 up to date and 1 unknown.` */
export function scanLine({ installations, kubeVersion }: ScanReport): string {
  if (installations.length === 0) return "No installations were found.";
  const states = { block: "blocked", warn: "with warnings", pass: "ready to upgrade" };
  const stateOf = (row: ScannedInstallation): string => (row.newest ? states[row.newest.verdict] : upgradeCell(row));
  const counts = [...Object.values(states), "up to date", "unknown"].flatMap((state) => {
    const count = installations.filter((row) => stateOf(row) === state).length;
    return count > 0 ? `${count} ${state}` : [];
  });
  const breaking = installations.filter(({ findings }) => verdictOf(findings) === "block").length;
  const onTarget = kubeVersion ? ` ${breaking || "None"} would break on Kubernetes ${kubeVersion}.` : "";
  return `${counted(installations.length, "installation")}: ${listed(counts, counts.length)}.${onTarget}`;
}

/** The table comes last, where a terminal leaves it in view. Only errors stand above it, unless all is asked for. */
export function scanText(report: ScanReport, paint: Painter, verbosity: Verbosity = "normal"): string {
  const sections = report.installations.map((row) => {
    const body = findingsText(findingsOfRow(row), paint, verbosity === "verbose" ? verbosity : "quiet");
    return body && `${paint("bold", printableLine(scanHeading(row, report)))}\n\n${indentedBlock(body)}`;
  });
  const summary = paint(VERDICTS[report.verdict].colour, scanLine(report));
  if (verbosity === "quiet") return report.verdict === "block" ? paragraphs(...sections, summary) : "";
  const [headings = [], ...rows] = scanRows(report);
  const hasWarnings = verbosity === "normal" && report.installations.some(({ newest }) => newest?.verdict === "warn");
  return paragraphs(
    ...sections,
    notCheckedText(scanGaps(report), paint),
    rows.length > 0 ? table([headings.map((heading) => heading.toUpperCase()), ...rows]) : "",
    summary + (hasWarnings ? " --verbose shows the warnings." : ""),
  );
}
