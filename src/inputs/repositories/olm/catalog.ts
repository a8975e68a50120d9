import { InputError } from "../../../core/primitives/index.js";
import type { CatalogProblem } from "../../../core/release/reports/catalog-report.js";
import type { PullOptions } from "../../../io/oci/options.js";

/** The image holds a database that only its own server reads. */
export class SqliteCatalogError extends InputError {
  readonly image: string;
  readonly digest: string;

  constructor(image: string, digest: string) {
    super(`${image} is an SQLite catalog; run it and give grpc://HOST:50051, or convert it with opm migrate`);
    this.image = image;
    this.digest = digest;
  }
}

export interface Api {
  group: string;
  version: string;
  kind: string;
}

export interface Property {
  type: string;
  value: unknown;
}

/** What one other bundle has to be. A compound one is compared with a single bundle too, as in OLM. */
export type Requirement = { failureMessage?: string } & (
  | { type: "package"; packageName: string; range: string }
  | { type: "api"; api: Api }
  | { type: "label"; label: string }
  | { type: "cel"; rule: string }
  | { type: "all" | "any" | "not"; constraints: Requirement[] }
);

export interface Traits {
  provides: readonly Api[];
  requires: readonly Requirement[];
  /** Those that no other field stands for, without the bulky ones. */
  properties?: readonly Property[];
}

/** A bundle as resolution sees it, in a catalog or in a cluster. */
export interface Operator extends Traits {
  /** Of its ClusterServiceVersion. */
  name: string;
  packageName: string;
  version: string;
}

/** Where a bundle's manifests are read from, once they are wanted. */
export type Content =
  | { from: "folder"; path: string }
  /** `isGiven` if the user named this image, and did not only name a catalog that does. */
  | { from: "image"; image: string; isGiven?: boolean }
  /** Among the properties in a catalog's file, which is on disk or in `image`. */
  | { from: "inline"; file: string; image?: string }
  | { from: "registry"; address: string; channel: string }
  /** Deflated JSON, for a catalog that cannot be read again. */
  | { from: "memory"; name: string; bytes: Uint8Array };

export interface CatalogBundle extends Operator {
  /** Tells apart builds of one version. */
  release?: string;
  image?: string;
  deprecation?: string;
  content: Content;
}

export interface ChannelEntry {
  name: string;
  replaces?: string;
  skips: readonly string[];
  skipRange?: string;
}

export interface Channel {
  name: string;
  entries: readonly ChannelEntry[];
  /** Absent if the channel cannot be used, and then `defect` says why. */
  head?: string;
  defect?: string;
  /** The head's `replaces` chain without the skipped entries, the head first: all that an upgrade may lead to. */
  chain: readonly string[];
  deprecation?: string;
}

export interface CatalogPackage {
  name: string;
  defaultChannel?: string;
  channels: ReadonlyMap<string, Channel>;
  bundles: ReadonlyMap<string, CatalogBundle>;
  deprecation?: string;
}

/** An index, as plain data: it holds no manifest, icon or connection. Its maps are sorted by name. */
export interface Catalog {
  /** What messages call it. */
  name: string;
  /** Of its image, if it is one. */
  digest?: string;
  packages: ReadonlyMap<string, CatalogPackage>;
  problems: readonly CatalogProblem[];
}

export type CatalogOptions = PullOptions;
