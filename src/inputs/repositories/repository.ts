import type { PullOptions } from "../../io/oci/options.js";
import type { Source, SourceOptions } from "../sources/source.js";

export interface PackageRef {
  /** Where the repository is, such as a catalog's folder or image. */
  repository: string;
  name: string;
}

export interface PackageVersion {
  version: string;
  /** Why it should no longer be used, if its repository says so. */
  deprecation?: string;
  open(options?: SourceOptions): Promise<Source>;
}

/** One kind of place that offers packages in several versions. */
export interface Repository {
  recognizes(location: string): boolean;
  /** The newest first. */
  listVersions(ref: PackageRef, options: PullOptions): Promise<PackageVersion[]>;
}
