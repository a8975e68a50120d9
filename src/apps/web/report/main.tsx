import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { installationLine, rehearsalLine, verdictLine } from "../../report/check-text.js";
import { summaryOf } from "../../report/plan-text.js";
import { isPlan, type ReportPage, titleOf } from "../../report/report-page.js";
import { Findings, Gaps, VERDICT_TONES } from "../parts/findings.js";
import { Bar, Section } from "../parts/frame.js";
import { Fold } from "../parts/lists.js";
import { Banner } from "../parts/marks.js";
import { mount } from "../parts/mount.js";
import { mentions, Search } from "../parts/search.js";
import { Diff } from "./diff.js";
import { Permissions } from "./permissions.js";
import { PlanGraph } from "./plan-graph.js";
import { RehearsalTimeline } from "./rehearsal-timeline.js";
import { RehearsedChanges } from "./rehearsed-changes.js";
import { Schemas } from "./schemas.js";

function sectionsOf(report: ReportPage["report"], query: string): [title: string, count: number, body: VNode][] {
  const { findings, notChecked, details: { permissions = [], schemas = [] } = {} } = report;
  const ofPlan: ReturnType<typeof sectionsOf> = isPlan(report)
    ? [
        ["Steps", report.steps.length, <PlanGraph plan={report} query={query} />],
        ["Diff", report.changes.length, <Diff changes={report.changes} kept={report.kept} query={query} />],
      ]
    : [];
  const rehearsal = isPlan(report) ? undefined : report.rehearsal;
  const ofRehearsal: ReturnType<typeof sectionsOf> = rehearsal
    ? [
        [
          "Timeline",
          rehearsal.timeline?.runs.length ?? 0,
          <RehearsalTimeline timeline={rehearsal.timeline} query={query} />,
        ],
        ["Changes", rehearsal.changes.length, <RehearsedChanges changes={rehearsal.changes} query={query} />],
      ]
    : [];
  return [
    ["Findings", findings.length, <Findings findings={findings} query={query} />],
    ...ofRehearsal,
    ["Permissions", permissions.length, <Permissions changes={permissions} query={query} />],
    ["Schemas", schemas.length, <Schemas schemas={schemas} query={query} />],
    ...ofPlan,
    ["Not checked", notChecked.length, <Gaps notChecked={notChecked} query={query} />],
  ];
}

const idOf = (title: string): string => title.toLowerCase().replace(" ", "-");

function Report({ page }: { page: ReportPage }): VNode {
  const [query, setQuery] = useState("");
  const { report } = page;
  const sections = sectionsOf(report, query);
  const noReturn = isPlan(report) ? report.steps.find((step) => step.noReturn)?.noReturn : undefined;
  return (
    <>
      <Bar>
        <nav aria-label="Sections">
          {sections.map(([title, count]) => (
            <a href={`#${idOf(title)}`}>
              {title} <span class="soft">{count}</span>
            </a>
          ))}
        </nav>
        <Search query={query} onQuery={setQuery} />
      </Bar>
      <main>
        <Banner tone={VERDICT_TONES[report.verdict]} title={verdictLine(report)}>
          <p>{titleOf(page)}</p>
          <p>{isPlan(report) ? report.verdict !== "block" && summaryOf(report) : installationLine(report)}</p>
          {!isPlan(report) && report.rehearsal && <p>{rehearsalLine(report)}</p>}
          {noReturn && (
            <p>
              It has a <a href="#steps">point of no return</a>: from there on, {noReturn}.
            </p>
          )}
        </Banner>
        {report.notes && (
          <Fold open={mentions(query, report.notes)} summary="The chart's notes">
            {() => <pre class="card">{report.notes}</pre>}
          </Fold>
        )}
        {sections.map(([title, , body]) => (
          <Section id={idOf(title)} title={title}>
            {body}
          </Section>
        ))}
      </main>
    </>
  );
}

mount((page: ReportPage) => <Report page={page} />);
