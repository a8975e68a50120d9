import { createHash } from "node:crypto";
import { join, relative, sep } from "node:path";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { codeOf, InputError } from "../../../core/primitives/index.js";
import { type InputFile, readFolder } from "../input/files.js";
import { tooLarge } from "../input/stream.js";
import { LIMITS } from "../limits.js";
import { documentsIn } from "../manifests.js";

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

export const CHART_FILE = "Chart.yaml";
export const VALUES_FILE = "values.yaml";

export interface Chart {
  /** What messages call it; a folder's path. */
  name: string;
  /** By their path inside the chart, with forward slashes. */
  files: ReadonlyMap<string, Uint8Array>;
  /** The `.tgz`, unless the chart is a folder. */
  archive?: Uint8Array;
  /** `files` differ from the folder or the archive. */
  isEdited?: boolean;
  /** The address of the repository that it came from. */
  repository?: string;
}

/** The first document of one of the chart's own YAML files. */
export function documentIn(chart: Chart, path: string): unknown {
  return documentsIn([{ file: fileNameIn(chart, path), bytes: chart.files.get(path) ?? new Uint8Array() }])[0]?.value;
}

/** What messages call a file of the chart. */
export function fileNameIn(chart: Chart, path: string): string {
  return chart.archive || chart.repository ? `${chart.name}/${path}` : join(chart.name, path);
}

/** The same for a folder under any path, and for an archive whenever it was packed. */
export function fileDigests({ files }: Chart): Record<string, string> {
  return Object.fromEntries(
    [...files].map(([path, bytes]) => [path, createHash("sha256").update(bytes).digest("hex")]),
  );
}

export async function readChartFolder(folder: string): Promise<Chart> {
  // A template can read any file of its chart, hidden or not.
  const isContent = (name: string): boolean => name !== ".git";
  const files = await readFolder(folder, {
    wants: isContent,
    enters: isContent,
    withHidden: true,
    withEveryLink: true,
  });
  return {
    name: folder,
    files: new Map(files.map(({ file, bytes }) => [relative(folder, file).replaceAll(sep, "/"), bytes])),
  };
}

/** Unpacks in memory only: it is helm that is given the archive. */
export async function readChartArchive({ file, bytes }: InputFile): Promise<Chart> {
  const { unpackTar } = await import("modern-tar");
  const entries = await promisify(gunzip)(bytes, { maxOutputLength: LIMITS.bytes })
    .then((tar) => unpackTar(tar, { strict: true }))
    .catch((error: unknown) => {
      if (codeOf(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(`${file}, unpacked,`);
      throw new InputError(`${file} is compressed, but is not a complete .tgz archive of a Helm chart`);
    });
  const files = new Map(
    entries
      .filter(({ header }) => header.type === "file")
      .map(({ header, data }) => [header.name.slice(header.name.indexOf("/") + 1), data ?? new Uint8Array()]),
  );
  if (!files.has(CHART_FILE)) {
    throw new InputError(`${file} is not a Helm chart, since its top folder has no ${CHART_FILE}; unpack it first`);
  }
  return { name: file, files, archive: bytes };
}
