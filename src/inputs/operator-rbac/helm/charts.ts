import { posix } from "node:path";
import { type JsonObject, objectAt, objectsAt, stringAt, stringsAt, valueAt } from "../../../core/primitives/json.js";
import { CHART_FILE, readChartArchive } from "../../sources/helm/chart.js";
import { type Budget, Unreadable } from "../budget.js";
import { OperatorFiles } from "../operator-files.js";
import { isMap, merged, truthOf, uncertaintyOf } from "../partial-value.js";
import { strongest, type Uncertainty } from "../uncertainty.js";

/** A chart or a subchart, with the values that it gets by default. */
export interface ChartUse {
  files: OperatorFiles;
  folder: string;
  values: JsonObject;
  uncertainty?: Uncertainty;
}

const DEEPEST = 8;

function documentOf({ files, folder }: Pick<ChartUse, "files" | "folder">, name: string): unknown {
  return files.yaml(posix.join(folder, name))?.value;
}

async function open(files: OperatorFiles, path: string, given: unknown, budget: Budget): Promise<ChartUse> {
  let place = { files, folder: path };
  if (files.find(["."], path)) {
    const archive = await readChartArchive({ file: files.nameOf(path), bytes: files.bytes(path) });
    for (const bytes of archive.files.values()) budget.spend(bytes.length / 64);
    place = { files: new OperatorFiles(archive.files, CHART_FILE, (inner) => `${archive.name}/${inner}`), folder: "." };
  }
  if (!place.files.find([place.folder], CHART_FILE))
    throw new Unreadable(`its chart ${path} is not among the operator's files`);
  const values = structuredClone(merged(documentOf(place, "values.yaml") ?? {}, given));
  return { ...place, values: isMap(values) ? values : {} };
}

/** The first condition that the values hold decides, and then the tags. */
function uncertaintyOfDependency(dependency: JsonObject, values: unknown): Uncertainty | undefined {
  for (const path of (stringAt(dependency, "condition") ?? "").split(",")) {
    const value = valueAt(values, ...path.trim().split("."));
    if (value !== undefined) return uncertaintyOf(truthOf(value), `when ${path}`);
  }
  const tags = stringsAt(dependency, "tags");
  const set = tags.map((tag) => valueAt(values, "tags", tag));
  return uncertaintyOf(set.includes(true) || !set.includes(false), `with the tag ${tags.join(" or ")}`);
}

async function withSubcharts(chart: ChartUse, budget: Budget, depth: number): Promise<ChartUse[]> {
  if (depth > DEEPEST) throw new Unreadable("its charts nest too deeply");
  const base = posix.join(chart.folder, "charts/");
  const paths = chart.files
    .under(base)
    .flatMap((path) => /^[^/]+(?:\.tgz$|(?=\/Chart\.yaml$))/.exec(path.slice(base.length)) ?? []);
  const dependencies = [CHART_FILE, "requirements.yaml"].flatMap((name) =>
    objectsAt(documentOf(chart, name), "dependencies"),
  );
  const charts = [chart];
  for (const path of paths) {
    const subchart = await open(chart.files, base + path, {}, budget);
    const name = stringAt(documentOf(subchart, CHART_FILE), "name") ?? path;
    const uses = dependencies.filter((dependency) => dependency.name === name);
    for (const dependency of uses.length > 0 ? uses : [{}]) {
      budget.spend(1000);
      const key = stringAt(dependency, "alias") ?? name;
      const given = merged(objectAt(chart.values, key) ?? {}, { global: objectAt(chart.values, "global") ?? {} });
      const values = merged(subchart.values, given) as JsonObject;
      chart.values = { ...chart.values, [key]: values };
      const uncertainty = strongest(chart.uncertainty, uncertaintyOfDependency(dependency, chart.values));
      charts.push(...(await withSubcharts({ ...subchart, values, uncertainty }, budget, depth + 1)));
    }
  }
  return charts;
}

/** The chart in a folder or an archive, and then its subcharts. */
export async function chartsAt(
  files: OperatorFiles,
  path: string,
  values: unknown,
  budget: Budget,
): Promise<ChartUse[]> {
  return withSubcharts(await open(files, files.resolve(".", path), values, budget), budget, 0);
}
