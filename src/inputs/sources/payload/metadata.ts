import { InputError, parseSemver } from "../../../core/primitives/index.js";
import { isJsonObject, listAt, stringAt, stringsAt, valueAt } from "../../../core/primitives/json.js";
import type { InputFile } from "../input/files.js";
import { documentsIn, errorAt, type Located } from "../manifests.js";
import type { PayloadFiles } from "./files.js";

export interface PayloadMetadata {
  version: string;
  /** The versions that it can be reached from. */
  previous: string[];
  url?: string;
  channels: string[];
  /** By the name of their tag in `image-references`. */
  images: Map<string, string>;
}

export const CHANNELS_KEY = "io.openshift.upgrades.graph.release.channels";

export function commaList(text: string | undefined): string[] {
  return (text ?? "").split(",").flatMap((item) => item.trim() || []);
}

function onlyDocumentIn(input: InputFile, kind: string): Located {
  const [document, extra] = documentsIn([input]);
  if (!document) throw new InputError(`${input.file} is empty`);
  if (extra) throw errorAt(extra, [], "this file must hold only one document");
  if (!isJsonObject(document.value) || document.value.kind !== kind)
    throw errorAt(document, ["kind"], `kind must be ${kind}`);
  return document;
}

function imagesIn(stream: Located): Map<string, string> {
  const entries = listAt(stream.value, "spec", "tags").map((tag, index) => {
    const [name, image] = [stringAt(tag, "name"), stringAt(tag, "from", "name")];
    if (!name || !image) throw errorAt(stream, ["spec", "tags", index], "a tag needs name and from.name");
    return [name, image] as const;
  });
  return new Map(entries);
}

export function metadataOf(files: PayloadFiles): PayloadMetadata {
  const metadata = onlyDocumentIn(files.metadata, "cincinnati-metadata-v0");
  const version = stringAt(metadata.value, "version") ?? "";
  if (!parseSemver(version)) throw errorAt(metadata, ["version"], "version must be a semantic version, such as 1.4.0");
  const stream = onlyDocumentIn(files.references, "ImageStream");
  const name = valueAt(stream.value, "metadata", "name");
  if (name !== version) {
    const found = typeof name === "string" ? `is named ${name}` : "has no name";
    throw errorAt(
      stream,
      ["metadata", "name"],
      `it ${found}, but release-metadata says that the version is ${version}`,
    );
  }
  return {
    version,
    previous: stringsAt(metadata.value, "previous"),
    url: stringAt(metadata.value, "metadata", "url"),
    channels: commaList(stringAt(metadata.value, "metadata", CHANNELS_KEY)),
    images: imagesIn(stream),
  };
}
