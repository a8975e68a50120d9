import { resolve } from "node:path";
import { groupBy, InputError } from "../../../core/primitives/index.js";
import { type JsonObject, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { meets } from "../input/choose-version.js";
import type { SourceOptions } from "../source.js";
import { CHART_FILE, type Chart, documentIn, readChartFolder, unpackedFiles } from "./chart.js";
import { fetchChart } from "./fetch-chart.js";

/** Charts that name each other with `file://` would never end. */
const MAX_DEPTH = 8;

/** A chart of API version v1 lists them in files of their own. */
function listIn(chart: Chart, ...paths: string[]): JsonObject[] {
  return paths.flatMap((path) => objectsAt(documentIn(chart, path), "dependencies"));
}

/** Helm goes by the name that a subchart states, whatever its folder or archive is called. */
async function subchartNamesOf(chart: Chart): Promise<Set<string | undefined>> {
  const unpacked = { ...chart, files: await unpackedFiles(chart) };
  const markers = [...unpacked.files.keys()].filter((path) => /^charts\/[^/]+\/Chart\.yaml$/.test(path));
  return new Set(markers.map((path) => stringAt(documentIn(unpacked, path), "name")));
}

async function fetchDependency(chart: Chart, name: string, entry: JsonObject, options: SourceOptions): Promise<Chart> {
  const repository = stringAt(entry, "repository") ?? "";
  const isLocal = repository.startsWith("file://");
  if (repository === "" || (isLocal && (chart.archive || chart.repository)))
    throw new InputError("it is not in charts/, and no repository is named for it");
  if (isLocal) return readChartFolder(resolve(chart.name, repository.slice("file://".length)));
  const { version } = listIn(chart, "Chart.lock", "requirements.lock").find((each) => each.name === name) ?? {};
  const wanted =
    typeof entry.version === "string" || typeof entry.version === "number" ? String(entry.version) : undefined;
  const chartVersion = typeof version === "string" && meets(version, wanted ?? "*", true) ? version : wanted;
  const { env, signal, indexes } = options;
  return fetchChart(repository.replace(/^(?:@|alias:)/, ""), name, { env, signal, indexes, chartVersion });
}

/** The chart with the subcharts that `charts/` lacks, in the versions of its lock file. Its folder is not changed. */
export async function withDependencies(chart: Chart, options: SourceOptions, depth = 0): Promise<Chart> {
  const declared = groupBy(listIn(chart, CHART_FILE, "requirements.yaml"), (entry) => stringAt(entry, "name") ?? "");
  const present = declared.size > 0 ? await subchartNamesOf(chart) : new Set();
  const missing = [...declared].filter(([name]) => !present.has(name));
  if (missing.length === 0) return chart;
  if (depth === MAX_DEPTH) throw new InputError(`the dependencies of ${chart.name} nest more than ${MAX_DEPTH} deep`);
  const files = new Map(chart.files);
  for (const [name, [entry]] of missing) {
    const fetched = await fetchDependency(chart, name, entry, options).catch((error: unknown) => {
      if (!(error instanceof InputError)) throw error;
      throw new InputError(`${chart.name} depends on the chart ${name}: ${error.message}`);
    });
    for (const [path, bytes] of (await withDependencies(fetched, options, depth + 1)).files)
      files.set(`charts/${name}/${path}`, bytes);
  }
  return { ...chart, files, isEdited: true };
}
