import { dirname } from "node:path";
import { documentsIn, manifestOf } from "../manifests.js";
import { fixedSource } from "../plain/fixed-source.js";
import type { Source, SourceOptions } from "../source.js";
import { build } from "./build.js";
import { findEmptyResources } from "./empty-resources.js";
import { atOrigins, originFiles } from "./origins.js";

/** From the path of a `kustomization.yaml`. Its bases may lie anywhere, so the digest is that of what it builds. */
export async function kustomizeSource(kustomization: string, options: SourceOptions): Promise<Source> {
  const folder = dirname(kustomization);
  const built = documentsIn([{ file: `the build of ${folder}`, bytes: await build(folder, options) }]);
  const documents = await atOrigins(built, await originFiles(folder, options), kustomization);
  return fixedSource("kustomize", folder, documents.map(manifestOf), {
    ...options,
    emptyFiles: await findEmptyResources(kustomization),
  });
}
