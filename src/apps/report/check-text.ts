import { counted, listed } from "../../core/primitives/index.js";
import type { CheckResult, Finding, Verdict } from "../../core/release/finding.js";
import type { CheckReport } from "../../core/release/installation.js";
import { findingsText, notCheckedText } from "./findings-text.js";
import { chartNotesText, paragraphs } from "./progress-text.js";
import { type Colour, type Painter, printableLine, type Verbosity } from "./terminal-text.js";

const VERDICTS: Record<Verdict, { label: string; colour: Colour }> = {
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

/** `Blocked: 2 errors and 1 note; 1 thing not checked.` */
export function verdictLine({ verdict, findings, notChecked }: CheckResult, label = VERDICTS[verdict].label): string {
  const gaps = notChecked.length > 0 ? `; ${counted(notChecked.length, "thing")} not checked` : "";
  return `${label}: ${tally(findings)}${gaps}.`;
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

/** The verdict comes last, where a terminal leaves it in view. */
export function checkText(
  result: CheckReport,
  paint: Painter,
  verbosity: Verbosity = "normal",
  label?: string,
): string {
  const findings = findingsText(result.findings, paint, verbosity);
  const verdict = paint(VERDICTS[result.verdict].colour, verdictLine(result, label));
  if (verbosity === "quiet") return findings && paragraphs(findings, verdict);
  return paragraphs(
    printableLine(installationLine(result)),
    chartNotesText(result.notes, paint, verbosity),
    findings,
    notCheckedText(result.notChecked, paint),
    verdict,
  );
}
