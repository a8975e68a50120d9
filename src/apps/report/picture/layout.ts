import dagre from "@dagrejs/dagre";
import { type Shape, shape } from "./shape.js";

export interface Point {
  x: number;
  y: number;
}

export interface Size {
  width: number;
  height: number;
}

export interface Link {
  from: number;
  to: number;
  /** Heavier links are kept straighter. */
  weight?: number;
}

export interface Layout extends Size {
  /** Their centres. */
  boxes: (Point & Size)[];
  lines: { points: Point[]; middle: Point }[];
}

/** The layout writes its results into these. */
type GraphLabel = Partial<Size> & Record<string, string | number>;
type NodeLabel = Size & Partial<Point>;
type EdgeLabel = NodeLabel & { weight: number; labelpos: "c"; points?: Point[] };

interface Graph {
  setGraph(label: GraphLabel): void;
  setNode(id: string, label: NodeLabel): void;
  setEdge(from: string, to: string, label: EdgeLabel | undefined, id: string): void;
}

// Dagre's own declarations leave out file extensions, and so do not resolve as Node resolves modules.
const { graphlib, layout } = dagre as unknown as {
  graphlib: { Graph: new (options: { multigraph: boolean }) => Graph };
  layout: (graph: Graph) => void;
};

const ARROW = 8;

/** Places boxes in ranks along their links. `markSize` is the room for a mark on each link. */
export function layOut(boxes: readonly Size[], links: readonly Link[], rankdir: "TB" | "BT", markSize = 0): Layout {
  const graph = new graphlib.Graph({ multigraph: true });
  const whole: GraphLabel = { rankdir, nodesep: 20, edgesep: 8, ranksep: 34, marginx: 16, marginy: 16 };
  const nodes = boxes.map((box): NodeLabel => ({ ...box }));
  const edges = links.map(
    ({ weight = 1 }): EdgeLabel => ({ weight, width: markSize, height: markSize, labelpos: "c" }),
  );
  graph.setGraph(whole);
  for (const [index, node] of nodes.entries()) graph.setNode(`${index}`, node);
  for (const [index, { from, to }] of links.entries()) graph.setEdge(`${from}`, `${to}`, edges[index], `${index}`);
  if (boxes.length > 0) layout(graph);
  return {
    width: Math.ceil(whole.width ?? 0),
    height: Math.ceil(whole.height ?? 0),
    boxes: nodes.map(({ x = 0, y = 0, width, height }) => ({ x, y, width, height })),
    lines: edges.map(({ points = [], x = 0, y = 0 }) => ({ points, middle: onCurve(points, { x, y }) })),
  };
}

const at = ({ x, y }: Point): string => `${Math.round(x * 10) / 10} ${Math.round(y * 10) / 10}`;

const midway = (a: Point, b: Point): Point => ({ x: (a.x + b.x) / 2, y: (a.y + b.y) / 2 });

/** A line through the points, with its corners rounded. */
export function curveOf(points: readonly Point[]): string {
  const parts = points.map((point, index) => {
    const [previous, next] = [points[index - 1], points[index + 1]];
    if (!previous || !next) return `${previous ? "L" : "M"}${at(point)}`;
    return `L${at(midway(previous, point))}Q${at(point)} ${at(midway(point, next))}`;
  });
  return parts.join("");
}

/** Where the curve passes one of its corners. */
function onCurve(points: readonly Point[], corner: Point): Point {
  const index = points.findIndex(({ x, y }) => x === corner.x && y === corner.y);
  const [previous, next] = [points[index - 1], points[index + 1]];
  return previous && next ? midway(corner, midway(corner, midway(previous, next))) : corner;
}

export function arrowOf(points: readonly Point[]): Shape[] {
  const [tail, tip] = points.slice(-2);
  if (!tail || !tip) return [];
  const angle = Math.atan2(tip.y - tail.y, tip.x - tail.x);
  const corner = (turn: number): string =>
    at({ x: tip.x - ARROW * Math.cos(angle + turn), y: tip.y - ARROW * Math.sin(angle + turn) });
  return [
    shape("path", { class: "line", d: curveOf(points) }),
    shape("path", { class: "tip", d: `M${at(tip)}L${corner(0.5)}L${corner(-0.5)}Z` }),
  ];
}

/** No font is measured, so this errs on the wide side. */
export function sizeOf(lines: readonly string[]): Size {
  const widths = lines.map((line, index) => line.length * (index === 0 ? 8.4 : 6.8));
  return { width: Math.ceil(Math.max(56, ...widths)) + 24, height: 14 + 17 * lines.length };
}

/** A box with a heading, and smaller lines under it. */
export function boxOf({ x, y, width, height }: Point & Size, lines: readonly string[]): Shape[] {
  const top = y - height / 2;
  return [
    shape("rect", { x: x - width / 2, y: top, width, height, rx: 6 }),
    ...lines.map((line, index) => shape("text", { x, y: top + 20 + 17 * index, class: index ? "sub" : "name" }, line)),
  ];
}
