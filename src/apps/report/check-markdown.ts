import { fullNameOf, keyOf } from "../../core/k8s/object.js";
import { counted, formatOrigin, groupBy, shortened } from "../../core/primitives/index.js";
import type { Finding } from "../../core/release/finding.js";
import type { CheckReport } from "../../core/release/installation.js";
import { installationLine, rehearsalLine, verdictLine } from "./check-text.js";
import { adviceOf, isNote, labelOf } from "./findings-text.js";
import { printable, printableLine } from "./terminal-text.js";

/** GitHub refuses a comment of over 65,536 characters. */
const MAX_FINDINGS_LENGTH = 50_000;
const MAX_NOTES_LENGTH = 5000;

/** The word joiner keeps a host from making a mention, an issue reference or a link of what a manifest says. */
function escaped(text: string): string {
  return printableLine(text)
    .replace(/[\\`*_[\]<>&|~$]|^[-+=#]|(?<=^\d+)[.)]/g, "\\$&")
    .replace(/[@#](?=\w)|:(?=\/\/)|www(?=\.)/g, "$&&#8288;");
}

function fenceFor(text: string, shortest: number): string {
  const runs = text.match(/`+/g) ?? [];
  return "`".repeat(runs.reduce((length, run) => Math.max(length, run.length + 1), shortest));
}

function code(text: string): string {
  const line = printableLine(text);
  const [fence, gap] = [fenceFor(line, 1), line.includes("`") ? " " : ""];
  return `${fence}${gap}${line}${gap}${fence}`;
}

/** The lines after the first, such as a rule that is ready to apply, keep their layout. */
function paragraphs(text: string): string[] {
  const [first = "", ...rest] = printable(text).trimEnd().split("\n");
  const block = rest.join("\n");
  const fence = fenceFor(block, 3);
  return rest.length === 0 ? [escaped(first)] : [escaped(first), `${fence}\n${block}\n${fence}`];
}

function findingMarkdown(finding: Finding): string {
  const { rule, path, origin, message } = finding;
  const place = [path && ` at ${code(path)}`, origin && ` (${code(formatOrigin(origin))})`].join("");
  const body = [message, ...adviceOf(finding)].flatMap(paragraphs).join("\n\n");
  return `- **${labelOf(finding)}** ${code(rule)}${place}\n\n${body.replace(/^(?=.)/gm, "  ")}`;
}

function sections(findings: readonly Finding[]): string[] {
  return [...groupBy(findings, ({ object }) => keyOf(object)).values()].flatMap((group) => [
    `### ${code(fullNameOf(group[0].object))}`,
    ...group.map(findingMarkdown),
  ]);
}

/** The gravest findings that fit. They come sorted. */
function fitting(findings: readonly Finding[]): Finding[] {
  let length = 0;
  return findings.filter((finding) => (length += sections([finding]).join("\n\n").length + 2) <= MAX_FINDINGS_LENGTH);
}

/** A comment for a pull request: the verdict first, and the notes folded away. */
export function checkMarkdown(report: CheckReport): string {
  const shown = fitting(report.findings);
  const notes = shown.filter(isNote);
  const omitted = report.findings.length - shown.length;
  const gaps = report.notChecked.map(({ what, why }) => `- ${escaped(`${what}: ${why}`)}`);
  return [
    `## ${verdictLine(report)}`,
    escaped(installationLine(report)),
    escaped(rehearsalLine(report)),
    ...sections(shown.filter((finding) => !isNote(finding))),
    ...(notes.length > 0
      ? [`<details><summary>${counted(notes.length, "note")}</summary>`, ...sections(notes), "</details>"]
      : []),
    ...(report.notes
      ? [
          "<details><summary>The chart's notes</summary>",
          ...paragraphs(`\n${shortened(report.notes, MAX_NOTES_LENGTH)}`),
          "</details>",
        ]
      : []),
    omitted > 0 ? `Left out for length: ${counted(omitted, "finding")}. \`-o json\` has them all.` : "",
    ...(gaps.length > 0 ? ["### Not checked", gaps.join("\n")] : []),
  ]
    .filter((part) => part !== "")
    .join("\n\n");
}
