import { CRD, isKind } from "../../core/k8s/kinds.js";
import { fullNameOf } from "../../core/k8s/object.js";
import { counted, groupBy } from "../../core/primitives/index.js";
import type { Finding, Verdict } from "../../core/release/finding.js";
import { bySeverity } from "../../core/release/finding.js";
import type { CheckedDeclaration, DeclarationsReport } from "../../core/release/reports/declarations-report.js";
import type { ObjectChange } from "../../core/release/reports/plan-report.js";
import { findingMarkdown, gapsMarkdown, omissionLine } from "./check-markdown.js";
import { verdictLine } from "./check-text.js";
import { declarationName, declarationRows, placeOfDeclaration, tallyLine } from "./declarations-text.js";
import { isNote } from "./findings-text.js";
import { code, codeBlock, escaped, fitting, folded, markdownTable } from "./markdown.js";
import { paragraphs } from "./progress-text.js";
import { printable, printableLine } from "./terminal-text.js";
import { shortDiff } from "./value-diff.js";

/** GitHub refuses a comment of over 65,536 characters. The diff gets what the rest leaves of that. */
const MAX_LENGTH = 62_000;
const MAX_TABLE_LENGTH = 12_000;
const MAX_FINDINGS_LENGTH = 35_000;
const MAX_GAPS_LENGTH = 5000;
const MAX_FIELDS = 30;

const SIGNS: Record<Verdict, string> = { block: "❌", warn: "⚠️", pass: "✅" };

function headingOf(declaration: CheckedDeclaration, report: DeclarationsReport): string {
  return `### ${code(declarationName(declaration))} (${code(placeOfDeclaration(declaration, report.declarations))})`;
}

/** The gravest findings that fit, under their declarations. */
function findingBlocks(report: DeclarationsReport): string[] {
  const textOf = (finding: Finding): string => findingMarkdown(finding, { namesObject: true });
  const all = report.declarations
    .flatMap((declaration) => declaration.findings.map((finding) => ({ finding, declaration })))
    .sort((a, b) => bySeverity(a.finding, b.finding));
  const shown = fitting(
    all,
    MAX_FINDINGS_LENGTH,
    ({ finding, declaration }) => textOf(finding) + headingOf(declaration, report),
  );
  const sections = (some: typeof all): string[] =>
    [...groupBy(some, ({ declaration }) => declaration)].flatMap(([declaration, group]) => [
      headingOf(declaration, report),
      ...group.map(({ finding }) => textOf(finding)),
    ]);
  const notes = shown.filter(({ finding }) => isNote(finding));
  return [
    ...sections(shown.filter(({ finding }) => !isNote(finding))),
    ...folded(counted(notes.length, "note"), sections(notes)),
    omissionLine(all.length - shown.length, "finding"),
  ];
}

function diffOf({ object, change, fields }: ObjectChange): string {
  const name = printableLine(fullNameOf(object));
  if (change !== "update") return `${change === "delete" ? "-" : "+"} ${name}`;
  const lines = fields
    .slice(0, MAX_FIELDS)
    .flatMap(({ path, before, after }) => [
      `  ${printableLine(path)}`,
      ...shortDiff(before, after).map(({ mark, text }) => `${mark}   ${printable(text)}`),
    ]);
  const rest = fields.length > MAX_FIELDS ? [`  and ${counted(fields.length - MAX_FIELDS, "more field")}`] : [];
  return [`@@ ${name} @@`, ...lines, ...rest].join("\n");
}

/** Each declaration gets an equal share, and its CRDs come last, so that one large schema crowds out nothing. */
function diffBlocks(report: DeclarationsReport, room: number): string[] {
  const changed = report.declarations.filter(({ changes }) => changes.length > 0);
  const blocks = changed.map((declaration) => {
    const heading = headingOf(declaration, report);
    const crdsLast = declaration.changes.toSorted(
      (a, b) => Number(isKind(a.object, CRD)) - Number(isKind(b.object, CRD)),
    );
    const shown = fitting(crdsLast.map(diffOf), Math.max(1000, room / changed.length) - heading.length - 100, String);
    const diff = shown.length > 0 ? codeBlock(shown.join("\n"), "diff") : "";
    return paragraphs(heading, diff, omissionLine(crdsLast.length - shown.length, "object"));
  });
  const shown = fitting(blocks, room, String);
  const objects = changed.reduce((sum, { changes }) => sum + changes.length, 0);
  return folded(
    `Diff: ${counted(objects, "object")}`,
    blocks.length > 0 ? [...shown, omissionLine(blocks.length - shown.length, "diff")] : [],
  );
}

/** One comment for a pull request: a table of verdicts, the findings, and the diff folded away. */
export function declarationsMarkdown(report: DeclarationsReport): string {
  const rows = declarationRows(report).map((row, index) => [
    SIGNS[report.declarations[index]?.verdict ?? "pass"],
    ...row,
  ]);
  const shown = fitting(rows, MAX_TABLE_LENGTH, (row) => row.map(escaped).join(" | "));
  const gaps = fitting(report.notChecked, MAX_GAPS_LENGTH, (gap) => gapsMarkdown([gap]));
  const head = paragraphs(
    `## ${verdictLine(report)}`,
    escaped(tallyLine(report)),
    rows.length > 0 ? markdownTable([["", "Installation", "Change", "Verdict", "Declared at"], ...shown]) : "",
    omissionLine(rows.length - shown.length, "installation"),
    ...findingBlocks(report),
    ...folded(
      "Not checked",
      gaps.length > 0 ? [gapsMarkdown(gaps), omissionLine(report.notChecked.length - gaps.length, "line")] : [],
    ),
  );
  return paragraphs(head, ...diffBlocks(report, MAX_LENGTH - head.length));
}
