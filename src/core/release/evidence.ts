import type { ImageAvailability } from "../k8s/image.js";
import { ReadError } from "./cluster-reader.js";
import type { OperatorNeeds } from "./need.js";
import type { Release } from "./release.js";

/** What the user has given pawl to learn about the operator's code. */
export interface Evidence {
  /** The upstream release of the new version. */
  reference?: Release;
  /** Undefined for an image that is no Ansible or Helm operator. Absent if no image may be read. */
  needsOf?: (image: string) => Promise<OperatorNeeds | undefined | ReadError>;
  /** Absent unless registries may be asked. */
  availabilityOf?: (image: string) => Promise<ImageAvailability>;
}
