import type { CheckResult, Finding } from "../../core/release/finding.js";

/** What the rules that most often decide a verdict come to, in a few words. Any other goes by its name. */
const CAUSES: Record<string, string> = {
  "api-missing": "an API is not served",
  "api-removed": "an API was removed",
  "chart-deprecated": "the chart is deprecated",
  "crd-not-upgraded": "its CRDs stay old",
  "crd-removed": "a CRD goes",
  "data-at-stake": "data is at stake",
  "declaration-invalid": "it cannot be applied",
  "declaration-unresolved": "not fully checked",
  "existing-object-invalid": "a resource becomes invalid",
  "handover-deadlock": "the rollout would deadlock",
  "immutable-field": "an immutable field changes",
  "installer-forbidden": "you may not apply it",
  "installer-refuses": "its installer refuses",
  "owned-elsewhere": "an object is another's",
  "permission-changed": "its permissions change",
  "permission-missing": "a permission is missing",
  "reference-broken": "a reference breaks",
  "render-failed": "the chart does not render",
  "server-refused": "the server refuses an object",
  "stored-version-dropped": "a stored version goes",
  "unexpected-prune": "most of it is deleted",
  "value-ignored": "a value is no longer read",
  "values-unknown": "its values are unknown",
};

function causeOf({ rule, path }: Finding): string {
  return rule === "immutable-field" && path?.startsWith("spec.selector")
    ? "a selector changes"
    : (CAUSES[rule] ?? rule);
}

/** `blocked: a selector changes` */
export function verdictCell({ verdict, findings }: Pick<CheckResult, "verdict" | "findings">): string {
  if (verdict === "pass") return "passes";
  const severity = verdict === "block" ? "error" : "warning";
  const [first, ...others] = new Set(findings.filter((each) => each.severity === severity).map(causeOf));
  return `${verdict === "block" ? "blocked" : "warning"}: ${first}${others.length > 0 ? ` (+${others.length})` : ""}`;
}
