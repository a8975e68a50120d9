import type { Severity } from "../../core/release/finding.js";
import type { ScanReport } from "../../core/release/reports/scan-report.js";
import { findingMarkdown, gapsMarkdown } from "./check-markdown.js";
import { escaped, folded, markdownTable } from "./markdown.js";
import { paragraphs } from "./progress-text.js";
import { findingsOfRow, scanGaps, scanHeading, scanLine, scanRows } from "./scan-text.js";

/** The table, the errors, and the warnings folded away. */
export function scanMarkdown(report: ScanReport): string {
  const sections = (severity: Severity): string[] =>
    report.installations.flatMap((row) => {
      const findings = findingsOfRow(row).filter((each) => each.severity === severity);
      const blocks = findings.map((finding) => findingMarkdown(finding, { namesObject: true }));
      return blocks.length > 0 ? [`### ${escaped(scanHeading(row, report))}`, ...blocks] : [];
    });
  const gaps = scanGaps(report);
  return paragraphs(
    `## ${scanLine(report)}`,
    report.installations.length > 0 ? markdownTable(scanRows(report)) : "",
    ...sections("error"),
    ...folded("Warnings", sections("warning")),
    ...(gaps.length > 0 ? ["### Not checked", gapsMarkdown(gaps)] : []),
  );
}
