import { lazyDigestOf } from "../../../core/primitives/digest.js";
import type { Manifest, Release } from "../../../core/release/release.js";
import { finishRelease, noObjects } from "../finish.js";
import type { Source, SourceOptions } from "../source.js";

/** A source whose objects are the same for every cluster. */
export function fixedSource(
  kind: "manifests" | "kustomize",
  name: string,
  manifests: Manifest[],
  { releaseVersion, emptyFiles }: SourceOptions & Pick<Release, "emptyFiles">,
): Source {
  if (manifests.length === 0) throw noObjects(name);
  const digest = lazyDigestOf({ kind, objects: manifests.map(({ object }) => object), releaseVersion });
  return {
    kind,
    get digest() {
      return digest();
    },
    render: (context) => finishRelease({ kind, name, digest, version: releaseVersion, manifests, emptyFiles }, context),
  };
}
