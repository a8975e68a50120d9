import { dirname, posix } from "node:path";
import { gzipSync } from "node:zlib";
import type { Image } from "../../../io/oci/image.js";
import type { InputFile } from "../input/files.js";
import type { Source, SourceOptions } from "../source.js";
import type { SourceType } from "../source-type.js";

const GZIP_MAGIC = [0x1f, 0x8b];

function opener(chart: string | InputFile): (options: SourceOptions) => Promise<Source> {
  return async (options) => (await import("./helm-source.js")).helmSource(chart, options);
}

/** A chart's one layer is its archive. It is packed again, since an image offers files and not layers. */
async function findChart(image: Image, location: string): Promise<InputFile | undefined> {
  const paths = await image.list(["/"]);
  const marker = paths.find((path) => /^\/[^/]+\/Chart\.yaml$/.test(path));
  if (marker === undefined) return undefined;
  const { packTar } = await import("modern-tar");
  const files = await image.files([posix.dirname(marker)]);
  const entries = [...files].map(([path, body]) => ({ header: { name: path.slice(1), size: body.length }, body }));
  return { file: location, bytes: gzipSync(await packTar(entries)) };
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
    chartVersion: "--version",
  },
  markers: ["Chart.yaml"],
  openMarked: (marker, options) => opener(dirname(marker))(options),
  inFile: (file) => (GZIP_MAGIC.every((byte, index) => file.bytes[index] === byte) ? opener(file) : undefined),
  async inImage(image, location) {
    const chart = await findChart(image, location);
    return chart && opener(chart);
  },
};
