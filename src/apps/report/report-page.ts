import type { CheckReport } from "../../core/release/installation.js";
import type { PlanReport } from "../../core/release/reports/plan-report.js";

/** What the page of a check or a plan is drawn from. */
export interface ReportPage {
  report: CheckReport | PlanReport;
  /** The new source, after the old one if that was given. */
  sources: string[];
}

export function isPlan(report: ReportPage["report"]): report is PlanReport {
  return "steps" in report;
}

/** A page is passed around, and a URL's user and query may be credentials. */
export function shownLocation(location: string): string {
  if (location === "-") return "standard input";
  return /^https?:\/\//i.test(location) ? location.replace(/\/\/[^/]*@/, "//").replace(/[?#].*/, "") : location;
}

export function titleOf({ report, sources }: ReportPage): string {
  if (isPlan(report)) return `Plan for ${report.name} in ${report.namespace}, from ${sources.join(", ")}`;
  return `${report.rehearsal ? "Rehearsal" : "Check"} of ${sources.join(" → ")}`;
}
