import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatOrigin } from "../../../core/primitives/errors.js";
import { counted } from "../../../core/primitives/wording.js";
import type { CheckedDeclaration, DeclarationsReport } from "../../../core/release/reports/declarations-report.js";
import { verdictLine } from "../../report/check-text.js";
import { changeCell, declarationName, placeOfDeclaration, tallyLine } from "../../report/declarations-text.js";
import { verdictCell } from "../../report/verdict-cell.js";
import { Findings, Gaps, VERDICT_TONES } from "../parts/findings.js";
import { Bar, Empty, Section } from "../parts/frame.js";
import { Fold, Table } from "../parts/lists.js";
import { Badge, Banner } from "../parts/marks.js";
import { mount } from "../parts/mount.js";
import { matches, restOf, Search } from "../parts/search.js";
import { Diff } from "../report/diff.js";

function Declaration({
  declaration,
  id,
  query,
}: {
  declaration: CheckedDeclaration;
  id: string;
  query: string;
}): VNode {
  const title = `${declarationName(declaration)}, ${changeCell(declaration)}`;
  const inner = restOf(query, title, verdictCell(declaration), formatOrigin(declaration.origin));
  return (
    <Section id={id} title={title}>
      <Findings findings={declaration.findings} query={inner} />
      <Diff changes={declaration.changes} query={inner} />
    </Section>
  );
}

function Declarations({ report }: { report: DeclarationsReport }): VNode {
  const [query, setQuery] = useState("");
  const { declarations } = report;
  const idOf = (declaration: CheckedDeclaration): string => `installation-${declarations.indexOf(declaration) + 1}`;
  const unchanged = report.unchanged.filter((each) =>
    matches(query, declarationName(each), formatOrigin(each.origin), ...(each.unresolved ?? [])),
  );
  return (
    <>
      <Bar>
        <nav aria-label="Sections">
          <a href="#verdicts">Verdicts</a>
          <a href="#not-checked">Not checked</a>
          <a href="#unchanged">Unchanged</a>
        </nav>
        <Search query={query} onQuery={setQuery} />
      </Bar>
      <main>
        <Banner tone={VERDICT_TONES[report.verdict]} title={verdictLine(report)}>
          <p>{tallyLine(report)}</p>
        </Banner>
        <Section id="verdicts" title="Verdicts">
          {declarations.length === 0 ? (
            <Empty>No installation changes.</Empty>
          ) : (
            <Table
              rows={declarations}
              columns={{
                Installation: (each) => <a href={`#${idOf(each)}`}>{declarationName(each)}</a>,
                Change: changeCell,
                Verdict: (each) => <Badge tone={VERDICT_TONES[each.verdict]}>{verdictCell(each)}</Badge>,
                "Declared at": (each) => <code>{placeOfDeclaration(each, declarations)}</code>,
              }}
            />
          )}
        </Section>
        {declarations.map((each) => (
          <Declaration declaration={each} id={idOf(each)} query={query} />
        ))}
        <Section id="not-checked" title="Not checked">
          <Gaps notChecked={report.notChecked} query={query} />
        </Section>
        <Section id="unchanged" title="Unchanged">
          <Fold open={query !== ""} summary={counted(unchanged.length, "installation")}>
            {() => (
              <Table
                rows={unchanged}
                columns={{
                  Installation: declarationName,
                  "Declared at": (each) => <code>{placeOfDeclaration(each, report.unchanged)}</code>,
                  Unresolved: ({ unresolved }) => unresolved?.join("; "),
                }}
              />
            )}
          </Fold>
        </Section>
      </main>
    </>
  );
}

mount((report: DeclarationsReport) => <Declarations report={report} />);
