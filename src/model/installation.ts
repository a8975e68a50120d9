import type { ValuesOrigin } from "./chart-values.js";
import type { Details } from "./details.js";
import type { CheckResult } from "./finding.js";
import type { Installer } from "./installer.js";
import type { ReleaseId } from "./release.js";

/** What runs in a cluster now, of the software that a source holds. */
export interface Installation extends ReleaseId {
  /** Absent if nothing of it was found. */
  installer?: Installer;
}

export interface CheckReport extends CheckResult {
  /** What the source was held against. Absent offline. */
  installation?: Installation;
  /** Present if a chart was given the values of the release that runs. */
  valuesFrom?: ValuesOrigin;
  details?: Details;
}
