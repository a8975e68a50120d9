import type { KubeObject } from "../../core/k8s/object.js";
import type { JsonObject } from "../../core/primitives/json.js";
import type { ClusterReader } from "../../core/release/cluster-reader.js";
import type { Finding } from "../../core/release/finding.js";
import type { Release, ReleaseId, SourceKind } from "../../core/release/release.js";
import type { ChartValues } from "../../core/release/values/chart-values.js";
import type { RepositoryLogin } from "./helm/repositories.js";
import type { RepositoryIndex } from "./helm/repository-index.js";
import type { PayloadOptions } from "./payload/selection.js";

/** What the user says about a source. */
export interface SourceOptions extends PayloadOptions {
  /** Helm's `-f`, in order. */
  valuesFiles?: readonly string[];
  /** A chart's values that are already in memory. They count as a last `-f`. */
  values?: JsonObject;
  /** Helm's `--set`, in order. */
  setValues?: readonly string[];
  /** Helm's `--set-string`, in order. */
  setStringValues?: readonly string[];
  /** Helm's `--set-json`, in order. */
  setJsonValues?: readonly string[];
  /** Helm's `--set-file`, in order. */
  setFileValues?: readonly string[];
  /** Helm's `--reuse-values`: these values go on top of the current revision's, and of its chart's defaults. */
  reuseValues?: boolean;
  /** Helm's `--reset-values`: the current revision's values play no part. */
  resetValues?: boolean;
  /** The version that a chart must have, or a range such as `^1.2`. A repository gives the newest that meets it. */
  chartVersion?: string;
  /** Helm's `--devel`: a prerelease may be the newest version. */
  devel?: boolean;
  /** Helm's `--repo`: the URL of the repository that holds the chart. */
  repo?: string;
  /** The login of that repository or registry, in place of Helm's own. */
  login?: RepositoryLogin;
  /** For work on many charts: the indexes that it has read, so that each is read once. */
  indexes?: Map<string, Promise<RepositoryIndex>>;
  /** Helm's `--verify`: the chart's provenance file must be signed by a key of `keyring`. */
  verify?: boolean;
  keyring?: string;
  /** Helm's `--skip-crds`. */
  skipCrds?: boolean;
  /** Helm's `--api-versions`: APIs that a chart is to see, besides the cluster's. */
  apiVersions?: readonly string[];
  /** The namespaces that a bundle's operator watches; `[""]` is all of them. The default follows its install modes. */
  watchNamespaces?: readonly string[];
  /** Overrides the version that the source states or implies. */
  releaseVersion?: string;
  /** Options for another kind of source are passed over instead of refused. */
  ignoreForeign?: boolean;
  /** Read for `-`. `process.stdin` unless given. */
  stdin?: AsyncIterable<Uint8Array>;
  /** `process.env` unless given: where helm and kustomize are found, and proxies. */
  env?: Readonly<Record<string, string | undefined>>;
  signal?: AbortSignal;
}

export interface RenderContext {
  id: ReleaseId;
  isUpgrade: boolean;
  /** Absent offline. */
  cluster?: ClusterReader;
  /** Such as `1.34` or `1.34.3`. */
  kubeVersion?: string;
  /** The revision that the rendering will become. 1 unless given. */
  revision?: number;
  /** APIs that a chart is to see, as `GROUP/VERSION` or `GROUP/VERSION/KIND`. */
  apiVersions?: readonly string[];
  /** The installer will not apply a chart's `crds/` first. */
  skipsCrds?: boolean;
  /** The installer renders a chart with the cluster's APIs, and none of its objects. */
  skipsLookup?: boolean;
  /** The installer takes a chart that renders no object. */
  mayBeEmpty?: boolean;
  /** The time in milliseconds, for certificates. */
  now: number;
  signal?: AbortSignal;
}

/** What it takes to give a chart the values of the release that it upgrades. */
export interface ChartSource {
  /** What becomes of those. With no value flags they are inherited, and with any they are replaced. */
  mode: "inherit" | "replace" | "reuse" | "reset";
  values: ChartValues;
  version: string | undefined;
  /** By their path in the chart, with subcharts unpacked. */
  files: ReadonlyMap<string, Uint8Array>;
  /** The values files that hold nothing. */
  emptyInputs: string[];
  /** The source's digest in a ledger of format 1, which covers the flags as they were written. */
  digestOfFlags: string;
  /** The templates' objects under other values, with no `lookup`, for comparing one rendering with another. */
  renderWith(values: ChartValues, context: RenderContext): Promise<KubeObject[]>;
  /** The source with its own values on top of these. */
  over(base: ChartValues): Source;
}

/** What it takes to check a bundle whose watched namespaces nobody has chosen. */
export interface InstallModes {
  /** Those in which it can be installed, the widest first. */
  usable(): string[];
  /** The source as installed in one of them. Stand-ins name the other namespaces that it watches. */
  in(mode: string, note?: Omit<Finding, "object" | "origin">): Source;
}

/** A source that has been found and read, but not yet rendered. */
export interface Source {
  kind: SourceKind;
  /**
   * Equal for the same content and options, on any machine and under any path. A rendering may hold random values, so
   * it is this digest that tells a resume from a new revision.
   */
  digest: string;
  chart?: ChartSource;
  /** Of a bundle, unless `watchNamespaces` was given. */
  installModes?: InstallModes;
  /** The objects are not yet placed: see `placeRelease`. */
  render(context: RenderContext): Promise<Release>;
}
