import { InputError } from "../../core/primitives/index.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { PullOptions } from "../../io/oci/options.js";
import type { Source, SourceOptions } from "../sources/source.js";

export interface PackageRef {
  /** Where the repository is, such as a catalog's folder or image. */
  repository: string;
  name: string;
  /** It is a chart, where the location alone would not tell. */
  isChart?: boolean;
}

export interface PackageVersion {
  version: string;
  /** Why it should no longer be used, if its repository says so. */
  deprecation?: string;
  /** A chart's entry in its repository's index. */
  metadata?: JsonObject;
  open(options?: SourceOptions): Promise<Source>;
}

export type RepositoryOptions = PullOptions & Pick<SourceOptions, "login" | "indexes">;

/** One kind of place that offers packages in several versions. */
export interface Repository {
  recognizes(ref: PackageRef): boolean;
  /** The newest first. */
  listVersions(ref: PackageRef, options: RepositoryOptions): Promise<PackageVersion[]>;
}

/** Nothing says where an installation's newer versions are. That is how it was installed, and no failure. */
export class NoRepositoryError extends InputError {}
