import { basename, dirname, join, relative } from "node:path";
import { InputError } from "../../core/primitives/errors.js";
import type { SourceKind } from "../../core/release/release.js";
import { bundleSource, type FoundBundle } from "./bundle/bundle-source.js";
import { isBundle } from "./bundle/contents.js";
import { findAnnotatedBundle, findBareBundle } from "./bundle/layout.js";
import { type InputFile, namesIn, readFolder } from "./input/files.js";
import { readUnlessFolder } from "./input/location.js";
import { documentsIn, manifestOf } from "./manifests.js";
import { type PayloadFiles, payloadInFolder, RELEASE_FOLDER } from "./payload/files.js";
import { fixedSource } from "./plain.js";
import type { Source, SourceOptions } from "./source.js";

const DESCRIPTIONS: Readonly<Record<SourceKind, string>> = {
  manifests: "plain manifests",
  kustomize: "a kustomize folder",
  helm: "a Helm chart",
  bundle: "an OLM bundle",
  payload: "a release payload",
};

/** The files that tell what a folder is. */
const MARKERS = new Map<string, SourceKind>([
  ["Chart.yaml", "helm"],
  ["kustomization.yaml", "kustomize"],
  ["kustomization.yml", "kustomize"],
  ["Kustomization", "kustomize"],
]);
const GZIP_MAGIC = [0x1f, 0x8b];

function refuseForeignOptions(kind: SourceKind, name: string, options: SourceOptions): void {
  const flags = [
    { flag: "-f", owner: "helm", values: options.valuesFiles },
    { flag: "values", owner: "helm", values: Object.keys(options.values ?? {}) },
    { flag: "--set", owner: "helm", values: options.setValues },
    { flag: "--set-string", owner: "helm", values: options.setStringValues },
    { flag: "--reuse-values", owner: "helm", values: options.reuseValues ? "given" : "" },
    { flag: "--reset-values", owner: "helm", values: options.resetValues ? "given" : "" },
    { flag: "--version", owner: "helm", values: options.chartVersion === undefined ? "" : "given" },
    { flag: "--watch-namespace", owner: "bundle", values: options.watchNamespaces },
    { flag: "--profile", owner: "payload", values: options.profile },
    { flag: "--capability", owner: "payload", values: options.capabilities && "given" },
    { flag: "--feature-set", owner: "payload", values: options.featureSet },
    { flag: "--feature-gate", owner: "payload", values: options.featureGates },
    { flag: "--exclude", owner: "payload", values: options.exclude },
    { flag: "--release-image", owner: "payload", values: options.releaseImage },
  ] as const;
  const foreign = flags.find(({ owner, values }) => owner !== kind && values?.length);
  if (foreign && !options.ignoreForeign) {
    throw new InputError(`${foreign.flag} is for ${DESCRIPTIONS[foreign.owner]}, but ${name} is ${DESCRIPTIONS[kind]}`);
  }
}

export function openBundle(name: string, found: FoundBundle, options: SourceOptions): Source {
  refuseForeignOptions("bundle", name, options);
  return bundleSource(name, found, options);
}

/** `folder` is the one that holds the files. */
function openFiles(name: string, folder: string, files: readonly InputFile[], options: SourceOptions): Source {
  const emptyFiles: string[] = [];
  const documents = documentsIn(files, undefined, (file) => emptyFiles.push(`a List in ${relative(folder, file)}`));
  if (isBundle(documents)) return openBundle(name, { documents }, options);
  refuseForeignOptions("manifests", name, options);
  const filled = new Set(documents.map(({ file }) => file));
  emptyFiles.push(...files.flatMap(({ file }) => (filled.has(file) ? [] : relative(folder, file))));
  return fixedSource("manifests", name, documents.map(manifestOf), { ...options, emptyFiles });
}

async function openChart(input: string | InputFile, options: SourceOptions): Promise<Source> {
  refuseForeignOptions("helm", typeof input === "string" ? input : input.file, options);
  return (await import("./helm/helm-source.js")).helmSource(input, options);
}

async function openPayload(files: PayloadFiles, options: SourceOptions): Promise<Source> {
  refuseForeignOptions("payload", files.name, options);
  return (await import("./payload/payload-source.js")).openPayload(files, options);
}

async function openMarked(marker: string, options: SourceOptions): Promise<Source> {
  if (MARKERS.get(basename(marker)) === "helm") return openChart(dirname(marker), options);
  refuseForeignOptions("kustomize", dirname(marker), options);
  return (await import("./kustomize/kustomize-source.js")).kustomizeSource(marker, options);
}

/** Templates and patches are not objects, and reading them as such would give a puzzling error or a wrong release. */
function refuseNestedSources(folder: string, files: readonly InputFile[]): void {
  for (const { file } of files) {
    const kind = MARKERS.get(basename(file));
    if (kind)
      throw new InputError(`${folder} holds ${DESCRIPTIONS[kind]}, ${dirname(file)}; give one source at a time`);
  }
}

async function openFolder(folder: string, options: SourceOptions): Promise<Source> {
  const names = await namesIn(folder);
  if (names.includes(RELEASE_FOLDER)) return openPayload(await payloadInFolder(folder), options);
  if (names.includes("release-metadata"))
    throw new InputError(`${folder} is a part of a release payload; give the folder that holds ${RELEASE_FOLDER}`);
  const annotated = await findAnnotatedBundle(folder);
  if (annotated) return openBundle(folder, annotated, options);
  const marker = [...MARKERS.keys()].find((name) => names.includes(name));
  if (marker) return openMarked(join(folder, marker), options);
  const files = await readFolder(folder);
  const bare = findBareBundle(folder, files);
  if (bare) return openBundle(folder, bare, options);
  refuseNestedSources(folder, files);
  return openFiles(folder, folder, files, options);
}

async function openImageSource(location: string, options: SourceOptions): Promise<Source> {
  const content = await (await import("./image.js")).readImage(location, options);
  if ("payload" in content) return openPayload(content.payload, options);
  return "chart" in content ? openChart(content.chart, options) : openBundle(location, content.bundle, options);
}

/** Finds and reads a file, a folder, a URL, an image or `-`, and tells its kind from its content. */
export async function openSource(location: string, options: SourceOptions = {}): Promise<Source> {
  if (location === "-" && options.valuesFiles?.includes("-")) {
    throw new InputError("standard input can hold the source or a values file, not both");
  }
  if (/^oci:\/\//i.test(location)) return openImageSource(location, options);
  const input = await readUnlessFolder(location, options);
  if (!input) return openFolder(location, options);
  if (GZIP_MAGIC.every((byte, index) => input.bytes[index] === byte)) return openChart(input, options);
  if (MARKERS.has(basename(location)) && !location.includes("://")) return openMarked(location, options);
  return openFiles(input.file, dirname(input.file), [input], options);
}
