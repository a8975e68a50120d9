import { join, resolve } from "node:path";
import { dataOf, withData } from "../../core/k8s/data-keys.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { groupKindOf, groupOf } from "../../core/k8s/object.js";
import { digestOf, lazyDigestOf } from "../../core/primitives/digest.js";
import type { Origin } from "../../core/primitives/index.js";
import { decodeText, InputError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import { objectAt } from "../../core/primitives/json.js";
import type { Manifest, ReleaseId } from "../../core/release/release.js";
import { mergeValues } from "../../core/release/values/chart-values.js";
import { finishRelease } from "../sources/finish.js";
import type { Chart } from "../sources/helm/chart.js";
import { readChartFolder } from "../sources/helm/chart.js";
import { mapsInValuesFile } from "../sources/helm/values.js";
import { isManifestName, readInputFileSync } from "../sources/input/files.js";
import type { Source, SourceOptions } from "../sources/source.js";
import type { Declaration, Expansion, Parent, Site } from "./declaration.js";
import type { Overlay } from "./kustomize.js";
import { hasRemoteBase, inputsOfOverlay, locateBuilt } from "./kustomize.js";
import type { Tree } from "./tree.js";

const DECLARING =
  /^(?:HelmRelease\.helm|Kustomization\.kustomize)\.toolkit\.fluxcd\.io$|^Application(?:Set)?\.argoproj\.io$/;

/** Whether an object declares an installation, or says where one comes from. Those are checked in their own right. */
export function isDeclarative(object: KubeObject): boolean {
  return (
    DECLARING.test(groupKindOf(object)) ||
    /^source\.(?:toolkit|extensions)\.fluxcd\.io$/.test(groupOf(object.apiVersion))
  );
}

export function mentionsDeclaration(file: string): boolean {
  if (!isManifestName(file)) return false;
  const { bytes } = readInputFileSync(file);
  const text = Buffer.from(bytes).toString(bytes[0] === 0xff ? "utf16le" : "utf8");
  return (
    /(?:(?:toolkit|extensions)\.fluxcd|argoproj)\.io\/v\d/.test(text) &&
    /\bkind"?: *["']?(?:Helm|Kustomization|Application|GitRepo|OCIRepo|ArtifactGen)/.test(text)
  );
}

/** Why a file that is meant to hold objects does not parse. A template is not meant to. */
export function syntaxErrorIn(tree: Tree, file: string): InputError | undefined {
  const error = tree.syntaxErrorIn(file);
  if (!error || tree.mentions(file, "{{")) return undefined;
  return ["apiVersion", "kind", "metadata"].filter((key) => tree.mentions(file, key)).length >= 2 ? error : undefined;
}

export function isEncrypted(object: KubeObject): boolean {
  return objectAt(object, "sops") !== undefined;
}

/** A release's name has to be a DNS label, where an Application's or a folder's need not. */
export function releaseIdOf(name: string, namespace: string | undefined): ReleaseId {
  const label = (text: string): string =>
    text
      .toLowerCase()
      .replace(/[^a-z\d]+/g, "-")
      .slice(0, 53)
      .replace(/^-|-$/g, "");
  return { name: label(name) || "release", namespace: label(namespace ?? "") || "default" };
}

/** The fields that a declaration takes from its object and its parent. */
export function declaredBy(
  { object, origin }: Manifest,
  parent: Parent,
): Pick<Declaration, "kind" | "name" | "namespace" | "scope" | "origins" | "object" | "files"> {
  const { name, namespace = parent.namespace } = object.metadata;
  return {
    kind: object.kind,
    name,
    namespace,
    scope: parent.scope,
    origins: [origin, ...parent.origins],
    files: parent.files,
    object,
  };
}

/** The objects that a declaration installs itself. What is encrypted keeps its keys, and loses its values. */
export function sourceOfObjects(
  name: string,
  manifests: readonly Manifest[],
  { keepsDeclarations = false } = {},
): Source {
  const own = manifests
    .filter(({ object }) => keepsDeclarations || !isDeclarative(object))
    .map((manifest) => {
      if (!isEncrypted(manifest.object)) return manifest;
      const { sops: _sops, ...object } = manifest.object;
      return { ...manifest, object: withData(object, new Map([...dataOf(object).keys()].map((key) => [key, ""]))) };
    });
  const digest = lazyDigestOf(own.map(({ object }) => object));
  return {
    kind: "manifests",
    get digest() {
      return digest();
    },
    render: (context) =>
      finishRelease(
        { kind: "manifests", name, digest, version: undefined, manifests: own },
        { ...context, mayBeEmpty: true },
      ),
  };
}

/** Objects from a tree, which are read only when they are needed. */
export interface Content {
  tree: Tree;
  inputs: string[];
  /** All besides the inputs that decides what it holds. */
  settings: unknown;
  read(): Promise<Manifest[]>;
}

export function contentOfOverlay(
  site: Site,
  tree: Tree,
  overlay: Overlay,
  origin: Origin,
  edit = (text: string): string => text,
): Content {
  const inputs = inputsOfOverlay(tree, overlay);
  const read = async (): Promise<Manifest[]> => {
    const texts = await site.build(tree, overlay).catch((error: unknown) => {
      throw error instanceof InputError && hasRemoteBase(tree, inputs) ? new InputError(error.message) : error;
    });
    return locateBuilt(tree, texts.map(edit), inputs, origin);
  };
  return { tree, inputs, settings: overlay.fields, read };
}

/**
 * A declaration of plain objects. It is read at once only if it may hold further declarations, and then a change to
 * those is no change to it.
 */
export async function expandContent(
  site: Site,
  declared: Omit<Declaration, "digest" | "open">,
  content: Content,
  asParent: Omit<Parent, "scope" | "origins">,
): Promise<Expansion> {
  const { tree, inputs, settings } = content;
  const files = inputs.map((file) => tree.originalOf(file));
  const about = { ...declared, files: [...(declared.files ?? []), ...files] };
  site.claim(tree, inputs);
  if (!inputs.some((file) => mentionsDeclaration(file))) {
    const open = async (): Promise<Source> => sourceOfObjects(about.name, await content.read());
    return { declarations: [{ ...about, digest: digestOf([tree.digestOf(inputs), settings]), open }] };
  }
  const manifests = await content.read();
  const digest = digestOf(manifests.flatMap(({ object }) => (isDeclarative(object) ? [] : object)));
  return {
    declarations: [{ ...about, digest, open: () => Promise.resolve(sourceOfObjects(about.name, manifests)) }],
    children: [{ manifests, parent: { ...asParent, scope: about.scope, origins: about.origins, files } }],
  };
}

/**
 * Keeps a failure to resolve a declaration with that declaration. `paths` hold the files that it would have read, so that a
 * change to them is still noticed.
 */
export async function unlessUnresolved(
  site: Site,
  about: Omit<Declaration, "digest" | "open">,
  paths: readonly string[],
  expand: () => Promise<Expansion>,
): Promise<Expansion> {
  try {
    return await expand();
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    const { tree } = site;
    const folders = paths.map((path) => join(tree.root, path)).filter((path) => tree.holds(path));
    const files = folders.flatMap((path) => tree.filesUnder(resolve(path)));
    const digest = digestOf([about.object?.spec, tree.digestOf(files)]);
    // What lies at the top of a repository is more than this declaration's.
    if (!folders.some((path) => resolve(path) === tree.root))
      site.claim(
        tree,
        files.filter((file) => !mentionsDeclaration(file)),
      );
    return { declarations: [{ ...about, files: [...(about.files ?? []), ...files], digest, failure: error }] };
  }
}

/** The values in a file, merged over `base`. Text that holds none fails in the cluster too; other bytes may be encrypted. */
export function withValuesIn(base: JsonObject, content: string | Uint8Array, file: string): JsonObject {
  const text = typeof content === "string" ? content : decodeText(content, file);
  try {
    return mapsInValuesFile(text, file).reduce(mergeValues, base);
  } catch (error) {
    throw error instanceof InputError ? new InputError(error.message, undefined, { code: "render-failed" }) : error;
  }
}

/** A chart's folder in a tree, once it is known that its dependencies stay in there too. */
export function readChartIn(tree: Tree, folder: string): Promise<Chart> {
  if (!tree.chartFiles(folder).includes(join(folder, "Chart.yaml")))
    throw new InputError(`${folder} holds no Chart.yaml`);
  return readChartFolder(folder);
}

/** A chart with exactly these values, whatever the release that runs has. */
export async function sourceOfChart(chart: Chart, values: JsonObject, options: SourceOptions): Promise<Source> {
  const { helmSource } = await import("../sources/helm/helm-source.js");
  return helmSource(chart, { ...options, values, resetValues: true });
}
