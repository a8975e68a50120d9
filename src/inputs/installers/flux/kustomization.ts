import { basename, dirname } from "node:path";
import { bytesOf } from "../../../core/k8s/container-env.js";
import { dataOf } from "../../../core/k8s/data-keys.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { withMetadata } from "../../../core/k8s/object.js";
import { withStringDataEncoded } from "../../../core/k8s/secrets.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, listed, stringifyJson } from "../../../core/primitives/index.js";
import type { JsonObject } from "../../../core/primitives/json.js";
import { booleanAt, objectAt, objectsAt, stringAt, stringMapAt, stringsAt } from "../../../core/primitives/json.js";
import type { Manifest } from "../../../core/release/release.js";
import type { Content } from "../../gitops/common.js";
import {
  contentOfOverlay,
  declaredBy,
  expandContent,
  isDeclarative,
  isEncrypted,
  releaseIdOf,
  sourceOfObjects,
  syntaxErrorIn,
  unlessUnresolved,
} from "../../gitops/common.js";
import type { Checkout, Expansion, Parent, Site } from "../../gitops/declaration.js";
import type { Overlay } from "../../gitops/kustomize.js";
import { inputsOfOverlay } from "../../gitops/kustomize.js";
import type { Tree } from "../../gitops/tree.js";
import { KUSTOMIZATION_FILES } from "../../gitops/tree.js";
import type { Source } from "../../sources/source.js";
import type { Find } from "./objects.js";
import { patchesIn, requireSource } from "./objects.js";
import { checkOutSource } from "./sources.js";
import { substituted } from "./substitute.js";

