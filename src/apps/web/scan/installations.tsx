import type { ComponentChildren, VNode } from "preact";
import type { ScannedInstallation, ScanReport } from "../../../core/release/reports/scan-report.js";
import type { Tone } from "../../report/picture/verdicts.js";
import { findingsOfRow, scanColumns, scanGaps, scanHeading, scanLine, upgradeCell } from "../../report/scan-text.js";
import { Findings, findingMatches, Gaps, VERDICT_TONES } from "../parts/findings.js";
import { Empty, Section } from "../parts/frame.js";
import { Fold, Paged, Table } from "../parts/lists.js";
import { Badge, Banner } from "../parts/marks.js";
import { matches } from "../parts/search.js";

const ORDER: readonly Tone[] = ["bad", "warn", "good", "unknown"];

function toneOf({ newest, isUpToDate }: ScannedInstallation): Tone {
  if (newest) return VERDICT_TONES[newest.verdict];
  return isUpToDate ? "good" : "unknown";
}

const rankOf = (row: ScannedInstallation): number => (row.isUpToDate ? ORDER.length : ORDER.indexOf(toneOf(row)));

/** A scan, for a file and for the dashboard. What needs attention comes first. */
export function Installations({
  report,
  query,
  children,
}: {
  report: ScanReport;
  query: string;
  children?: ComponentChildren;
}): VNode {
  const cells = scanColumns(report);
  const isNamed = (row: ScannedInstallation): boolean =>
    matches(query, ...Object.values(cells).map((cell) => cell(row)), row.package);
  const rows = report.installations
    .filter((row) => isNamed(row) || findingsOfRow(row).some((finding) => findingMatches(query, finding)))
    .sort((a, b) => rankOf(a) - rankOf(b));
  const withFindings = rows.filter((row) => findingsOfRow(row).length > 0);
  const gaps = scanGaps(report);
  return (
    <>
      <Banner tone={VERDICT_TONES[report.verdict]} title={scanLine(report)}>
        {children}
      </Banner>
      <Section id="installations" title="Installations">
        {rows.length === 0 ? (
          <Empty>{report.installations.length > 0 ? "Nothing matches." : "None."}</Empty>
        ) : (
          <Table
            rows={rows}
            columns={{ ...cells, Verdict: (row) => <Badge tone={toneOf(row)}>{upgradeCell(row)}</Badge> }}
          />
        )}
      </Section>
      {withFindings.length > 0 && (
        <Section id="findings" title="Findings">
          <Paged items={withFindings} size={25}>
            {(page) =>
              page.map((row) => (
                <Fold
                  key={`${row.context} ${row.installer} ${scanHeading(row, report)}`}
                  open={query !== "" || findingsOfRow(row).some(({ severity }) => severity === "error")}
                  summary={<strong>{scanHeading(row, report)}</strong>}
                >
                  {() => <Findings findings={findingsOfRow(row)} query={isNamed(row) ? "" : query} />}
                </Fold>
              ))
            }
          </Paged>
        </Section>
      )}
      {gaps.length > 0 && (
        <Section id="not-checked" title="Not checked">
          <Gaps notChecked={gaps} query={query} />
        </Section>
      )}
    </>
  );
}
