import type { ReleaseStatus, RevisionSummary } from "../events.js";
import type { CheckResult } from "../finding.js";
import type { ReleaseId } from "../release.js";
import type { ScanReport } from "./scan-report.js";
import type { Timeline } from "./timeline.js";

/** A release whose ledger cannot be read has a `problem` in place of a status. */
export interface ReleaseRow extends ReleaseId {
  /** Changes with every write to the ledger. */
  stamp: string;
  status?: ReleaseStatus;
  problem?: string;
  /** The revision that failed, if the latest is a rollback from it. */
  undone?: { version: string; cause?: string };
}

/** An object's state in a word, and the reason for it. */
export interface Standing {
  tone: "good" | "busy" | "bad" | "unknown";
  label: string;
  detail?: string;
}

export interface SubscriptionRow {
  name: string;
  namespace: string;
  package?: string;
  channel?: string;
  source?: string;
  installed?: string;
  standing: Standing;
}

export interface ClusterVersionRow {
  version?: string;
  desired?: string;
  channel?: string;
  standing: Standing;
  progress?: { done: number; total: number; percent: number };
  updates: string[];
  history: { version?: string; state?: string; startedAt?: string; finishedAt?: string }[];
}

export interface InstanceRow {
  name: string;
  namespace: string;
  serviceClass?: string;
  plan?: string;
  operation?: string;
  /** Absent if they cannot be listed. */
  bindings?: number;
  standing: Standing;
}

export interface Listing<Row> {
  state: "loading" | "listed" | "unserved" | "failed";
  rows: Row[];
  /** Why it failed, or why it holds less than was asked for. */
  note?: string;
}

export interface Overview {
  server: string;
  /** Absent for every namespace. */
  namespace?: string;
  /** Why the cluster does not answer. The listings are then as last seen. */
  outage?: string;
  releases: Listing<ReleaseRow>;
  subscriptions: Listing<SubscriptionRow>;
  clusterVersions: Listing<ClusterVersionRow>;
  instances: Listing<InstanceRow>;
}

export interface ReleaseView {
  history: RevisionSummary[];
  timeline: Timeline;
}

/** What the page of `doctor` offers, the default first. */
export const PATIENCES_MS: readonly number[] = [60_000, 10_000, 0];

export interface DoctorView extends CheckResult {
  namespace?: string;
  /** That namespace no longer exists. */
  isGone?: boolean;
  at: string;
}

export interface ScanView extends ScanReport {
  namespace?: string;
  at: string;
}
