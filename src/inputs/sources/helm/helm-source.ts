import { join, relative, sep } from "node:path";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, stringifyJson } from "../../../core/primitives/index.js";
import { type JsonObject, jsonEqual, valueAt } from "../../../core/primitives/json.js";
import { shellWord } from "../../../core/release/commands.js";
import type { Finding } from "../../../core/release/finding.js";
import { type Manifest, releaseRef } from "../../../core/release/release.js";
import { type ChartValues, mergeValues } from "../../../core/release/values/chart-values.js";
import { finishRelease } from "../finish.js";
import { meets } from "../input/choose-version.js";
import type { InputFile } from "../input/files.js";
import type { ChartSource, RenderContext, Source, SourceOptions } from "../source.js";
import {
  CHART_FILE,
  type Chart,
  documentIn,
  fileDigests,
  fileNameIn,
  readChartArchive,
  readChartFolder,
  unpackedFiles,
} from "./chart.js";
import { defaultsIn } from "./defaults.js";
import { withDependencies } from "./dependencies.js";
import { withDefaults, withRevision } from "./edits.js";
import { verifyArchive } from "./fetch-chart.js";
import { renderWithGeneratedKeys } from "./generated.js";
import { notesOf } from "./notes.js";
import { recordSizeOf } from "./record-size.js";
import { renderChart, withoutCluster } from "./render-chart.js";
import { IN_CRDS, manifestsIn, type ParsedFiles } from "./rendered.js";
import { renderTemplates } from "./template.js";
import { flagsFor, mergedValues, readValues, type Values } from "./values.js";

function chartField(chart: Chart, field: "name" | "version" | "appVersion"): string | undefined {
  const value = valueAt(documentIn(chart, CHART_FILE), field);
  return typeof value === "string" || typeof value === "number" ? String(value) : undefined;
}

function refuseOtherVersion(chart: Chart, wanted: string | undefined): void {
  const version = chartField(chart, "version");
  if (wanted === undefined || (version !== undefined && meets(version, wanted, true))) return;
  throw new InputError(`--version is ${wanted}, but the chart ${chart.name} has ${version ?? "no version"}`);
}

function crdsCommandOf(chart: Chart, manifests: readonly Manifest[]): string {
  const apply = "kubectl apply --server-side --force-conflicts";
  const files = manifests.flatMap(({ beforeHooks, origin }) =>
    beforeHooks ? relative(chart.name, origin.file).replaceAll(sep, "/") : [],
  );
  if (!chart.archive && !chart.isEdited && files.every((path) => chart.files.has(path))) {
    const folders = new Set(files.map((path) => join(chart.name, IN_CRDS.exec(path)?.[0] ?? "")));
    return [apply, "-R", ...[...folders].map((folder) => `-f ${shellWord(folder)}`)].join(" ");
  }
  const [name = "", version = ""] = [chartField(chart, "name"), chartField(chart, "version")];
  const place = chart.repository?.startsWith("http")
    ? [name, "--repo", chart.repository, "--version", version]
    : [chart.name];
  return `helm show crds ${place.map(shellWord).join(" ")} | ${apply} -f -`;
}

function deprecationNotes(chart: Chart, { id }: RenderContext): Finding[] {
  if (valueAt(documentIn(chart, CHART_FILE), "deprecated") !== true) return [];
  return [
    {
      rule: "chart-deprecated",
      severity: "warning",
      object: releaseRef(id),
      origin: { file: fileNameIn(chart, CHART_FILE), line: 1 },
      message: `its chart, ${chartField(chart, "name")}, is marked as deprecated, and may get no more fixes`,
      remedy: "Look in the chart's README or notes for its successor, and plan the move.",
    },
  ];
}

function valuesModeOf({ files, set, setString }: Values, options: SourceOptions): ChartSource["mode"] {
  // With both, Helm too resets.
  if (options.resetValues) return "reset";
  if (options.reuseValues) return "reuse";
  return files.length + set.length + setString.length > 0 ? "replace" : "inherit";
}

