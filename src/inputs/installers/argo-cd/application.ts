import { dirname, join, posix, relative } from "node:path";
import type { KubeObject } from "../../../core/k8s/object.js";
import { keyOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { allFinished, InputError } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { booleanAt, objectAt, objectsAt, stringAt, stringsAt, valueAt } from "../../../core/primitives/json.js";
import type { Manifest, ReleaseId } from "../../../core/release/release.js";
import type { Content } from "../../gitops/common.js";
import {
  contentOfOverlay,
  declaredBy,
  expandContent,
  mentionsDeclaration,
  readChartIn,
  releaseIdOf,
  sourceOfObjects,
  unlessUnresolved,
} from "../../gitops/common.js";
import type { Checkout, Expansion, Parent, Site } from "../../gitops/declaration.js";
import type { Overlay } from "../../gitops/kustomize.js";
import { inlinePatches } from "../../gitops/kustomize.js";
import type { Tree } from "../../gitops/tree.js";
import type { Chart } from "../../sources/helm/chart.js";
import { fetchChart } from "../../sources/helm/fetch-chart.js";
import { isManifestName } from "../../sources/input/files.js";
import { manifestOf } from "../../sources/manifests.js";
import type { Source } from "../../sources/source.js";
import type { ReadFile } from "./helm-values.js";
import { filesNamedBy, pathsNamedBy, sourceWithValues } from "./helm-values.js";
import { chartOfSource, revisionOfSource, sourcesOf } from "./objects.js";

/** One of an Application's sources. */
interface Part {
  identity: unknown;
  /** Present if its files are at hand. */
  files?: string[];
  /** Its values files that are at hand. */
  valuesFiles: string[];
  follows?: string;
  open(): Promise<Source>;
}

export function checkOutRepository(source: JsonObject, path: string, site: Site): Promise<Checkout> {
  const revision = revisionOfSource(source) ?? "HEAD";
  const isRange = /^[<>=~^*]|^v?\d+(?:\.\d+)?(?:\.[*x])+$/.test(revision);
  const isPinned = /^(?:v?\d+\.\d+|[\da-f]{7,40}$|refs\/tags\/)/.test(revision);
  const pinned = isRange ? { range: revision } : isPinned ? revision : undefined;
  return site.checkOut({ url: stringAt(source, "repoURL"), branch: revision, pinned, path });
}

/** `*`, `?`, `**` and `{a,b}`. Where `isDeep`, a `*` passes over slashes too. */
export function globOf(pattern: string, isDeep: boolean): RegExp {
  const parts: Record<string, string> = {
    "**/": "(?:.*/)?",
    "**": ".*",
    "*": isDeep ? ".*" : "[^/]*",
    "?": "[^/]",
    "{": "(?:",
    "}": ")",
    ",": "|",
  };
  const isBalanced = /^[^{}]*(?:\{[^{}]*\}[^{}]*)*$/.test(pattern);
  if (!isBalanced) throw new InputError(`the pattern ${pattern} is not valid`);
  return new RegExp(`^(?:${pattern.replace(/\*\*\/?|[^\w/-]/g, (sign) => parts[sign] ?? `\\${sign}`)})$`);
}

function contentOfDirectory(source: JsonObject, tree: Tree, folder: string): Content {
  const [include, exclude] = ["include", "exclude"]
    .map((key) => stringAt(source, "directory", key))
    .map((glob) => glob && globOf(glob, true));
  const files = tree.filesUnder(folder).filter((file) => {
    const path = relative(folder, file);
    return (
      (booleanAt(source, "directory", "recurse") || !path.includes("/")) &&
      (!include || include.test(path)) &&
      !(exclude && exclude.test(path))
    );
  });
  if (files.some((file) => file.endsWith(".jsonnet")))
    throw new InputError("it is written in Jsonnet, which pawl does not run");
  const inputs = files.filter(isManifestName);
  const read = (): Promise<Manifest[]> => {
    const documents = inputs.flatMap((file) => tree.documentsOf(file));
    // Argo CD passes over a file that is no manifest, such as a generator's settings.
    return Promise.resolve(
      documents.filter(({ value }) => valueAt(value, "kind") ?? valueAt(value, "apiVersion")).map(manifestOf),
    );
  };
  return { tree, inputs, settings: undefined, read };
}

/** `NAME=NEW:TAG`, `NAME:TAG` or `NAME@DIGEST`, as `kustomize edit set image` takes them. */
function imageOverride(text: string): JsonObject {
  const [, name, newName, newTag, digest] = /^(?:([^=]+)=)?(.*?)(?::([^:/@]+))?(?:@(.+))?$/.exec(text) ?? [];
  return { name: name ?? newName, newName: name && newName, newTag, digest };
}

function overlayOf(source: JsonObject, tree: Tree, folder: string): Overlay {
  const { namePrefix, nameSuffix, namespace, commonAnnotations, commonLabels, labelWithoutSelector, ...rest } =
    objectAt(source, "kustomize") ?? {};
  const fields = {
    namePrefix,
    nameSuffix,
    namespace,
    commonAnnotations,
    labels: commonLabels && [{ pairs: commonLabels, includeSelectors: !labelWithoutSelector }],
    images: stringsAt(rest, "images").map(imageOverride),
    replicas: objectsAt(rest, "replicas").map(({ name, count }) => ({ name, count: Number(count) })),
    patches: inlinePatches(objectsAt(rest, "patches")),
  };
  return {
    resources: [folder],
    components: stringsAt(rest, "components").map((path) => tree.pathOf(path, folder)),
    fields,
  };
}

/** Reads an Application's sources. `$NAME/PATH` names a file of the source with that `ref`. */
class Sources {
  readonly #manifest: Manifest;
  readonly #site: Site;

  constructor(manifest: Manifest, site: Site) {
    this.#manifest = manifest;
    this.#site = site;
  }

  async parts(): Promise<Part[]> {
    const sources = sourcesOf(this.#manifest.object.spec);
    if (sources.length === 0) throw new InputError("it names no source");
    const installing = sources.filter((source) => chartOfSource(source) ?? source.path !== undefined);
    return allFinished(installing.map((source) => this.#partOf(source)));
  }

  /** The objects of a source that is no chart. Undefined for a chart. */
  contentOf(source: JsonObject, tree: Tree): Content | undefined {
    const folder = tree.pathOf(stringAt(source, "path") ?? "");
    if (source.plugin)
      throw new InputError(
        `it is rendered by the plugin ${stringAt(source, "plugin", "name") ?? "of its repository"}, which pawl does not run`,
      );
    if (!tree.isFolder(folder)) throw new InputError(`its path ${folder} is no folder`);
    if (!source.directory && !source.kustomize && tree.filesUnder(join(folder, "Chart.yaml")).length > 0)
      return undefined;
    if (source.directory || !tree.kustomizationIn(folder)) return contentOfDirectory(source, tree, folder);
    return contentOfOverlay(this.#site, tree, overlayOf(source, tree, folder), this.#manifest.origin);
  }

  async #locate(
    path: string,
    own?: { checkout: Checkout; folder: string },
  ): Promise<{ checkout: Checkout; path: string } | undefined> {
    if (path.includes("://"))
      throw new InputError(`its values file ${path.replace(/\?.*/, "")} needs a plugin or a download`);
    const [, ref, rest = ""] = /^\$([^/]+)\/(.*)/.exec(path) ?? [];
    if (ref === undefined)
      return own && { checkout: own.checkout, path: path.startsWith("/") ? path : join(own.folder, path) };
    const source = sourcesOf(this.#manifest.object.spec).find((each) => each.ref === ref);
    if (!source) throw new InputError(`none of its sources has the ref ${ref}`);
    // The file may be the very one that a change adds, so its folder speaks for the repository.
    return { checkout: await checkOutRepository(source, dirname(rest), this.#site), path: rest };
  }

  async #chartPart(
    source: JsonObject,
    readChart: () => Promise<Chart>,
    own?: { checkout: Checkout; folder: string },
  ): Promise<Part> {
    const named = filesNamedBy(source);
    const places = new Map(
      await allFinished(named.map(async (path) => [path, await this.#locate(path, own)] as const)),
    );
    const contents = [...places.values()].map((place) => {
      const tree = place?.checkout.tree;
      return place && tree ? tree.digestOf(tree.filesUnder(tree.pathOf(place.path))) : place?.checkout.identity;
    });
    const open = async (): Promise<Source> => {
      const chart = await readChart();
      const read: ReadFile = async (path) => {
        const place = places.get(path);
        const tree = await place?.checkout.open();
        return place && tree ? tree.bytesAt(place.path) : chart.files.get(posix.normalize(path));
      };
      return sourceWithValues(chart, source, read, this.#site.options);
    };
    const valuesFiles = [...places.values()].flatMap((place) => place?.checkout.tree?.pathOf(place.path) ?? []);
    return { identity: [source, contents], valuesFiles, open };
  }

  async #partOf(source: JsonObject): Promise<Part> {
    const site = this.#site;
    const packaged = chartOfSource(source);
    const options = { ...site.options, chartVersion: revisionOfSource(source) };
    if (packaged) return this.#chartPart(source, () => fetchChart(packaged.repository, packaged.name, options));
    const folder = stringAt(source, "path") ?? "";
    const checkout = await checkOutRepository(source, folder, site);
    const readChart = async (): Promise<Chart> =>
      checkout.open().then((tree) => readChartIn(tree, tree.pathOf(folder)));
    const asChart = await this.#chartPart(source, readChart, { checkout, folder });
    const open = async (): Promise<Source> => {
      const content = this.contentOf(source, await checkout.open());
      return content ? sourceOfObjects(folder, await content.read(), { keepsDeclarations: true }) : asChart.open();
    };
    const { tree } = checkout;
    const files = tree && (this.contentOf(source, tree)?.inputs ?? tree.chartFiles(tree.pathOf(folder)));
    return {
      ...asChart,
      identity: [asChart.identity, checkout.identity, files && tree?.digestOf(files)],
      files,
      follows: checkout.follows,
      open,
    };
  }
}

/** Of two sources that make one object, the later wins. */
function joined(sources: readonly Source[]): Source {
  const [first] = sources;
  if (first && sources.length === 1) return first;
  return {
    kind: "manifests",
    digest: digestOf(sources.map(({ digest }) => digest)),
    async render(context) {
      const releases = await allFinished(sources.map((source) => source.render({ ...context, mayBeEmpty: true })));
      const manifests = new Map(
        releases.flatMap((each) => each.manifests).map((manifest) => [keyOf(manifest.object), manifest]),
      );
      const [notes, notChecked] = [
        releases.flatMap((each) => each.notes),
        releases.flatMap((each) => each.notChecked ?? []),
      ];
      return {
        kind: "manifests",
        version: releases[0]?.version ?? "",
        manifests: [...manifests.values()],
        notes,
        notChecked,
      };
    },
  };
}

export async function filesOfApplication(manifest: Manifest, site: Site): Promise<string[]> {
  return (await new Sources(manifest, site).parts()).flatMap(({ files = [] }) => files);
}

export function releaseOfApplication({ metadata, spec }: KubeObject): ReleaseId {
  const named = sourcesOf(spec)
    .map((source) => stringAt(source, "helm", "releaseName"))
    .find(Boolean);
  return releaseIdOf(named ?? metadata.name, stringAt(spec, "destination", "namespace"));
}

export function expandApplication(manifest: Manifest, parent: Parent, site: Site): Promise<Expansion> {
  const { object } = manifest;
  const sources = sourcesOf(object.spec);
  const prunes = booleanAt(object, "spec", "syncPolicy", "automated", "prune") ?? false;
  const about = {
    ...declaredBy(manifest, parent),
    id: releaseOfApplication(object),
    tool: "argo-cd",
    version: sources.filter(chartOfSource).map(revisionOfSource)[0],
    isPruned:
      parent.prunes &&
      (object.metadata.finalizers?.some((name) => name.startsWith("resources-finalizer.argocd")) ?? false),
    gaps: [],
  };
  const paths = sources.flatMap(pathsNamedBy);
  return unlessUnresolved(site, about, paths, async () => {
    const parts = await new Sources(manifest, site).parts();
    const files = parts.flatMap((part) => part.files ?? []);
    site.claim(site.tree, files);
    const open = async (): Promise<Source> => joined(await allFinished(parts.map((part) => part.open())));
    const inputs = [...(about.files ?? []), ...files, ...parts.flatMap(({ valuesFiles }) => valuesFiles)];
    const found = { ...about, files: inputs, follows: parts.flatMap(({ follows }) => follows ?? []) };
    const isAtHand = parts.every((part) => part.files);
    if (!isAtHand || !files.some(mentionsDeclaration))
      return { declarations: [{ ...found, digest: digestOf(parts.map(({ identity }) => identity)), open }] };
    const read = async (): Promise<Manifest[]> =>
      (await (await open()).render({ id: about.id, isUpgrade: false, mayBeEmpty: true, now: Date.now() })).manifests;
    return expandContent(
      site,
      found,
      { tree: site.tree, inputs: files, settings: undefined, read },
      { prunes, namespace: about.id.namespace },
    );
  });
}
