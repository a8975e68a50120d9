import { groupBy, shortened } from "../../../core/primitives/index.js";
import type { ChartEdge, UpgradeGraph } from "../../../core/release/reports/catalog-report.js";
import { arrowOf, boxOf, curveOf, type Layout, type Link, layOut, sizeOf } from "./layout.js";
import { choice, type Picture, type Shape, shape } from "./shape.js";
import { countsOf, edgeName, resultOf, SIGNS, VERDICTS, versionAt } from "./verdicts.js";

/** Beyond these, lines hide each other, and the layout's time grows with the ranks that they cross. */
const MAX_LANES = 9;
const MAX_CROSSED = 600;
const STRAIGHT = 8;
const MARK = 20;

export interface ChannelPicture extends Picture {
  /** How many edges are only counted, on the version that they lead to. */
  folded: number;
}

/** The indexes of the edges on the recommended way from a node. */
export function routeEdges(chart: UpgradeGraph, start: number | undefined): number[] {
  if (start === undefined) return [];
  const stops = [start, ...(chart.routes[start] ?? [])];
  const places = new Map(stops.map((node, place) => [node, place]));
  const hops: number[] = [];
  for (const [index, { from, to }] of chart.edges.entries()) {
    const place = places.get(from);
    if (place !== undefined && stops[place + 1] === to) hops[place] ??= index;
  }
  return hops;
}

/** Whether every way from a node to the head has a blocked edge, so that the one drawn has too. */
export function isCutOff(chart: UpgradeGraph, start: number | undefined): boolean {
  return routeEdges(chart, start).some((index) => resultOf(chart, chart.edges[index] as ChartEdge).verdict === "block");
}

/** Whether these edges can run beside the column of versions and still be told apart. */
function fit({ nodes, edges }: UpgradeGraph, chosen: ReadonlySet<number>): boolean {
  const lanes = nodes.map(() => 0);
  let crossed = 0;
  for (const { from, to } of edges.filter((_, index) => chosen.has(index))) {
    for (let rank = Math.min(from, to) + 1; rank < Math.max(from, to); rank++) {
      lanes[rank] = (lanes[rank] ?? 0) + 1;
      if (++crossed > MAX_CROSSED || (lanes[rank] ?? 0) > MAX_LANES) return false;
    }
  }
  return true;
}

/** All edges if they fit. Otherwise the wanted ones, `replaces`, and if those fit, each version's shortest way onward. */
function edgesToDraw(chart: UpgradeGraph, wanted: readonly number[]): Set<number> {
  const all = chart.edges.map((edge, index) => ({ ...edge, index, span: Math.abs(edge.from - edge.to) }));
  const least = new Set([...wanted, ...all.filter(({ kind }) => kind === "replaces").map(({ index }) => index)]);
  const shortest = [...groupBy(all, ({ from }) => from).values()]
    .filter((onward) => !onward.some(({ kind }) => kind === "replaces"))
    .map((onward) => onward.reduce((best, each) => (each.span < best.span ? each : best)).index);
  return [new Set(all.keys()), new Set([...least, ...shortest])].find((chosen) => fit(chart, chosen)) ?? least;
}

/** `into` holds the edges to it that are not drawn. `onward` is its way on, if no line shows one. */
function linesOf(chart: UpgradeGraph, index: number, into: readonly ChartEdge[], onward?: ChartEdge): string[] {
  const { name, version, deprecation } = chart.nodes[index] ?? {};
  const marks = [name === chart.head && "head", deprecation && "deprecated", !version && "not in the catalog"];
  const counts = countsOf(into.map((edge) => resultOf(chart, edge).verdict));
  const signOf = (edge: ChartEdge): string => SIGNS[VERDICTS[resultOf(chart, edge).verdict].tone];
  return [
    shortened(versionAt(chart, index), 44),
    marks.filter(Boolean).join(", "),
    counts.length > 0 ? `skips: ${counts.map(({ word, count }) => `${count} ${word}`).join(", ")}` : "",
    onward ? `${signOf(onward)} to ${shortened(versionAt(chart, onward.to), 44)}` : "",
  ].filter((line, place) => place === 0 || line !== "");
}

/** Links that are not drawn, and hold the versions in one column, in order. */
function spineOf({ nodes }: UpgradeGraph, links: readonly Link[]): Link[] {
  const joined = new Set(links.filter(({ from, to }) => from === to + 1).map(({ from }) => from));
  return [...nodes.keys()]
    .slice(1)
    .filter((from) => !joined.has(from))
    .map((from) => ({ from, to: from - 1, weight: STRAIGHT }));
}

function edgeShape(chart: UpgradeGraph, index: number, line: Layout["lines"][number], isRouted: boolean): Shape {
  const edge = chart.edges[index] as ChartEdge;
  const { tone, word } = VERDICTS[resultOf(chart, edge).verdict];
  const label = `${edgeName(chart, edge)} (${edge.kind}): ${word}${isRouted ? ", on the recommended path" : ""}`;
  const { x, y } = line.middle;
  return choice(`edge-${index}`, label, `edge ${tone} ${edge.kind}${isRouted ? " routed" : ""}`, [
    shape("path", { class: "band", d: curveOf(line.points) }),
    ...arrowOf(line.points),
    shape("circle", { cx: x, cy: y, r: MARK / 2 }),
    shape("text", { x, y: y + 4 }, SIGNS[tone]),
  ]);
}

/** A channel with its head on top, and the recommended way from `start` drawn out. */
export function channelPicture(chart: UpgradeGraph, start = chart.oldest): ChannelPicture {
  const route = routeEdges(chart, start);
  const drawn = edgesToDraw(chart, route);
  const folded = groupBy(
    chart.edges.filter((_, index) => !drawn.has(index)),
    ({ to }) => to,
  );

  const links = chart.edges.flatMap((edge, index) =>
    drawn.has(index) ? [{ ...edge, index, weight: edge.from === edge.to + 1 ? STRAIGHT : 1 }] : [],
  );
  const leaving = new Set(links.map(({ from }) => from));
  const onward = groupBy(
    chart.edges.filter(({ from }) => !leaving.has(from)),
    ({ from }) => from,
  );
  const texts = chart.nodes.map((_, index) => {
    const ways = onward.get(index);
    return linesOf(
      chart,
      index,
      folded.get(index) ?? [],
      ways?.find(({ to }) => to === chart.routes[index]?.[0]) ?? ways?.[0],
    );
  });
  const { width, height, boxes, lines } = layOut(texts.map(sizeOf), [...links, ...spineOf(chart, links)], "BT", MARK);
  const stops = new Set(start === undefined ? [] : [start, ...(chart.routes[start] ?? [])]);
  const nodes = boxes.map((box, index) => {
    const text = texts[index] ?? [];
    const look = `box${chart.nodes[index]?.version ? "" : " faint"}${stops.has(index) ? " routed" : ""}`;
    return choice(`node-${index}`, `Version ${text.join(", ")}`, look, boxOf(box, text));
  });
  const edges = lines.slice(0, links.length).map((line, place) => {
    const index = links[place]?.index ?? 0;
    return edgeShape(chart, index, line, route.includes(index));
  });
  return { width, height, shapes: [...edges, ...nodes], folded: chart.edges.length - drawn.size };
}

export const LEGEND = [
  Object.values(VERDICTS)
    .map(({ tone, word }) => `${SIGNS[tone]} ${word}`)
    .join("  ·  "),
  "Solid: replaces. Dashed: skips. Dotted: skipRange. Thick: the recommended path.",
];
