import { fullNameOf, keyOf } from "../../core/k8s/object.js";
import { counted, formatOrigin, groupBy, shortened } from "../../core/primitives/index.js";
import type { Finding, NotChecked } from "../../core/release/finding.js";
import type { CheckReport } from "../../core/release/installation.js";
import { installationLine, rehearsalLine, verdictLine } from "./check-text.js";
import { adviceOf, isNote, labelOf } from "./findings-text.js";
import { code, codeBlock, escaped, fitting, folded, proseBlocks } from "./markdown.js";
import { paragraphs } from "./progress-text.js";
import { indentedBlock, printable } from "./terminal-text.js";

/** GitHub refuses a comment of over 65,536 characters. */
const MAX_FINDINGS_LENGTH = 50_000;
const MAX_NOTES_LENGTH = 5000;

/** Under a heading of its object, or else with that object's name in place of its origin. */
export function findingMarkdown(finding: Finding, { namesObject = false } = {}): string {
  const { rule, object, path, origin, message } = finding;
  const place = [
    namesObject ? ` on ${code(fullNameOf(object))}` : "",
    path && ` at ${code(path)}`,
    origin && !namesObject ? ` (${code(formatOrigin(origin))})` : "",
  ].join("");
  const body = [message, ...adviceOf(finding)].flatMap(proseBlocks).join("\n\n");
  return `- **${labelOf(finding)}** ${code(rule)}${place}\n\n${indentedBlock(body)}`;
}

function findingSections(findings: readonly Finding[]): string[] {
  return [...groupBy(findings, ({ object }) => keyOf(object)).values()].flatMap((group) => [
    `### ${code(fullNameOf(group[0].object))}`,
    ...group.map((finding) => findingMarkdown(finding)),
  ]);
}

export function gapsMarkdown(notChecked: readonly NotChecked[]): string {
  return notChecked.map(({ what, why }) => `- ${escaped(`${what}: ${why}`)}`).join("\n");
}

export function omissionLine(count: number, noun: string): string {
  return count > 0 ? `Left out for length: ${counted(count, noun)}. \`-o json\` has them all.` : "";
}

/** A comment for a pull request: the verdict first, and the notes folded away. */
export function checkMarkdown(report: CheckReport): string {
  // The findings come sorted, the gravest first.
  const shown = fitting(report.findings, MAX_FINDINGS_LENGTH, (finding) => findingSections([finding]).join("\n\n"));
  const notes = shown.filter(isNote);
  const chartNotes = report.notes ? [codeBlock(printable(shortened(report.notes, MAX_NOTES_LENGTH)).trimEnd())] : [];
  return paragraphs(
    `## ${verdictLine(report)}`,
    escaped(installationLine(report)),
    escaped(rehearsalLine(report)),
    ...findingSections(shown.filter((finding) => !isNote(finding))),
    ...folded(counted(notes.length, "note"), findingSections(notes)),
    ...folded("The chart's notes", chartNotes),
    omissionLine(report.findings.length - shown.length, "finding"),
    ...(report.notChecked.length > 0 ? ["### Not checked", gapsMarkdown(report.notChecked)] : []),
  );
}
