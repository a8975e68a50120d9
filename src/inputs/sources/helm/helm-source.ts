import { ApiCatalog } from "../../../core/k8s/api-catalog.js";
import { crdShape, resourcesServedBy } from "../../../core/k8s/crd.js";
import { CRD, isKind } from "../../../core/k8s/kinds.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, stringifyJson } from "../../../core/primitives/index.js";
import { type JsonObject, jsonEqual, valueAt } from "../../../core/primitives/json.js";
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
  unpackedFiles,
  withDefaults,
} from "./chart.js";
import { defaultsIn } from "./defaults.js";
import { renderWithGeneratedKeys } from "./generated.js";
import { manifestsIn } from "./rendered.js";
import { renderTemplates } from "./template.js";
import { flagsFor, mergedValues, readValues, type Values } from "./values.js";

const ASKS_FOR_API = /(\.Capabilities\.APIVersions\.Has\s+)"([^"]+)"/g;

/** As `.Capabilities` lists them: `GROUP/VERSION`, and `GROUP/VERSION/KIND`. */
function apisOf(manifests: readonly Manifest[], served: ApiCatalog | undefined): Set<string> {
  const crds = manifests.filter(({ object, beforeHooks }) => beforeHooks && isKind(object, CRD));
  const resources = crds
    .flatMap(({ object }) => resourcesServedBy(crdShape(object)))
    .filter((type) => !served?.find(type));
  return new Set(resources.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]));
}

/**
 * Helm installs a chart's `crds/` before it renders, so the templates see those APIs. A dry run against a server takes
 * no `--api-versions`, so each question about one is asked about `v1` instead. Undefined if there is no such question.
 */
async function withOwnApis(
  chart: Chart,
  manifests: readonly Manifest[],
  served: ApiCatalog | undefined,
): Promise<Chart | undefined> {
  const apis = apisOf(manifests, served);
  if (apis.size === 0) return undefined;
  const files = await unpackedFiles(chart);
  const edits = [...files].flatMap(([path, bytes]): [string, Uint8Array][] => {
    const text = path.includes("templates/") ? Buffer.from(bytes).toString() : "";
    const edited = text.replace(ASKS_FOR_API, (whole, call: string, api: string) =>
      apis.has(api) ? `${call}"v1"` : whole,
    );
    return edited === text ? [] : [[path, Buffer.from(edited)]];
  });
  return edits.length > 0 ? { ...chart, files: new Map([...files, ...edits]), isEdited: true } : undefined;
}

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
