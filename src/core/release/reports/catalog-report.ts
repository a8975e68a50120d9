import type { Origin } from "../../primitives/index.js";
import type { CheckResult, Verdict } from "../finding.js";

export type ProblemKind =
  | "unreadable"
  | "undeclared"
  | "duplicate"
  | "default-channel"
  | "missing-bundle"
  | "unlisted-bundle"
  | "empty-channel"
  | "several-heads"
  | "cycle"
  | "stranded"
  | "dead-end"
  | "dangling-edge"
  | "bad-range"
  | "bad-deprecation";

/** A defect of a catalog. It costs only the part that it names. */
export interface CatalogProblem {
  kind: ProblemKind;
  severity: "error" | "warning";
  /** Absent if a file is too broken to tell. */
  package?: string;
  channel?: string;
  /** Complete in itself: it names the package, and the place if that is known. */
  message: string;
  origin?: Origin;
}

export interface BundleSummary {
  name: string;
  version: string;
  image?: string;
  deprecation?: string;
}

export interface ChannelSummary {
  name: string;
  /** Absent if the channel is broken. */
  head?: BundleSummary;
  /** The most preferred first. */
  bundles: BundleSummary[];
  deprecation?: string;
}

export interface PackageSummary {
  name: string;
  defaultChannel?: string;
  channels: ChannelSummary[];
  bundles: number;
  deprecation?: string;
}

export type EdgeKind = "replaces" | "skips" | "skipRange";

/** An upgrade, between two bundles' names. */
export interface Edge {
  from: string;
  to: string;
  kind: EdgeKind;
}

export interface ChannelGraph {
  package: string;
  channel: string;
  head?: string;
  /** Those that an edge starts from, but the package lacks, have no version. */
  nodes: { name: string; version?: string; deprecation?: string }[];
  edges: Edge[];
}

/** An unchecked edge gives its reason in `notChecked`. */
export interface CheckedEdge extends Edge, Omit<CheckResult, "verdict"> {
  package: string;
  fromVersion: string;
  toVersion: string;
  verdict: Verdict | "unchecked";
}

export interface PathReport {
  package: string;
  channel: string;
  from: BundleSummary;
  to: BundleSummary;
  hops: CheckedEdge[];
  /** The blocked edges that would have been preferred. */
  avoided: CheckedEdge[];
  /** Whether every route has a blocked edge, so that `hops` has one too. */
  blocked: boolean;
  deprecations: string[];
}

export interface AuditReport {
  edges: CheckedEdge[];
  problems: CatalogProblem[];
  counts: Record<CheckedEdge["verdict"], number>;
  packages: number;
  /** The bundles' files: all that were read, and the distinct ones, which were parsed. */
  read: { files: number; bytes: number; parsedFiles: number };
  /** Present if `charts` asked for them. */
  channels?: UpgradeGraph[];
}

export type EdgeResult = Pick<CheckedEdge, "verdict" | "findings" | "notChecked">;

/** Its ends are indexes of a channel's nodes, since open skipRanges make the square of their number. */
export interface ChartEdge {
  from: number;
  to: number;
  kind: EdgeKind;
  /** An index of the channel's results. */
  result: number;
}

/** A channel, with all that a picture of it needs. Its nodes run from the head down to the oldest version. */
export interface UpgradeGraph extends Omit<ChannelGraph, "edges"> {
  isDefault: boolean;
  edges: ChartEdge[];
  /** Edges with equal results share one. */
  results: EdgeResult[];
  /** For each node, the nodes on the recommended way from it to the head. Empty if there is none. */
  routes: number[][];
  /** The oldest version that has such a way. */
  oldest?: number;
}

export interface CatalogChart {
  /** Where the catalog was read from. */
  location: string;
  channels: UpgradeGraph[];
  problems: CatalogProblem[];
}
