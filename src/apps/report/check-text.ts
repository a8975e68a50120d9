import { fullNameOf } from "../../core/k8s/object.js";
import { counted, groupBy, listed } from "../../core/primitives/index.js";
import type { CheckResult, Finding, Verdict } from "../../core/release/finding.js";
import type { CheckReport, RehearsedChange } from "../../core/release/installation.js";
import { findingsText, notCheckedText } from "./findings-text.js";
import { chartNotesText, paragraphs } from "./progress-text.js";
import { type Colour, type Painter, printableLine, type Verbosity } from "./terminal-text.js";

export const VERDICTS: Record<Verdict, { label: string; colour: Colour }> = {
  pass: { label: "Passed", colour: "green" },
  warn: { label: "Passed with warnings", colour: "yellow" },
  block: { label: "Blocked", colour: "red" },
};

function tally(findings: readonly Finding[]): string {
  const count = (test: (finding: Finding) => boolean): number => findings.filter(test).length;
  const counts: [number, string][] = [
    [count(({ severity }) => severity === "error"), "error"],
    [count(({ severity }) => severity === "warning"), "warning"],
    [count(({ severity, waived }) => severity === "info" && !waived), "note"],
    [count(({ waived }) => waived !== undefined), "waived finding"],
  ];
  const parts = counts.filter(([number]) => number > 0).map(([number, noun]) => counted(number, noun));
  return parts.length > 0 ? listed(parts, parts.length) : "no findings";
}

function labelOfVerdict({ verdict, findings, rehearsal }: CheckReport): string {
  if (verdict === "warn" && findings.length === 0) return "Inconclusive";
  return verdict !== "block" && rehearsal?.conclusive === false ? "Inconclusive" : VERDICTS[verdict].label;
}

/** `Blocked: 2 errors and 1 note; 1 thing not checked.` */
export function verdictLine(report: CheckReport, label = labelOfVerdict(report)): string {
  const { findings, notChecked } = report;
  const gaps = notChecked.length > 0 ? `; ${counted(notChecked.length, "thing")} not checked` : "";
  return `${label}: ${tally(findings)}${gaps}.`;
}

export function paintedVerdict(report: CheckReport, paint: Painter, label?: string): string {
  return paint(VERDICTS[report.verdict].colour, verdictLine(report, label));
}

const CONCLUSIONS = { pass: "Nothing found stuck", warn: "Possibly stuck", block: "Stuck" };

/** A verdict in the words of `doctor`. */
export function conclusionOf({ verdict, notChecked }: CheckResult): string {
  return verdict === "pass" && notChecked.length > 0 ? "Inconclusive" : CONCLUSIONS[verdict];
}

/** What the source was checked against, and whose upgrade was judged. Empty offline, unless an installer was chosen. */
export function installationLine({ installation, installedBy, upgradedBy }: CheckReport): string {
  if (!installation) return upgradedBy ? `Checked for ${upgradedBy.description}.` : "";
  const { installer, namespace } = installation;
  if (!installer) return `No such release was found, so this is checked as a first install in ${namespace}.`;
  const method = upgradedBy ? `, for ${upgradedBy.description}` : "";
  return `Checked against ${installer.name ? installedBy : `what ${installedBy} installed`}${method}.`;
}

/** `Rehearsed in 38 s. The new version changed 2 objects: 1 updated and 1 restarted.` */
export function rehearsalLine({ rehearsal }: CheckReport): string {
  if (!rehearsal) return "";
  const { changes, conclusive, seconds } = rehearsal;
  const counts = [...groupBy(changes, ({ effect }) => effect)].map(([effect, same]) => `${same.length} ${effect}`);
  const outcome = `changed ${changes.length > 0 ? `${counted(changes.length, "object")}: ${listed(counts, 5)}` : "nothing"}`;
  return `Rehearsed in ${Math.round(seconds)} s.${conclusive || changes.length > 0 ? ` The new version's code ${outcome}.` : ""}`;
}

const MAX_CHANGES = 10;

function changeLine({ object, effect, path }: RehearsedChange): string {
  return `${effect} ${fullNameOf(object)}${path ? ` (${path})` : ""}`;
}

export function rehearsalText(report: CheckReport, verbosity: Verbosity): string {
  const changes = report.rehearsal?.changes ?? [];
  const shown = verbosity === "verbose" ? changes : changes.slice(0, MAX_CHANGES);
  const rest = shown.length < changes.length ? [`and ${changes.length - shown.length} more (--verbose shows all)`] : [];
  return [rehearsalLine(report), ...[...shown.map(changeLine), ...rest].map((line) => `  ${printableLine(line)}`)].join(
    "\n",
  );
}

/** The verdict comes last, where a terminal leaves it in view. */
export function checkText(
  result: CheckReport,
  paint: Painter,
  verbosity: Verbosity = "normal",
  label?: string,
): string {
  const findings = findingsText(result.findings, paint, verbosity);
  const verdict = paintedVerdict(result, paint, label);
  if (verbosity === "quiet") return findings && paragraphs(findings, verdict);
  return paragraphs(
    printableLine(installationLine(result)),
    chartNotesText(result.notes, paint, verbosity),
    rehearsalText(result, verbosity),
    findings,
    notCheckedText(result.notChecked, paint),
    verdict,
  );
}
