import * as fs from "node:fs";
import { basename, join, relative, resolve } from "node:path";
import type { Origin } from "../../core/primitives/index.js";
import { groupBy, InputError, stringifyJson } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { listAt, objectAt, objectsAt, stringAt, stringsAt, stringsIn } from "../../core/primitives/json.js";
import type { Manifest } from "../../core/release/release.js";
import { isManifestName } from "../sources/input/files.js";
import { build } from "../sources/kustomize/build.js";
import { documentsIn, manifestOf } from "../sources/manifests.js";
import { inScratchFolder } from "../sources/programs/run.js";
import type { SourceOptions } from "../sources/source.js";
import type { Tree } from "./tree.js";
import { KUSTOMIZATION_FILES } from "./tree.js";

/** The fields whose values are paths, or hold some. Others, such as a patch's text or a label, only look like paths. */
const PATH_FIELDS = [
  "resources",
  "bases",
  "components",
  "crds",
  "configurations",
  "transformers",
  "validators",
  "patchesStrategicMerge",
];

function pathsIn(kustomization: unknown): string[] {
  const generators = ["configMapGenerator", "secretGenerator"].flatMap((field) => objectsAt(kustomization, field));
  const holders = [
    ...["patches", "patchesJson6902", "replacements"].flatMap((field) => objectsAt(kustomization, field)),
    objectAt(kustomization, "openapi"),
  ];
  return [
    ...PATH_FIELDS.flatMap((field) => stringsAt(kustomization, field)),
    ...holders.flatMap((holder) => stringAt(holder, "path") ?? []),
    ...generators
      .flatMap(({ files, envs, env }) => stringsIn([files, envs, env]))
      .map((entry) => entry.slice(entry.indexOf("=") + 1)),
  ].filter((entry) => !entry.includes("\n"));
}

/** Every file that a build of these paths reads. It refuses what would read anything outside the tree. */
export function inputsOf(tree: Tree, paths: readonly string[], seen = new Set<string>()): string[] {
  for (const path of paths) {
    const file = tree.isFolder(path) ? tree.kustomizationIn(path) : path;
    if (file === undefined || seen.has(file) || !fs.existsSync(file)) continue;
    seen.add(file);
    if (file !== path) inputsOf(tree, localPathsOf(tree, tree.documentsOf(file)[0]?.value, path), seen);
  }
  return [...seen];
}

function localPathsOf(tree: Tree, kustomization: unknown, folder: string): string[] {
  if (["generators", "helmCharts"].some((field) => listAt(kustomization, field).length > 0))
    throw new InputError(`${folder} uses a generator plugin or helmCharts, which pawl does not run`);
  const entries = pathsIn(kustomization);
  const outside = entries.find((entry) => /^(git::)?file:/i.test(entry) || !tree.holds(resolve(folder, entry)));
  if (outside) throw new InputError(`${folder} names ${outside}, which is outside the repository`);
  return entries.map((entry) => resolve(folder, entry));
}

/** Whether a build of these files fetches something, and so may fail here and not in the cluster. */
export function hasRemoteBase(tree: Tree, inputs: readonly string[]): boolean {
  return inputs
    .filter((file) => KUSTOMIZATION_FILES.includes(basename(file)))
    .flatMap((file) => pathsIn(tree.documentsOf(file)[0]?.value))
    .some((entry) => /:\/\/|^\w+@|^\w[\w-]*(?:\.[\w-]+)+[/:][^/]+\//.test(entry));
}

/** What Flux and Argo CD add to a folder's own kustomization. */
export interface Overlay {
  /** Files and folders of the tree. */
  resources: string[];
  components?: string[];
  /** More fields of a kustomization, which name no file. */
  fields?: JsonObject;
}

export function inputsOfOverlay(tree: Tree, { resources, components = [] }: Overlay): string[] {
  return inputsOf(tree, [...resources, ...components]);
}

/** Patches come from a declaration, where only their text counts. */
export function inlinePatches(patches: readonly JsonObject[]): JsonObject[] {
  return patches.map(({ patch, target, options }) => ({ patch, target, options }));
}

/** The text of each object that an overlay builds. `files` are written beside its kustomization. */
export function buildOverlay(
  { resources, components = [], fields }: Overlay,
  options: SourceOptions,
  files: Record<string, string> = {},
): Promise<string[]> {
  return inScratchFolder(async (folder) => {
    const scratch = fs.realpathSync(folder);
    const fromScratch = (paths: string[]): string[] => paths.map((path) => relative(scratch, path));
    const kustomization = {
      ...fields,
      resources: [...fromScratch(resources), ...Object.keys(files)],
      components: fromScratch(components),
    };
    if (kustomization.resources.length + components.length === 0) return [];
    for (const [name, text] of Object.entries({ ...files, "kustomization.yaml": stringifyJson(kustomization) }))
      fs.writeFileSync(join(scratch, name), text);
    const output = await build(scratch, options, { allowsOuterFiles: true }).catch((error: unknown) => {
      if (!(error instanceof InputError) || error.code !== "build-failed") throw error;
      // Kustomize names each folder on its way down, and the first of those is the overlay's own.
      const cause = error.message.replace(`${scratch}: `, "it: ").replace(/(?<=it: ).*(?=accumulating \w+ from)/, "");
      const named = [...resources, ...components].reduce(
        (text, path) => text.replaceAll(relative(scratch, path), path),
        cause,
      );
      throw new InputError(named.replaceAll(scratch, "."), undefined, { code: error.code });
    });
    return Buffer.from(output)
      .toString()
      .split(/^---\n/m);
  });
}

/** Built objects, each at the line where the inputs write it whole, or else at `fallback`. */
export function locateBuilt(
  tree: Tree,
  texts: readonly string[],
  inputs: readonly string[],
  fallback: Origin,
): Manifest[] {
  const written = groupBy(
    inputs.filter(isManifestName).flatMap((file) => tree.objectsIn(file)),
    ({ object }) => object.kind,
  );
  const documents = texts.flatMap((text) => documentsIn([{ file: fallback.file, bytes: Buffer.from(text) }]));
  return documents.map(manifestOf).map(({ object }) => {
    const { name, namespace } = object.metadata;
    // A prefix or a suffix may have been added to the name, and a patch comes after what it changes.
    const fit = ({ object: { metadata } }: Manifest): number =>
      name.includes(metadata.name)
        ? 2 * metadata.name.length + Number((metadata.namespace ?? namespace) === namespace)
        : 0;
    const [best] = (written.get(object.kind) ?? []).toSorted((a, b) => fit(b) - fit(a));
    return { object, origin: best ? { file: tree.originalOf(best.origin.file), line: best.origin.line } : fallback };
  });
}
