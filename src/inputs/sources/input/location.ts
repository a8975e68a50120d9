import { InputError } from "../../../core/primitives/index.js";
import type { SourceOptions } from "../source.js";
import { type InputFile, readInputFile, statOf } from "./files.js";
import { readStream } from "./stream.js";

const STANDARD_INPUT = "<stdin>";

/** Reads a file, a URL or `-`. Undefined for a folder, since what is read of that depends on its kind. */
export async function readUnlessFolder(location: string, options: SourceOptions): Promise<InputFile | undefined> {
  if (location === "") throw new InputError("the source is empty; give a file, a folder, a URL or -");
  if (location === "-") {
    const bytes = await readStream(options.stdin ?? process.stdin, STANDARD_INPUT, options.signal);
    return { file: STANDARD_INPUT, bytes };
  }
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(location)?.[1]?.toLowerCase();
  if (scheme === "https" || scheme === "http") return (await import("./download.js")).download(location, options);
  if (scheme !== undefined) {
    const hint = scheme === "docker" ? "; an image is oci://IMAGE" : "";
    throw new InputError(`cannot read from ${scheme}:// here; give a file, a folder, an https:// URL or -${hint}`);
  }
  return (await statOf(location)).isDirectory() ? undefined : readInputFile(location);
}

export function isInRegistry(location: string): boolean {
  return /^oci:\/\//i.test(location);
}
