import type { Ref } from "../k8s/object.js";
import type { Manifest } from "./release.js";

/** A manifest's place in a release payload. */
export interface Slot {
  /** Among all the payload's manifests, in the order in which one worker would apply them. */
  position: number;
  /** Absent, like `component`, for a file whose name is not `0000_LEVEL_COMPONENT_…`. */
  level?: number;
  component?: string;
  /** Made if it is absent, and from then on left to the cluster's users. */
  createOnly?: boolean;
}

/** What a payload says beyond the objects that it applies. */
export interface PayloadInfo {
  /** The release image, where it is known. */
  image?: string;
  /** The manifests that ask for their object's deletion. Only its identity is kept. */
  deletions: Manifest[];
  /** The objects that an override leaves alone. */
  unmanaged: Ref[];
}
