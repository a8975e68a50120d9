import { join } from "node:path";
import { InputError } from "../../../core/primitives/index.js";
import { readInputFile, statOf } from "../../sources/input/files.js";
import { documentsIn } from "../../sources/manifests.js";
import { assemble } from "./assemble.js";
import type { Catalog, CatalogOptions } from "./catalog.js";
import { Draft } from "./draft.js";
import { noSuchPackage } from "./lookup.js";
import { addPackageFolders } from "./readers/bundle-folders.js";
import { addCatalogFile } from "./readers/file-based.js";
import { findPackages, type PackageFolders } from "./readers/find-bundles.js";
import { listTree } from "./readers/tree.js";

/** Reads a file-based catalog into the draft. Of a folder of bundles, it only finds the packages, and returns those. */
async function surveyFolder(root: string, draft: Draft, signal?: AbortSignal): Promise<PackageFolders[]> {
  const paths = await listTree(root, draft, signal);
  const packages = findPackages(root, paths, draft);
  if (packages.length > 0) return packages;
  for (const file of paths.map((path) => join(root, path))) {
    signal?.throwIfAborted();
    const input = await readInputFile(file).catch((error: unknown) => draft.excuse(error));
    if (input) addCatalogFile(draft, input, { from: "inline", file });
  }
  return [];
}

/** A path, `oci://IMAGE` or `grpc://HOST:PORT`; or a ConfigMap's `data`, with what messages are to call it. */
export type CatalogLocation = string | { configMap: string; data: Readonly<Record<string, string>> };

export interface OpenOptions extends CatalogOptions {
  /** In a folder of bundles, every manifest is parsed, and not only the CSVs. */
  thorough?: boolean;
  /** The one package that is of interest. A reader may then leave others out. */
  only?: string;
}

/** A catalog as far as it can be read without parsing bundles. */
export interface Survey {
  name: string;
  digest?: string;
  draft: Draft;
  /** Of a folder of bundles. They are not yet in the draft. */
  pending: PackageFolders[];
}

async function readInto(draft: Draft, location: string, options: CatalogOptions): Promise<Partial<Survey>> {
  const [, scheme, rest = ""] = /^([a-z][a-z\d+.-]+):\/\/(.*)$/is.exec(location) ?? [];
  if (scheme?.toLowerCase() === "oci") {
    return { digest: await (await import("./readers/image.js")).addImage(draft, rest, options) };
  }
  if (scheme?.toLowerCase() === "grpc") {
    await (await import("./readers/registry.js")).addRegistry(draft, rest, options.signal);
    return {};
  }
  const forms = "a catalog is a folder, a file, oci://IMAGE or grpc://HOST:PORT";
  if (scheme || location === "") throw new InputError(`cannot read "${location}": ${forms}`);
  const stats = await statOf(location).catch((error: InputError) => {
    throw new InputError(`${error.message}; ${forms}`);
  });
  if (stats.isDirectory()) return { pending: await surveyFolder(location, draft, options.signal) };
  addCatalogFile(draft, await readInputFile(location), { from: "inline", file: location });
  return {};
}

export async function surveyCatalog(location: CatalogLocation, options: OpenOptions = {}): Promise<Survey> {
  options.signal?.throwIfAborted();
  const draft = new Draft();
  if (typeof location !== "string") {
    const name = `configmap/${location.configMap}`;
    (await import("./readers/config-map.js")).addConfigMap(draft, name, location.data);
    return { name, draft, pending: [] };
  }
  const { digest, pending = [] } = await readInto(draft, location, options);
  if (pending.length === 0 && draft.packages.size === 0 && !draft.problems.some((problem) => problem.package)) {
    const [first] = draft.problems;
    throw new InputError(`${location} holds no catalog and no bundle${first ? `: ${first.message}` : ""}`);
  }
  const wanted = pending.filter(({ name }) => name === (options.only ?? name));
  if (options.only && pending.length > 0 && wanted.length === 0) {
    const problem = draft.problems.find((each) => each.package === options.only);
    const names = pending.map(({ name }) => name);
    throw problem ? new InputError(problem.message) : noSuchPackage(location, options.only, names);
  }
  return { name: location, digest, draft, pending: wanted };
}

/**
 * Reads a catalog's index. It rejects only if there is nothing to read: with an `InputError`, of which
 * `SqliteCatalogError` is one, or another `PawlError` if a server is at fault. All else is among its `problems`.
 */
export async function openCatalog(location: CatalogLocation, options: OpenOptions = {}): Promise<Catalog> {
  const { name, digest, draft, pending } = await surveyCatalog(location, options);
  const reading = { signal: options.signal, thorough: options.thorough ? { parse: documentsIn } : undefined };
  for (const found of pending) await addPackageFolders(draft, found, reading);
  return { ...assemble(name, draft), digest };
}

/** What an image's tag names now, to compare with a catalog's `digest`. It downloads nothing. */
export async function currentDigest(location: string, options: CatalogOptions = {}): Promise<string> {
  return (await import("../../../io/oci/image.js")).imageDigest(location.replace(/^oci:\/\//i, ""), options);
}
