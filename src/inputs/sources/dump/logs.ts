import { open } from "node:fs/promises";
import { decodeLeniently, InputError } from "../../../core/primitives/index.js";
import type { LogRef, LogText } from "../../../core/release/cluster-reader.js";
import { type InputFile, readInputFile, statOf } from "../input/files.js";
import { readStream } from "../input/stream.js";
import { LIMITS } from "../limits.js";
import type { SourceOptions } from "../source.js";
import { countLineBreaks } from "../yaml/split.js";

const ARCHIVE_SIGNS = [Buffer.from([0x1f, 0x8b]), Buffer.from("PK\u0003\u0004")];

export function refuseArchive({ file, bytes }: InputFile): void {
  if (ARCHIVE_SIGNS.some((sign) => sign.equals(bytes.subarray(0, sign.length))) || /\.tar$/i.test(file))
    throw new InputError(`${file} is compressed or an archive; unpack it first`);
}

/** A file, or standard input for `-`. */
export async function readGiven(location: string, { stdin, signal }: SourceOptions): Promise<InputFile> {
  const file = "<stdin>";
  const input =
    location === "-"
      ? { file, bytes: await readStream(stdin ?? process.stdin, file, signal) }
      : await readInputFile(location);
  refuseArchive(input);
  return input;
}

/** A log that the user names. */
export async function readLog(location: string, options: SourceOptions = {}): Promise<LogText> {
  if (location !== "-" && (await statOf(location)).isDirectory())
    throw new InputError(`${location} is a folder; --logs takes a file, and --from a folder`);
  const input = await readGiven(location, options);
  const text = decodeLeniently(input.bytes);
  if (text.trim() === "") throw new InputError(`${input.file} is empty, so there is no log to read`);
  return { text, file: input.file };
}

/** A dumped log. Of one beyond the size limit only the end is read, and its lines then have no numbers. */
export async function readLogFile(file: string): Promise<LogText> {
  const { size } = await statOf(file);
  if (size <= LIMITS.bytes) return { text: decodeLeniently((await readInputFile(file)).bytes), file };
  const handle = await open(file);
  try {
    const { buffer } = await handle.read(Buffer.alloc(LIMITS.bytes), 0, LIMITS.bytes, size - LIMITS.bytes);
    // The first two bytes tell the encoding. They replace the start of a line that is cut anyway.
    await handle.read(buffer, 0, 2, 0);
    return { text: decodeLeniently(buffer) };
  } finally {
    await handle.close();
  }
}

const GATHERED = /(?:^|\/)namespaces\/([^/]+)\/pods\/([^/]+)\/([^/]+)\/\3\/logs\/(current|previous)\.(?:log|LOG)$/;

/** Whose log it is, by its place in a must-gather or `oc adm inspect` folder. */
export function gatheredLogRef(path: string): LogRef | undefined {
  const [, namespace, pod, container, run] = GATHERED.exec(path.replaceAll("\\", "/")) ?? [];
  return namespace && pod && container ? { namespace, pod, container, previous: run === "previous" } : undefined;
}

const SECTION =
  /^==== START logs for container (\S+) of pod ([^\s/]+)\/(\S+) ====\r?\n([^]*?)(?:==== END logs for container \1 of pod \2\/\3 ====|$(?![^]))/gm;

/** Parts the logs that `kubectl cluster-info dump` prints from the objects around them, which keep their lines. */
export function splitSections(text: string, file: string): { rest: string; logs: { of: LogRef; log: LogText }[] } {
  const logs: { of: LogRef; log: LogText }[] = [];
  let [rest, line, position] = ["", 1, 0];
  for (const { 0: whole, 1: container = "", 2: namespace = "", 3: pod = "", 4: body = "", index } of text.matchAll(
    SECTION,
  )) {
    const before = text.slice(position, index);
    line += countLineBreaks(before);
    logs.push({ of: { namespace, pod, container, previous: false }, log: { text: body, file, firstLine: line + 1 } });
    line += countLineBreaks(whole);
    rest += before + "\n".repeat(countLineBreaks(whole));
    position = index + whole.length;
  }
  return { rest: rest + text.slice(position), logs };
}
