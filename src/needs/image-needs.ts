import { PawlError } from "../model/errors.js";
import type { OperatorNeeds } from "../model/need.js";
import type { PullOptions } from "../oci/options.js";

export interface ImageNeedsOptions extends PullOptions {
  /** Stands for the image's folder that holds `watches.yaml`. With it, nothing is pulled. */
  directory?: string;
  /** Whether the image may be read from its registry. */
  pull?: boolean;
}

/**
 * What an Ansible or Helm operator's image shows it to need. Undefined for any other image, and when there is neither
 * a directory nor leave to pull. Throws `InputError` for a bad directory, and `PullError` if the image cannot be had.
 */
export function imageNeeds(image: string, _options: ImageNeedsOptions): Promise<OperatorNeeds | undefined> {
  return Promise.reject(new PawlError(`cannot read ${image} yet`));
}