/** From a chart's folder, from its archive, or from its files. */
export async function helmSource(input: string | InputFile | Chart, options: SourceOptions): Promise<Source> {
  const read =
    typeof input === "string" ? await readChartFolder(input) : "files" in input ? input : await readChartArchive(input);
  refuseOtherVersion(read, options.chartVersion);
  if (options.verify && !read.repository) await verifyArchive(read, options);
  const chart = await withDependencies(read, options);
  const [given, unpacked] = await Promise.all([readValues(options), unpackedFiles(chart)]);
  const version = options.releaseVersion || chartField(chart, "version");
  const files = fileDigests(chart);
  const own = {
    chart: chartField(chart, "name") ?? "",
    appVersion: chartField(chart, "appVersion"),
    ...mergedValues(given),
    defaults: defaultsIn(unpacked),
  };
  const skipCrds = options.skipCrds || undefined;
  const mode = valuesModeOf(given, options);

  /** `defaults` take the place of the chart's own. */
  const sourceWith = (values: ChartValues, flags: Values, defaults?: JsonObject): Source => {
    // The form of one `-f`, so that the digest follows the values and not how they were given.
    const documents = Object.keys(values.supplied).length > 0 || options.values ? [[values.supplied]] : [];
    const asOneFile = { files: documents, set: [], setString: [] };
    const digest = digestOf({
      kind: "helm",
      files,
      values: asOneFile,
      version,
      defaults,
      skipCrds,
      apis: options.apiVersions,
    });
    const templated = defaults ? withDefaults(chart, defaults) : chart;
    return {
      kind: "helm",
      digest,
      chart: { ...about, values },
      async render(asked) {
        const context = { ...asked, apiVersions: [...(asked.apiVersions ?? []), ...(options.apiVersions ?? [])] };
        const parsed: ParsedFiles = new Map();
        const outcome = await renderWithGeneratedKeys({
          chart,
          files: unpacked,
          valuesText: stringifyJson([values.supplied, defaults]),
          context,
          render: () => renderChart(templated, flags, context, options, parsed),
        });
        const { files: output, ...rendered } = outcome;
        const draft = { kind: "helm" as const, name: chart.name, digest: () => digest, version, ...rendered };
        return finishRelease(
          {
            ...draft,
            values: { ...values, digest },
            notes: deprecationNotes(chart, context),
            chartNotes: notesOf(outcome, unpacked, values.supplied, context.cluster !== undefined),
            repository: chart.repository,
            crdsCommand: crdsCommandOf(chart, rendered.manifests),
            recordSize: () => recordSizeOf(chart, output, values),
          },
          context,
        );
      },
    };
  };

  const compared: ParsedFiles = new Map();
  const asGiven = { ...given, files: given.files.map(({ documents }) => documents) };
  const about: Omit<ChartSource, "values"> = {
    mode,
    version: chartField(chart, "version"),
    files: unpacked,
    emptyInputs: given.files.flatMap(({ file, documents }) =>
      documents.every((document) => jsonEqual(document, {})) ? (file ?? []) : [],
    ),
    digestOfFlags: digestOf({ kind: "helm", files, values: asGiven, version }),
    async renderWith(values, context) {
      const templated = withRevision(chart, context.revision);
      const apiVersions = [...(context.apiVersions ?? []), ...(options.apiVersions ?? [])];
      const files = await renderTemplates(templated, flagsFor(values), withoutCluster({ ...context, apiVersions }), {
        ...options,
        skipCrds: true,
      });
      return manifestsIn(chart, files, compared).map(({ object }) => object);
    },
    over(base) {
      const keepsDefaults = mode === "reuse" && base.defaults && !jsonEqual(base.defaults, own.defaults);
      const defaults = keepsDefaults ? base.defaults : undefined;
      const values = {
        ...own,
        supplied: mergeValues(base.supplied, own.supplied),
        integers: [...base.integers.filter((path) => valueAt(own.supplied, ...path) === undefined), ...own.integers],
        defaults: defaults ?? own.defaults,
      };
      return sourceWith(values, flagsFor(values), defaults);
    },
  };
  return sourceWith(own, given);
}
