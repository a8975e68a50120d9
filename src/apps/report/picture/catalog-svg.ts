import { fullNameOf } from "../../../core/k8s/object.js";
import { counted, groupBy, listed, shortened } from "../../../core/primitives/index.js";
import type {
  CatalogChart,
  ChartEdge,
  EdgeResult,
  UpgradeGraph,
} from "../../../core/release/reports/catalog-report.js";
import { labelOf } from "../findings-text.js";
import { shownLocation } from "../report-page.js";
import { printableLine } from "../terminal-text.js";
import { channelPicture, isCutOff, LEGEND } from "./channel-picture.js";
import { markupOf, type Shape, shape } from "./shape.js";
import { PICTURE_STYLE } from "./style.js";
import { edgeName, graphTally, resultOf, VERDICTS } from "./verdicts.js";

const MARGIN = 20;
const LINE = 19;
const COLUMNS = 130;
const SHEET_WIDTH = 1000;
const NARROWEST_CHANNEL = 310;
const MAX_FINDINGS = 12;

const A_LINE = new RegExp(`\\S.{0,${COLUMNS}}(?=\\s|$)|\\S{1,${COLUMNS}}`, "gu");

/** SVG does not wrap text, and it drops ordinary spaces at the start of a line. */
function wrapped(text: string): string[] {
  const lines = shortened(printableLine(text), 5 * COLUMNS).match(A_LINE) ?? [];
  return lines.map((line, index) => (index === 0 ? line : `\u2003${line}`));
}

const gapsOf = ({ notChecked }: EdgeResult): string[] =>
  notChecked.map(({ what, why }) => `• not checked: ${what}: ${why}`);

/** What no check of these channels could check. It is said once. */
function commonGaps(charts: readonly UpgradeGraph[]): string[] {
  const checked = charts.flatMap(({ results }) => results.filter(({ verdict }) => verdict !== "unchecked").map(gapsOf));
  return (checked[0] ?? []).filter((gap) => checked.every((gaps) => gaps.includes(gap)));
}

function noteOf(result: EdgeResult, common: readonly string[]): string[] {
  const { findings } = result;
  const more = findings.length - MAX_FINDINGS;
  return [
    ...findings.slice(0, MAX_FINDINGS).map((each) => {
      const place = [fullNameOf(each.object), each.path].filter(Boolean).join(", ");
      return `• ${labelOf(each)} [${each.rule}] ${place}: ${each.message}`;
    }),
    ...(more > 0 ? [`• and ${counted(more, "more finding")}, which -o html lists`] : []),
    ...gapsOf(result).filter((gap) => !common.includes(gap)),
  ].flatMap(wrapped);
}

/** Stacks text and pictures from the top down. */
class Sheet {
  readonly shapes: Shape[] = [];
  width = SHEET_WIDTH;
  y = MARGIN;

  lines(texts: readonly string[], className?: string): Shape[] {
    return texts.map((text) => shape("text", { x: MARGIN, y: (this.y += LINE), class: className }, text));
  }

  write(texts: readonly string[], className?: string): void {
    this.shapes.push(...this.lines(texts, className));
  }

  /** A package's channels side by side, and under them the findings that their edges link to. */
  addPackage(charts: readonly UpgradeGraph[], prefix: string): void {
    const notes = new Map<string, { id: string; names: Set<string>; word: string; lines: string[] }>();
    const common = commonGaps(charts);
    const noted = (chart: UpgradeGraph, edge: ChartEdge): string => {
      const result = resultOf(chart, edge);
      const [lines, { word }] = [noteOf(result, common), VERDICTS[result.verdict]];
      const key = [word, ...lines].join("\n");
      const note = notes.get(key) ?? { id: `${prefix}-${notes.size}`, names: new Set(), word, lines };
      notes.set(key, note).get(key)?.names.add(edgeName(chart, edge));
      return note.id;
    };
    const linked = (chart: UpgradeGraph, item: Shape): Shape => {
      const edge = item.target?.startsWith("edge-") ? chart.edges[Number(item.target.slice(5))] : undefined;
      return edge ? shape("a", { href: `#${noted(chart, edge)}` }, item) : item;
    };
    let [x, bottom] = [MARGIN, this.y];
    for (const chart of charts) {
      const { width, height, shapes } = channelPicture(chart);
      // What is wrong with an edge is listed even if the edge is not drawn.
      for (const edge of chart.edges) if (["block", "warn"].includes(resultOf(chart, edge).verdict)) noted(chart, edge);
      if (x > MARGIN && x + width > SHEET_WIDTH) [x, this.y] = [MARGIN, bottom];
      const title = shortened(`Channel ${chart.channel}${chart.isDefault ? " (default)" : ""}`, 44);
      const counts = `${graphTally([chart])}${isCutOff(chart, chart.oldest) ? "; no clear path" : ""}`;
      const body = shape("g", { transform: "translate(0 50)" }, ...shapes.map((item) => linked(chart, item)));
      const heading = [shape("text", { y: 26, "font-weight": 600 }, title), shape("text", { y: 45 }, counts)];
      this.shapes.push(shape("g", { transform: `translate(${x} ${this.y})` }, ...heading, body));
      x += Math.max(width, NARROWEST_CHANNEL, counts.length * 7) + MARGIN;
      this.width = Math.max(this.width, x);
      bottom = Math.max(bottom, this.y + height + 50);
    }
    this.y = bottom;
    for (const { id, names, word, lines } of notes.values()) {
      const heading = this.lines(wrapped(`${listed([...names], 4)}: ${word}`), "lead");
      this.shapes.push(shape("g", { id, class: "note" }, ...heading, ...this.lines(lines)));
      this.y += LINE / 2;
    }
    if (common.length > 0) this.write(["Every upgrade that was checked"], "lead");
    this.write(common.flatMap(wrapped));
  }
}

/** Every channel on one sheet. It holds no script: an edge is a link to its findings. */
export function catalogSvg({ location, channels, problems }: CatalogChart): string {
  const sheet = new Sheet();
  const title = `Upgrades in ${shownLocation(location)}`;
  sheet.write([shortened(title, 100)], "heading");
  sheet.write([`${graphTally(channels)}.`, ...LEGEND]);
  if (problems.length > 0)
    sheet.write([`The catalog itself has ${counted(problems.length, "problem")}, listed at the end.`]);
  for (const [index, [name, charts]] of [...groupBy(channels, (chart) => chart.package)].entries()) {
    sheet.y += LINE;
    sheet.write([name], "heading");
    sheet.addPackage(charts, `p${index}`);
  }
  if (problems.length > 0) sheet.write(["", "Problems of the catalog"], "heading");
  sheet.write(problems.flatMap(({ severity, message }) => wrapped(`• ${severity}: ${message}`)));
  const size = { width: Math.ceil(sheet.width), height: Math.ceil(sheet.y + MARGIN) };
  const root = { xmlns: "http://www.w3.org/2000/svg", ...size, viewBox: `0 0 ${size.width} ${size.height}` };
  const head = [
    shape("title", {}, title),
    shape("style", {}, PICTURE_STYLE),
    shape("rect", { class: "ground", ...size }),
  ];
  return markupOf({ ...shape("svg", root), children: [...head, ...sheet.shapes] });
}
