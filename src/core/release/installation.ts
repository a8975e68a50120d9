import type { CheckResult } from "./finding.js";
import type { Installer } from "./ownership/installer.js";
import type { ReleaseId } from "./release.js";
import type { Details } from "./reports/details.js";
import type { ValuesOrigin } from "./values/chart-values.js";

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
