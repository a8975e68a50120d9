import { InputError } from "../model/errors.js";
import type { SourceKind } from "../model/release.js";
import { bundleSource, type FoundBundle } from "./bundle/bundle-source.js";
import { isBundle } from "./bundle/contents.js";
import { findAnnotatedBundle, findBareBundle } from "./bundle/layout.js";
import { readFolder } from "./input/files.js";
import { readUnlessFolder } from "./input/location.js";
import { documentsIn, type Located, manifestOf } from "./manifests.js";
import { fixedSource } from "./plain.js";
import type { Source, SourceOptions } from "./source.js";

const DESCRIPTIONS: Readonly<Record<SourceKind, string>> = {
  manifests: "plain manifests",
  kustomize: "a kustomize folder",
  helm: "a Helm chart",
  bundle: "an OLM bundle",
};

function refuseForeignOptions(kind: SourceKind, name: string, options: SourceOptions): void {
  const flags = [
    { flag: "-f", owner: "helm", values: options.valuesFiles },
    { flag: "--set", owner: "helm", values: options.setValues },
    { flag: "--set-string", owner: "helm", values: options.setStringValues },
    { flag: "--watch-namespace", owner: "bundle", values: options.watchNamespaces },
  ] as const;
  const foreign = flags.find(({ owner, values }) => owner !== kind && values?.length);
  if (foreign) {
    throw new InputError(`${foreign.flag} is for ${DESCRIPTIONS[foreign.owner]}, but ${name} is ${DESCRIPTIONS[kind]}`);
  }
}

function openBundle(name: string, found: FoundBundle, options: SourceOptions): Source {
  refuseForeignOptions("bundle", name, options);
  return bundleSource(name, found, options);
}

function openDocuments(name: string, documents: Located[], options: SourceOptions): Source {
  if (isBundle(documents)) return openBundle(name, { documents }, options);
  refuseForeignOptions("manifests", name, options);
  return fixedSource("manifests", name, documents.map(manifestOf), options);
}

async function openFolder(folder: string, options: SourceOptions): Promise<Source> {
  const annotated = await findAnnotatedBundle(folder);
  if (annotated) return openBundle(folder, annotated, options);
  const files = await readFolder(folder);
  const bare = findBareBundle(folder, files);
  return bare ? openBundle(folder, bare, options) : openDocuments(folder, documentsIn(files), options);
}

/** Finds and reads a file, a folder, a URL or `-`, and tells its kind from its content. */
export async function openSource(location: string, options: SourceOptions = {}): Promise<Source> {
  const file = await readUnlessFolder(location, options);
  if (!file) return openFolder(location, options);
  return openDocuments(file.file, documentsIn([file]), options);
}