/** Stands for a variable whose value cannot be read. It is valid in most fields. */
const UNKNOWN_VARIABLE = "unresolved-variable-";
const SUBSTITUTION_OFF = /^ {4}kustomize\.toolkit\.fluxcd\.io\/substitute: ["']?disabled/m;

/** With no kustomization of its own, a folder is its manifests, and its subfolders that have one. */
function resourcesIn(tree: Tree, folder: string): string[] {
  if (!tree.isFolder(folder)) throw new InputError(`its path ${folder} is no folder`);
  if (tree.kustomizationIn(folder)) return [folder];
  const files = tree
    .filesUnder(folder)
    .filter((file) => !/\/\.(?:github\/|gitlab-ci|sops\.yaml|flux)/.test(file.slice(folder.length)));
  const bases = files.filter((file) => KUSTOMIZATION_FILES.includes(basename(file))).map(dirname);
  const isInBase = (path: string): boolean => bases.some((base) => path.startsWith(`${base}/`));
  const broken = files.flatMap((file) => (/\.ya?ml$/.test(file) && !isInBase(file) && syntaxErrorIn(tree, file)) || []);
  if (broken[0]) throw broken[0];
  return [...bases, ...files.filter((file) => /\.ya?ml$/.test(file) && tree.objectsIn(file).length > 0)].filter(
    (path) => !isInBase(path),
  );
}

function overlayOf({ spec }: KubeObject, tree: Tree): Overlay {
  const folder = tree.pathOf(stringAt(spec, "path") ?? "");
  const components = stringsAt(spec, "components").map((path) => tree.pathOf(path, folder));
  return {
    resources: resourcesIn(tree, folder),
    components: components.filter((path) => !booleanAt(spec, "ignoreMissingComponents") || tree.isFolder(path)),
    fields: {
      namespace: stringAt(spec, "targetNamespace"),
      namePrefix: stringAt(spec, "namePrefix"),
      nameSuffix: stringAt(spec, "nameSuffix"),
      patches: patchesIn(spec),
      images: objectsAt(spec, "images"),
    },
  };
}

/** `isPartial` says that some of them are encrypted, or not in the repository. */
function variablesOf(
  kustomization: KubeObject,
  find: Find,
): { values: Record<string, string>; encrypted: Map<string, unknown>; isPartial: boolean } {
  const values: Record<string, string> = {};
  const encrypted = new Map<string, unknown>();
  let isPartial = false;
  for (const ref of objectsAt(kustomization, "spec", "postBuild", "substituteFrom")) {
    const holder = find(stringAt(ref, "kind") ?? "", stringAt(ref, "name") ?? "", kustomization.metadata.namespace);
    for (const [key, text] of holder && isEncrypted(holder) ? dataOf(holder) : []) encrypted.set(key, text);
    if (holder ? isEncrypted(holder) : !ref.optional) isPartial = true;
    else
      for (const [key, bytes] of bytesOf(holder && withStringDataEncoded(holder)))
        values[key] = bytes.toString().replaceAll("\n", "");
  }
  return {
    values: { ...values, ...stringMapAt(kustomization, "spec", "postBuild", "substitute") },
    encrypted,
    isPartial,
  };
}

/** Unlike kustomize's common labels and annotations, these do not reach a pod template. */
function withCommonMetadata(object: KubeObject, common: JsonObject | undefined): KubeObject {
  const fields = (["labels", "annotations"] as const).filter((field) => objectAt(common, field));
  return withMetadata(
    object,
    Object.fromEntries(fields.map((field) => [field, { ...object.metadata[field], ...stringMapAt(common, field) }])),
  );
}

function contentOfKustomization({ object, origin }: Manifest, tree: Tree, site: Site, find: Find): Content {
  const { values, encrypted, isPartial } = variablesOf(object, find);
  // It changes with the encrypted text, so that a new value is noticed.
  const placeholderOf = (name: string): string =>
    `${UNKNOWN_VARIABLE}${name.toLowerCase().replace(/_+/g, "-")}--${digestOf(encrypted.get(name) ?? "").slice(0, 6)}`;
  const valueOf = (name: string, hasDefault: boolean): string =>
    stringAt(values, name) ?? (encrypted.has(name) || (isPartial && !hasDefault) ? placeholderOf(name) : "");
  const substitutes = isPartial || Object.keys(values).length > 0;
  const edit = (text: string): string =>
    substitutes && !SUBSTITUTION_OFF.test(text) ? substituted(text, valueOf) : text;
  const content = contentOfOverlay(site, tree, overlayOf(object, tree), origin, edit);
  // A variable that no file uses changes nothing.
  const used = substitutes
    ? [...Object.entries(values), ...encrypted].filter(([name]) =>
        content.inputs.some((file) => tree.mentions(file, `{${name}`)),
      )
    : [];
  const common = objectAt(object, "spec", "commonMetadata");
  const read = async (): Promise<Manifest[]> =>
    (await content.read()).map((manifest) => ({ ...manifest, object: withCommonMetadata(manifest.object, common) }));
  return { ...content, settings: [content.settings, used, common], read };
}

/** What could not be resolved in these objects, or in this text of them. */
export function unknownVariablesIn(value: unknown): string[] {
  const names = stringifyJson(value).match(new RegExp(`(?<=${UNKNOWN_VARIABLE})[a-z\\d-]+?(?=--)`, "g")) ?? [];
  const shown = [...new Set(names)].map((name) => name.toUpperCase().replaceAll("-", "_"));
  return shown.length > 0
    ? [`the value of ${listed(shown)} is encrypted or not in the repository, so a placeholder stands for it`]
    : [];
}

function checkOutOf(kustomization: KubeObject, site: Site, find: Find): Promise<Checkout> {
  const ref = objectAt(kustomization, "spec", "sourceRef");
  if (!ref) throw new InputError("it names no source");
  const source =
    ref.kind === "GitRepository"
      ? find(
          "GitRepository",
          stringAt(ref, "name") ?? "",
          stringAt(ref, "namespace") ?? kustomization.metadata.namespace,
        )
      : requireSource(
          ref,
          kustomization,
          (...query) =>
            find(...query) ??
            (ref.name === "flux-system" ? { ...kustomization, metadata: { name: "flux-system" } } : undefined),
        );
  return checkOutSource(source, stringAt(kustomization, "spec", "path") ?? "", site);
}

export async function filesReachedBy({ object }: Manifest, site: Site): Promise<string[]> {
  if (stringAt(object, "spec", "sourceRef", "kind") === "ExternalArtifact") return [];
  const { tree } = await checkOutOf(object, site, (...query) => site.find(...query, ""));
  return tree ? inputsOfOverlay(tree, overlayOf(object, tree)) : [];
}

export function expandKustomization(manifest: Manifest, parent: Parent, site: Site, find: Find): Promise<Expansion> {
  const { object } = manifest;
  const prunes = booleanAt(object, "spec", "prune") ?? false;
  const policy = stringAt(object, "spec", "deletionPolicy") ?? "MirrorPrune";
  const namespace = stringAt(object, "spec", "targetNamespace");
  const about = {
    ...declaredBy(manifest, parent),
    id: releaseIdOf(object.metadata.name, namespace),
    tool: "flux",
    isPruned: parent.prunes && (policy === "MirrorPrune" ? prunes : policy !== "Orphan"),
    gaps: [] as string[],
  };
  const readFrom = (tree: Tree): Content => {
    const content = contentOfKustomization(manifest, tree, site, find);
    const read = async (): Promise<Manifest[]> => {
      const manifests = await content.read();
      const own = manifests.map((each) => each.object).filter((each) => !isDeclarative(each));
      about.gaps.splice(0, Infinity, ...unknownVariablesIn(own));
      return manifests;
    };
    return { ...content, read };
  };
  return unlessUnresolved(site, about, [stringAt(object, "spec", "path") ?? ""], async () => {
    const checkout = await checkOutOf(object, site, find);
    if (checkout.tree)
      return expandContent(site, { ...about, follows: [checkout.follows ?? ""] }, readFrom(checkout.tree), {
        prunes,
        namespace,
      });
    const open = async (): Promise<Source> =>
      sourceOfObjects(about.name, await readFrom(await checkout.open()).read(), { keepsDeclarations: true });
    return { declarations: [{ ...about, digest: digestOf([checkout.identity, withoutSchedule(object)]), open }] };
  });
}

/** A spec without the fields that say when it is applied, and not what. */
function withoutSchedule({ spec }: KubeObject): JsonObject {
  const isSchedule = (key: string): boolean =>
    /^(interval|retryInterval|timeout|dependsOn|wait|suspend|healthCheck\w*|maxHistory|test|rollback)$/.test(key);
  return Object.fromEntries(Object.entries(objectAt(spec) ?? {}).filter(([key]) => !isSchedule(key)));
}
