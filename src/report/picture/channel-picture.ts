import type { ChannelChart, ChartEdge } from "../../model/catalog-report.js";
import { groupBy } from "../../model/group-by.js";
import { shortened } from "../../model/wording.js";
import { arrowOf, boxOf, curveOf, layOut, type Layout, sizeOf } from "./layout.js";
import { choice, type Picture, type Shape, shape } from "./shape.js";
import { countsOf, edgeName, resultOf, SIGNS, VERDICTS, versionAt } from "./verdicts.js";

/** Beyond these, lines hide each other, and the layout's time grows with the ranks that they cross. */
const MOST_SHORTCUTS = 30;
const MOST_CROSSED = 400;
const MARK = 20;

export interface ChannelPicture extends Picture {
  /** How many edges are only counted, on the version that they lead to. */
  folded: number;
}

/** The indexes of the edges on the recommended way from a node. */
export function routeEdges(chart: ChannelChart, start: number | undefined): number[] {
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
export function isCutOff(chart: ChannelChart, start: number | undefined): boolean {
  return routeEdges(chart, start).some((index) => resultOf(chart, chart.edges[index] as ChartEdge).verdict === "block");
}

/** All of them if they are few. Otherwise the wanted ones, and each version's way onward: `replaces`, or the shortest. */
function edgesToDraw({ edges }: ChannelChart, wanted: readonly number[]): Set<number> {
  const all = edges.map((edge, index) => ({ ...edge, index, span: Math.abs(edge.from - edge.to) }));
  const drawn = new Set(wanted);
  for (const onward of groupBy(all, ({ from }) => from).values()) {
    const replacing = onward.filter(({ kind }) => kind === "replaces");
    const shortest = onward.reduce((best, each) => (each.span < best.span ? each : best));
    for (const { index } of replacing.length > 0 ? replacing : [shortest]) drawn.add(index);
  }
  const rest = all.filter(({ index }) => !drawn.has(index));
  const fits = rest.length <= MOST_SHORTCUTS && rest.reduce((sum, { span }) => sum + span, 0) <= MOST_CROSSED;
  return fits ? new Set(edges.keys()) : drawn;
}

function linesOf(chart: ChannelChart, index: number, folded: readonly ChartEdge[]): string[] {
  const { name, version, deprecation } = chart.nodes[index] ?? {};
  const marks = [name === chart.head && "head", deprecation && "deprecated", !version && "not in the catalog"];
  const counts = countsOf(folded.map((edge) => resultOf(chart, edge).verdict));
  return [
    shortened(versionAt(chart, index), 44),
    marks.filter(Boolean).join(", "),
    counts.length > 0 ? `also from ${counts.map(({ tone, count }) => `${count} ${SIGNS[tone]}`).join(", ")}` : "",
  ].filter((line, place) => place === 0 || line !== "");
}

function edgeShape(chart: ChannelChart, index: number, line: Layout["lines"][number], isRouted: boolean): Shape {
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
export function channelPicture(chart: ChannelChart, start = chart.oldest): ChannelPicture {
  const route = routeEdges(chart, start);
  const drawn = edgesToDraw(chart, route);
  const folded = groupBy(
    chart.edges.filter((_, index) => !drawn.has(index)),
    ({ to }) => to,
  );
  const texts = chart.nodes.map((_, index) => linesOf(chart, index, folded.get(index) ?? []));
  const links = chart.edges.flatMap((edge, index) =>
    drawn.has(index) ? [{ ...edge, index, weight: edge.kind === "replaces" ? 8 : 1 }] : [],
  );
  const { width, height, boxes, lines } = layOut(texts.map(sizeOf), links, "BT", MARK);
  const stops = new Set(start === undefined ? [] : [start, ...(chart.routes[start] ?? [])]);
  const nodes = boxes.map((box, index) => {
    const text = texts[index] ?? [];
    const look = `box${chart.nodes[index]?.version ? "" : " faint"}${stops.has(index) ? " routed" : ""}`;
    return choice(`node-${index}`, `Version ${text.join(", ")}`, look, boxOf(box, text));
  });
  const edges = lines.map((line, place) => {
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
