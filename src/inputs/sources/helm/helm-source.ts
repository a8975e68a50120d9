import { digestOf } from "../../../core/primitives/digest.js";
import { InputError } from "../../../core/primitives/errors.js";
import { type JsonObject, jsonEqual, valueAt } from "../../../core/primitives/json.js";
import { stringifyJson } from "../../../core/primitives/json-text.js";
import type { Manifest } from "../../../core/release/release.js";
import { type ChartValues, mergeValues } from "../../../core/release/values/chart-values.js";
import { finishRelease } from "../finish.js";
import type { InputFile } from "../input/files.js";
import { documentsIn } from "../manifests.js";
import type { ChartSource, Source, SourceOptions } from "../source.js";
import {
  CHART_FILE,
  type Chart,
  fileDigests,
  fileNameIn,
  readChartArchive,
  readChartFolder,
  withDefaults,
} from "./chart.js";
import { defaultsIn } from "./defaults.js";
import { renderWithGeneratedKeys } from "./generated.js";
import { withOwnApis } from "./own-apis.js";
import { manifestsIn } from "./rendered.js";
import { unpackedFiles } from "./subcharts.js";
import { renderTemplates } from "./template.js";
import { flagsFor, mergedValues, readValues, type Values } from "./values.js";

function chartField(chart: Chart, field: "name" | "version"): string | undefined {
  const bytes = chart.files.get(CHART_FILE) ?? new Uint8Array();
  const value = valueAt(documentsIn([{ file: fileNameIn(chart, CHART_FILE), bytes }])[0]?.value, field);
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

function refuseOtherVersion(chart: Chart, wanted: string | undefined): void {
  const version = chartField(chart, "version");
  if (wanted === undefined || wanted.replace(/^v/, "") === version?.replace(/^v/, "")) return;
  throw new InputError(`--version is ${wanted}, but the chart ${chart.name} has ${version ?? "no version"}`);
}

function valuesModeOf({ files, set, setString }: Values, options: SourceOptions): ChartSource["mode"] {
  // With both, Helm too resets.
  if (options.resetValues) return "reset";
  if (options.reuseValues) return "reuse";
  return files.length + set.length + setString.length > 0 ? "replace" : "inherit";
}

/** From a chart's folder, or from its archive. */
export async function helmSource(input: string | InputFile, options: SourceOptions): Promise<Source> {
  const chart = await (typeof input === "string" ? readChartFolder(input) : readChartArchive(input));
  refuseOtherVersion(chart, options.chartVersion);
  const [given, unpacked] = await Promise.all([readValues(options), unpackedFiles(chart)]);
  const version = options.releaseVersion || chartField(chart, "version");
  const files = fileDigests(chart);
  const own = { chart: chartField(chart, "name") ?? "", ...mergedValues(given), defaults: defaultsIn(unpacked) };
  const mode = valuesModeOf(given, options);

  /** `defaults` take the place of the chart's own. */
  const sourceWith = (values: ChartValues, flags: Values, defaults?: JsonObject): Source => {
    // The form of one `-f`, so that the digest follows the values and not how they were given.
    const documents = Object.keys(values.supplied).length > 0 || options.values ? [[values.supplied]] : [];
    const asOneFile = { files: documents, set: [], setString: [] };
    const digest = digestOf({ kind: "helm", files, values: asOneFile, version, defaults });
    const templated = defaults ? withDefaults(chart, defaults) : chart;
    return {
      kind: "helm",
      digest,
      chart: { ...about, values },
      async render(context) {
        const renderChart = async (which: Chart): Promise<Manifest[]> =>
          manifestsIn(chart, await renderTemplates(which, flags, context, options));
        const render = async (): Promise<Manifest[]> => {
          const manifests = await renderChart(templated);
          const edited = await withOwnApis(templated, manifests, context.cluster?.apis);
          return edited ? renderChart(edited) : manifests;
        };
        const rendered = await renderWithGeneratedKeys({
          chart,
          files: unpacked,
          valuesText: stringifyJson([values.supplied, defaults]),
          context,
          render,
        });
        const draft = { kind: "helm" as const, name: chart.name, digest: () => digest, version, ...rendered };
        return finishRelease({ ...draft, values: { ...values, digest } }, context);
      },
    };
  };

  const asGiven = { ...given, files: given.files.map(({ documents }) => documents) };
  const about: Omit<ChartSource, "values"> = {
    mode,
    version: chartField(chart, "version"),
    files: unpacked,
    emptyInputs: given.files.flatMap(({ file, documents }) =>
      documents.every((document) => jsonEqual(document, {})) ? (file ?? []) : [],
    ),
    digestOfFlags: digestOf({ kind: "helm", files, values: asGiven, version }),
    over(base) {
      const keepsDefaults = mode === "reuse" && base.defaults && !jsonEqual(base.defaults, own.defaults);
      const defaults = keepsDefaults ? base.defaults : undefined;
      const values = {
        chart: own.chart,
        supplied: mergeValues(base.supplied, own.supplied),
        integers: [...base.integers.filter((path) => valueAt(own.supplied, ...path) === undefined), ...own.integers],
        defaults: defaults ?? own.defaults,
      };
      return sourceWith(values, flagsFor(values), defaults);
    },
  };
  return sourceWith(own, given);
}
