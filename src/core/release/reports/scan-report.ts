import type { CheckResult, Finding, NotChecked, Verdict } from "../finding.js";

/** A newer version, and what the upgrade to it would break. */
export interface Candidate extends Pick<CheckResult, "verdict" | "findings"> {
  version: string;
}

export interface ScannedInstallation {
  context: string;
  name: string;
  namespace: string;
  installer: string;
  package?: string;
  version?: string;
  /** Absent when nothing newer is known. */
  newest?: Candidate;
  /** The newest version that is not blocked. */
  safest?: Candidate;
  /** Whether its repository was read, and has nothing newer. */
  isUpToDate: boolean;
  /** Whether the API versions that its objects are written in could be read. */
  hasKnownApis: boolean;
  /** With a Kubernetes version that breaks it: the oldest newer version that works there. */
  cure?: string;
  /** About what runs now. */
  findings: Finding[];
  notChecked: NotChecked[];
}

export interface ScanReport {
  verdict: Verdict;
  installations: ScannedInstallation[];
  notChecked: NotChecked[];
  /** Present if the scan was for another Kubernetes version. */
  kubeVersion?: string;
}

export interface ScanProgress {
  done: number;
  total: number;
}
