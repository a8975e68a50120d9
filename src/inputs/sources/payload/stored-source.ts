import { refOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import type { Manifest, Release } from "../../../core/release/release.js";
import type { Source } from "../source.js";
import { isUnmanaged, type PayloadOptions } from "./selection.js";

/** A payload as a revision stored it, less what overrides have made unmanaged since. */
export function storedPayloadSource(
  stored: Release,
  storedDigest: string,
  options: Pick<PayloadOptions, "unmanaged">,
): Source {
  const { manifests, payload = { deletions: [], unmanaged: [] } } = stored;
  const isManaged = ({ object }: Manifest): boolean => !isUnmanaged(object, options);
  const dropped = [...manifests, ...payload.deletions]
    .filter((each) => !isManaged(each))
    .map(({ object }) => refOf(object));
  const release = {
    ...stored,
    manifests: manifests.filter(isManaged),
    payload: {
      ...payload,
      deletions: payload.deletions.filter(isManaged),
      unmanaged: [...payload.unmanaged, ...dropped],
    },
  };
  const digest = dropped.length > 0 ? digestOf([storedDigest, dropped]) : storedDigest;
  return { kind: "payload", digest, render: () => Promise.resolve(release) };
}
