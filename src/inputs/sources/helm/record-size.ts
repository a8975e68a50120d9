import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { stringifyJson } from "../../../core/primitives/index.js";
import type { ChartValues } from "../../../core/release/values/chart-values.js";
import { type Chart, documentIn, VALUES_FILE } from "./chart.js";
import { IN_CRDS } from "./rendered.js";
import type { RenderedFile } from "./template.js";

/** Helm stores no subchart, and the values as parsed. */
const NOT_STORED = /^(?:charts\/|Chart\.yaml$|values\.yaml$)/;

/** Helm stores the chart's files and its rendering as JSON, gzipped and in base64. This does the same, and counts. */
export async function recordSizeOf(
  chart: Chart,
  rendered: readonly RenderedFile[],
  values: ChartValues,
): Promise<number> {
  const { default: ignore } = await import("ignore");
  const rules = chart.archive ? "" : Buffer.from(chart.files.get(".helmignore") ?? []).toString();
  const isKept = ignore({ allowRelativePaths: true }).add(rules).createFilter();
  const files = [...chart.files].filter(([path]) => !NOT_STORED.test(path) && isKept(path));
  const record = stringifyJson([
    files.map(([name, bytes]) => ({ name, data: Buffer.from(bytes).toString("base64") })),
    documentIn(chart, VALUES_FILE),
    values.supplied,
    rendered.flatMap(({ path, bytes }) => (IN_CRDS.test(path) ? [] : Buffer.from(bytes).toString())),
  ]);
  return Math.ceil((await promisify(gzip)(record, { level: 9 })).length / 3) * 4;
}
