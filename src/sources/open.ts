import { InputError } from "../model/errors.js";
import type { SourceKind } from "../model/release.js";
import { readFolder } from "./input/files.js";
import { readUnlessFolder } from "./input/location.js";
import { documentsIn, manifestOf } from "./manifests.js";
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

/** Finds and reads a file, a folder, a URL or `-`, and tells its kind from its content. */
export async function openSource(location: string, options: SourceOptions = {}): Promise<Source> {
  const file = await readUnlessFolder(location, options);
  const name = file?.file ?? location;
  refuseForeignOptions("manifests", name, options);
  return fixedSource(
    "manifests",
    name,
    documentsIn(file ? [file] : await readFolder(location)).map(manifestOf),
    options,
  );
}
