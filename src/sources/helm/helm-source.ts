import { digestOf } from "../../model/digest.js";
import { stringifyJson } from "../../model/json-text.js";
import { valueAt } from "../../model/json.js";
import { finishRelease } from "../finish.js";
import type { InputFile } from "../input/files.js";
import { documentsIn } from "../manifests.js";
import type { Source, SourceOptions } from "../source.js";
import { CHART_FILE, type Chart, fileDigests, fileNameIn, readChartArchive, readChartFolder } from "./chart.js";
import { renderWithGeneratedKeys } from "./generated.js";
import { manifestsIn } from "./rendered.js";
import { renderTemplates } from "./template.js";
import { readValues } from "./values.js";

function chartVersion(chart: Chart): string | undefined {
  const bytes = chart.files.get(CHART_FILE) ?? new Uint8Array();
  const version = valueAt(documentsIn([{ file: fileNameIn(chart, CHART_FILE), bytes }])[0]?.value, "version");
  return typeof version === "string" || typeof version === "number" ? String(version) : undefined;
}

/** From a chart's folder, or from its archive. */
export async function helmSource(input: string | InputFile, options: SourceOptions): Promise<Source> {
  const chart = await (typeof input === "string" ? readChartFolder(input) : readChartArchive(input));
  const values = await readValues(options);
  const version = options.releaseVersion || chartVersion(chart);
  const given = { ...values, files: values.files.map(({ documents }) => documents) };
  const digest = digestOf({ kind: "helm", files: fileDigests(chart), values: given, version });
  return {
    kind: "helm",
    digest,
    async render(context) {
      const rendered = await renderWithGeneratedKeys({
        chart,
        valuesText: stringifyJson(given),
        context,
        render: async () => manifestsIn(chart, await renderTemplates(chart, values, context, options)),
      });
      return finishRelease({ kind: "helm", name: chart.name, digest: () => digest, version, ...rendered }, context);
    },
  };
}
