import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { groupBy } from "../../../core/primitives/group-by.js";
import { counted } from "../../../core/primitives/wording.js";
import type { CatalogChart, UpgradeGraph } from "../../../core/release/reports/catalog-report.js";
import { countsOf, graphTally, resultOf, type Tone, verdictsIn } from "../../report/picture/verdicts.js";
import { SEVERITIES } from "../parts/findings.js";
import { Bar, Empty, Section } from "../parts/frame.js";
import { Table } from "../parts/lists.js";
import { Badge, Banner } from "../parts/marks.js";
import { mount } from "../parts/mount.js";
import { matches, Search } from "../parts/search.js";
import { Channel, resultWords } from "./channel.js";

interface Entry {
  chart: UpgradeGraph;
  counts: ReturnType<typeof countsOf>;
  text: string;
}

const TONES = ["bad", "warn", "unknown", "good"];
const rankOf = ({ counts }: Entry): number => TONES.indexOf(counts[0]?.tone ?? "good");

/** The gravest first, and of those a default channel. */
function entriesOf(channels: UpgradeGraph[]): Entry[] {
  return channels
    .map((chart) => {
      const versions = chart.nodes.map(
        ({ name, deprecation }) => `${name} ${deprecation ? `deprecated ${deprecation}` : ""}`,
      );
      const kinds = new Set(chart.edges.map(({ kind }) => kind));
      const text = [
        chart.package,
        chart.channel,
        chart.isDefault ? "default" : "",
        ...versions,
        ...kinds,
        ...chart.results.map(resultWords),
      ].join(" ");
      return { chart, counts: countsOf(verdictsIn([chart])), text };
    })
    .sort(
      (a, b) =>
        rankOf(a) - rankOf(b) ||
        a.chart.package.localeCompare(b.chart.package) ||
        Number(b.chart.isDefault) - Number(a.chart.isDefault),
    );
}

function summaryOf(channels: UpgradeGraph[]): { title: string; tone?: Tone; why?: string } {
  const [unchecked] = channels.flatMap((chart) =>
    chart.edges
      .filter(({ from }) => chart.nodes[from]?.version)
      .map((edge) => resultOf(chart, edge))
      .filter(({ verdict }) => verdict === "unchecked"),
  );
  return {
    title: graphTally(channels),
    tone: countsOf(verdictsIn(channels))[0]?.tone,
    why: unchecked?.notChecked[0]?.why,
  };
}

function Catalog({ catalog: { location, channels, problems } }: { catalog: CatalogChart }): VNode {
  const entries = useMemo(() => entriesOf(channels), [channels]);
  const whole = useMemo(() => summaryOf(channels), [channels]);
  const [query, setQuery] = useState("");
  const [chosen, setChosen] = useState<Entry>();
  const shown = entries.filter(({ text }) => matches(query, text));
  const current = chosen && shown.includes(chosen) ? chosen : shown[0];
  const isBroken = problems.some(({ severity }) => severity === "error");
  return (
    <>
      <Bar>
        <nav aria-label="Sections">
          <a href="#graph">Upgrade graph</a>
          {problems.length > 0 && (
            <a href="#problems">
              Problems <span class="soft">{problems.length}</span>
            </a>
          )}
        </nav>
        <Search query={query} onQuery={setQuery} />
      </Bar>
      <main>
        <Banner tone={isBroken ? "bad" : (whole.tone ?? "unknown")} title={`${whole.title}.`}>
          <p>
            {counted(groupBy(channels, (chart) => chart.package).size, "package")} with{" "}
            {counted(channels.length, "channel")} in {location}.
            {problems.length > 0 && (
              <>
                {" "}
                The catalog itself has <a href="#problems">{counted(problems.length, "problem")}</a>.
              </>
            )}
          </p>
          {whole.why && <p>The first that is not checked: {whole.why}.</p>}
        </Banner>
        {entries.length > 1 && shown.length > 0 && (
          <Table
            rows={shown}
            size={6}
            columns={{
              Package: ({ chart }) => chart.package,
              Channel: (entry) => (
                <button type="button" aria-pressed={entry === current} onClick={() => setChosen(entry)}>
                  {entry.chart.channel}
                  {entry.chart.isDefault && " (default)"}
                </button>
              ),
              Versions: ({ chart }) => chart.nodes.filter(({ version }) => version).length,
              Upgrades: ({ counts }) =>
                counts.length === 0
                  ? "none"
                  : counts.map(({ tone, count, word }) => (
                      <>
                        <Badge tone={tone}>{`${count} ${word}`}</Badge>{" "}
                      </>
                    )),
            }}
          />
        )}
        {current ? (
          <Channel key={entries.indexOf(current)} chart={current.chart} query={query} />
        ) : (
          <Empty>No channel matches.</Empty>
        )}
        {problems.length > 0 && (
          <Section id="problems" title="Problems of the catalog">
            <Table
              rows={problems.filter(({ severity, message }) => matches(query, severity, message))}
              columns={{
                Severity: ({ severity }) => <Badge {...SEVERITIES[severity]}>{severity}</Badge>,
                Problem: ({ message }) => message,
              }}
            />
          </Section>
        )}
      </main>
    </>
  );
}

mount((catalog: CatalogChart) => <Catalog catalog={catalog} />);
