import { type Chart, readChartArchive } from "./chart.js";

const PACKED_SUBCHART = /^((?:charts\/[^/]+\/)*charts\/)([^/]+?)(?:-v?\d+\.\d+\.\d+[^/]*)?\.tgz$/;

/** A chart's files, with each subchart that is an archive unpacked to `charts/NAME/`. */
export async function unpackedFiles({ files }: Chart): Promise<Map<string, Uint8Array>> {
  const all = new Map<string, Uint8Array>();
  for (const [path, bytes] of files) {
    const [, folder, name] = PACKED_SUBCHART.exec(path) ?? [];
    // A damaged archive is for helm to report.
    const subchart = name && (await readChartArchive({ file: path, bytes }).catch(() => undefined));
    if (!subchart) all.set(path, bytes);
    else for (const [inner, content] of await unpackedFiles(subchart)) all.set(`${folder}${name}/${inner}`, content);
  }
  return all;
}
