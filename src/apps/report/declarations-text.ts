import { counted, formatOrigin } from "../../core/primitives/index.js";
import type {
  CheckedDeclaration,
  DeclarationSummary,
  DeclarationsReport,
} from "../../core/release/reports/declarations-report.js";
import { paintedVerdict } from "./check-text.js";
import { findingsText, notCheckedText } from "./findings-text.js";
import { changesText } from "./plan-text.js";
import { paragraphs } from "./progress-text.js";
import { indentedBlock, type Painter, printableLine, table, type Verbosity } from "./terminal-text.js";
import { verdictCell } from "./verdict-cell.js";

/** `HelmRelease db/postgres` */
export function declarationName({ kind, namespace, name }: DeclarationSummary): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

export function changeCell({ change, from, to }: CheckedDeclaration): string {
  if (change !== "changed") return [change, to ?? from].filter(Boolean).join(" ");
  return from !== undefined && to !== undefined && from !== to ? `${from} → ${to}` : "changed";
}

/** One file may declare an installation for several clusters, so the scope is shown where that alone tells them apart. */
export function placeOfDeclaration(declaration: DeclarationSummary, all: readonly DeclarationSummary[]): string {
  const { origin, scope } = declaration;
  const isAlike = (other: DeclarationSummary): boolean =>
    other.scope !== scope &&
    other.origin.file === origin.file &&
    declarationName(other) === declarationName(declaration);
  return formatOrigin(origin) + (all.some(isAlike) ? ` (for ${scope || "."})` : "");
}

export function declarationRows({ declarations, unchanged }: DeclarationsReport): string[][] {
  const all = [...declarations, ...unchanged];
  return declarations.map((each) => [
    declarationName(each),
    changeCell(each),
    verdictCell(each),
    placeOfDeclaration(each, all),
  ]);
}

/** `2 of 14 installations changed since main.` */
export function tallyLine({ declarations, unchanged, base }: DeclarationsReport): string {
  const total = counted(declarations.length + unchanged.length, "installation");
  return `${declarations.length || "None"} of ${total} changed since ${/^[\da-f]{40}$/.test(base) ? base.slice(0, 12) : base}.`;
}

function unchangedText({ unchanged }: DeclarationsReport, paint: Painter): string {
  const rows = unchanged.map((each) => [
    `  ${declarationName(each)}`,
    placeOfDeclaration(each, unchanged),
    each.unresolved?.join("; ") ?? "",
  ]);
  return rows.length === 0 ? "" : `${paint("bold", "Unchanged")}\n${table(rows)}`;
}

/** The table and the verdict come last, where a terminal leaves them in view. */
export function declarationsText(report: DeclarationsReport, paint: Painter, verbosity: Verbosity = "normal"): string {
  const { declarations } = report;
  const sections = declarations.map((each) => {
    const diff = verbosity === "verbose" ? changesText(each.changes, paint, verbosity) : "";
    const body = paragraphs(
      diff,
      findingsText(
        each.findings.map((finding) => ({ ...finding, origin: undefined })),
        paint,
        verbosity,
      ),
    );
    const heading = `${declarationName(each)}, ${changeCell(each)} (${placeOfDeclaration(each, declarations)})`;
    return body && `${paint("bold", printableLine(heading))}\n\n${indentedBlock(body)}`;
  });
  const verdict = paintedVerdict(report, paint);
  if (verbosity === "quiet") return report.verdict === "block" ? paragraphs(...sections, verdict) : "";
  return paragraphs(
    verbosity === "verbose" ? unchangedText(report, paint) : "",
    ...sections,
    notCheckedText(report.notChecked, paint),
    declarations.length > 0
      ? table([["INSTALLATION", "CHANGE", "VERDICT", "DECLARED AT"], ...declarationRows(report)])
      : "",
    `${printableLine(tallyLine(report))}\n${verdict}`,
  );
}
