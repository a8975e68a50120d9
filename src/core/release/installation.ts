import type { Ref } from "../k8s/object.js";
import type { CheckResult } from "./finding.js";
import type { InstallerRef } from "./ownership/installer.js";
import type { ReleaseId } from "./release.js";
import type { Details } from "./reports/details.js";
import type { ValuesOrigin } from "./values/chart-values.js";

/** What runs in a cluster now, of the software that a source holds. */
export interface Installation extends ReleaseId {
  /** Absent if nothing of it was found. */
  installer?: InstallerRef;
}

export interface CheckReport extends CheckResult {
  /** What the source was compared with. Absent offline. */
  installation?: Installation;
  /** Its installer in a sentence, such as `the Helm release shop in web`. */
  installedBy?: string;
  /** The installer whose upgrade was judged, if it was chosen or differs from pawl's. */
  upgradedBy?: { installer: string; description: string };
  /** A chart's NOTES.txt. */
  notes?: string;
  /** Present if a chart was given the values of the release that runs. */
  valuesFrom?: ValuesOrigin;
  details?: Details;
  /** Present if the upgrade was also run on a copy. */
  rehearsal?: Rehearsal;
}

/** What the new version's code did to one object of the copy. */
export interface RehearsedChange {
  object: Ref;
  effect: "created" | "updated" | "restarted" | "recreated" | "deleted";
  /** The first field that differs. */
  path?: string;
  /** How its fields differ, as a clause. */
  cause?: string;
  /** What owns it, from the outermost owner inwards. */
  owners?: Ref[];
}

/** Times are in milliseconds from the first container's start. */
export interface RehearsalTimeline {
  /** `endMs` is absent for one that ran to the end. */
  runs: {
    version: "old" | "new";
    pod: string;
    container: string;
    startMs: number;
    endMs?: number;
    outcome: string;
    hasFailed: boolean;
  }[];
  events: { atMs: number; text: string; hasFailed: boolean }[];
  totalMs: number;
}

export interface Rehearsal {
  /** False if the copy could not show what the new version does. */
  conclusive: boolean;
  /** Present if it is not conclusive. */
  reason?: string;
  seconds: number;
  changes: RehearsedChange[];
  /** Absent if nothing ran. */
  timeline?: RehearsalTimeline;
  /** Present if the copy was left running. */
  kubeconfig?: string;
}
