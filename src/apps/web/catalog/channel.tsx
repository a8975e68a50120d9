import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { counted } from "../../../core/primitives/wording.js";
import type { EdgeResult, UpgradeGraph } from "../../../core/release/reports/catalog-report.js";
import { channelPicture, isCutOff, LEGEND, routeEdges } from "../../report/picture/channel-picture.js";
import { edgeName, resultOf, VERDICTS, versionAt } from "../../report/picture/verdicts.js";
import { Drawing, usePanel } from "../parts/drawing.js";
import { Findings, findingMatches, findingWords, Gaps } from "../parts/findings.js";
import { Empty, Section } from "../parts/frame.js";
import { Fold, Paged } from "../parts/lists.js";
import { Badge } from "../parts/marks.js";
import { matches, mentions, restOf, textsOf } from "../parts/search.js";

const GRAVITY = Object.keys(VERDICTS);

/** All that is shown of an upgrade's result. */
export function resultWords({ verdict, findings, notChecked }: EdgeResult): string {
  return [VERDICTS[verdict].word, ...findings.map(findingWords), ...textsOf(notChecked)].join(" ");
}

interface ListProps {
  chart: UpgradeGraph;
  title: string;
  /** Indexes of the chart's edges. */
  edges: number[];
  onChoose: (target: string) => void;
}

function EdgeList({ chart, title, edges, onChoose }: ListProps): VNode | null {
  if (edges.length === 0) return null;
  const row = (index: number): VNode | undefined => {
    const edge = chart.edges[index];
    if (!edge) return undefined;
    const { tone, word } = VERDICTS[resultOf(chart, edge).verdict];
    return (
      <li>
        <button type="button" onClick={() => onChoose(`edge-${index}`)}>
          {edgeName(chart, edge)}
        </button>{" "}
        <Badge tone={tone}>{word}</Badge> <span class="soft">{edge.kind}</span>
      </li>
    );
  };
  return (
    <>
      <h3>{title}</h3>
      <Paged items={edges} size={10}>
        {(page) => <ul class="card rows">{page.map(row)}</ul>}
      </Paged>
    </>
  );
}

function EdgeFindings({ chart, index, query }: { chart: UpgradeGraph; index: number; query: string }): VNode | null {
  const edge = chart.edges[index];
  if (!edge) return null;
  const { verdict, findings, notChecked } = resultOf(chart, edge);
  const { tone, word } = VERDICTS[verdict];
  const rest = restOf(query, chart.package, chart.channel, edgeName(chart, edge), word, edge.kind);
  const narrows = findings.some((finding) => findingMatches(rest, finding));
  return (
    <>
      <h3>
        {edgeName(chart, edge)} <Badge tone={tone}>{word}</Badge> <span class="soft">{edge.kind}</span>
      </h3>
      {verdict !== "unchecked" && <Findings findings={findings} query={narrows ? rest : ""} />}
      {notChecked.length > 0 && (
        <Fold
          open={verdict === "unchecked" || mentions(rest, textsOf(notChecked).join(" "))}
          summary={`${counted(notChecked.length, "thing")} not checked`}
        >
          {() => <Gaps notChecked={notChecked} />}
        </Fold>
      )}
    </>
  );
}

/** The gravest first. */
function edgesWhere(chart: UpgradeGraph, test: (edge: UpgradeGraph["edges"][number]) => boolean): number[] {
  return chart.edges
    .flatMap((edge, index) => (test(edge) ? [{ index, rank: GRAVITY.indexOf(resultOf(chart, edge).verdict) }] : []))
    .sort((a, b) => a.rank - b.rank)
    .map(({ index }) => index);
}

/** The upgrades that a search finds. None if it names only the channel. */
function foundEdges(chart: UpgradeGraph, query: string): number[] {
  const inner = restOf(query, chart.package, chart.channel);
  if (inner === "") return [];
  const rests = chart.results.map((result) => restOf(inner, resultWords(result)));
  return edgesWhere(chart, (edge) => matches(rests[edge.result] ?? inner, edgeName(chart, edge), edge.kind));
}

function Ways({
  chart,
  start,
  found,
  onChoose,
}: Pick<ListProps, "chart" | "onChoose"> & { start?: number; found: number[] }): VNode {
  const route = routeEdges(chart, start);
  const from = versionAt(chart, start ?? -1);
  const hasNoWay = isCutOff(chart, start);
  const lists: [string, number[]][] = [
    ["Found", found],
    [`${hasNoWay ? "The path that OLM takes" : "Recommended path"} from ${from}`, route],
    ["Blocked in this channel", edgesWhere(chart, (edge) => resultOf(chart, edge).verdict === "block")],
    [`Upgrades from ${from}`, edgesWhere(chart, (edge) => edge.from === start)],
    [`Upgrades to ${from}`, edgesWhere(chart, (edge) => edge.to === start)],
  ];
  const node = chart.nodes[start ?? -1];
  return (
    <>
      {node?.deprecation && (
        <p>
          <Badge tone="warn">deprecated</Badge> {node.deprecation}
        </p>
      )}
      {node && route.length === 0 && (
        <Empty>
          {node.name === chart.head ? `${from} is the head.` : `No upgrade leads from ${from} to the head.`}
        </Empty>
      )}
      {hasNoWay && (
        <p>
          <Badge tone="bad">no clear path</Badge> Every way from {from} to the head has a blocked upgrade.
        </p>
      )}
      {lists.map(([title, edges]) => (
        <EdgeList key={title} chart={chart} title={title} edges={edges} onChoose={onChoose} />
      ))}
    </>
  );
}

export function Channel({ chart, query }: { chart: UpgradeGraph; query: string }): VNode {
  const [start, setStart] = useState(chart.oldest);
  const [choice, setChoice] = useState<{ edge?: number; query: string }>();
  const found = useMemo(() => foundEdges(chart, query), [chart, query]);
  // A new search shows its first match, until the reader chooses another.
  const edge = choice?.query === query ? choice.edge : found[0];
  const picture = useMemo(() => channelPicture(chart, start), [chart, start]);
  const onChoose = (target: string): void => {
    const [kind, index] = target.split("-");
    setChoice({ edge: kind === "edge" ? Number(index) : undefined, query });
    if (kind === "node") setStart(Number(index));
  };
  const panel = usePanel(`${edge} ${start}`);
  const chosen = [`edge-${edge}`, `node-${start}`].find((target) =>
    picture.shapes.some((each) => each.target === target),
  );
  return (
    <Section id="graph" title={`${chart.package}, channel ${chart.channel}`}>
      <p class="soft">
        {LEGEND[1]} Choose an upgrade for its findings, or a version for its path.
        {picture.folded > 0 &&
          ` Of the skips, ${picture.folded} are not drawn, but counted on the version that they lead to, which lists them.`}
      </p>
      <div class="split">
        <Drawing
          picture={picture}
          label={`${counted(chart.nodes.length, "version")} and their upgrades`}
          chosen={chosen}
          onChoose={onChoose}
        />
        <aside ref={panel} aria-label="Details">
          <p class="filters">
            <label>
              Path from{" "}
              <select value={start} onChange={(event) => onChoose(`node-${event.currentTarget.value}`)}>
                {chart.nodes.map((_, index) => (
                  <option value={index}>{versionAt(chart, index)}</option>
                ))}
              </select>
            </label>
          </p>
          <div aria-live="polite">
            {edge !== undefined && <EdgeFindings key={edge} chart={chart} index={edge} query={query} />}
          </div>
          <Ways chart={chart} start={start} found={found} onChoose={onChoose} />
        </aside>
      </div>
    </Section>
  );
}
