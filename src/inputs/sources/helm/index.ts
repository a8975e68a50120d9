import { stat } from "node:fs/promises";
import { dirname } from "node:path";
import type { InputFile } from "../input/files.js";
import type { Source, SourceOptions } from "../source.js";
import type { SourceType } from "../source-type.js";
import type { Chart } from "./chart.js";
import { chartFolderIn } from "./image-chart.js";

const GZIP_MAGIC = [0x1f, 0x8b];

function opener(chart: string | InputFile | Chart): (options: SourceOptions) => Promise<Source> {
  return async (options) => (await import("./helm-source.js")).helmSource(chart, options);
}

/** `REPO/CHART`, unless a file or folder has that path. */
async function isInRepository(location: string): Promise<boolean> {
  const looksLikePath = !/^\w[\w.-]*\/\w[\w.-]*$/.test(location) || /\.(?:ya?ml|json|tgz)$/i.test(location);
  return !looksLikePath && !(await stat(location).catch(() => undefined));
}

export const helm: SourceType = {
  kind: "helm",
  description: "a Helm chart",
  flags: {
    valuesFiles: "-f",
    values: "values",
    setValues: "--set",
    setStringValues: "--set-string",
    reuseValues: "--reuse-values",
    resetValues: "--reset-values",
    setJsonValues: "--set-json",
    setFileValues: "--set-file",
    chartVersion: "--version",
    devel: "--devel",
    verify: "--verify",
    keyring: "--keyring",
    skipCrds: "--skip-crds",
    apiVersions: "--api-versions",
  },
  markers: ["Chart.yaml"],
  openMarked: (marker, options) => opener(dirname(marker))(options),
  inFile: (file) => (GZIP_MAGIC.every((byte, index) => file.bytes[index] === byte) ? opener(file) : undefined),
  async inRepository(location, options) {
    if (options.repo === undefined && !(await isInRepository(location))) return undefined;
    const { fetchNamedChart } = await import("./fetch-chart.js");
    return opener(await fetchNamedChart(location, options));
  },
  async inImage(image, location) {
    if (!(await chartFolderIn(image))) return undefined;
    return async (options) =>
      opener(await (await import("./fetch-chart.js")).chartOfImage(image, location, options))(options);
  },
};
