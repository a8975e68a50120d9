import { nameOf } from "../../src/core/k8s/object.js";
import type { CheckResult, Finding } from "../../src/engine/index.js";

const RULE_BY_LABEL: Readonly<Record<string, string>> = {
  "selector-immutable": "immutable-field",
  "crd-immutable-field": "immutable-field",
};

/** It takes a dry run to find, and the offline form lists the server's validation as not checked. */
const ONLY_BY_DRY_RUN = "field-dropped";

function statementOf({ severity, rule, object, path }: Finding): string {
  return [severity, rule, nameOf(object), path].filter(Boolean).join(" ");
}

/** The errors and warnings of `one` that `other` lacks, without saying that it could not check them. */
function onlyIn(one: CheckResult, other: CheckResult): string[] {
  const shared = new Set(other.findings.map(statementOf));
  const isOpen = ({ rule, object }: Finding): boolean =>
    rule === "webhook-unsafe" && other.notChecked.some(({ what }) => what === `whether ${nameOf(object)} has a server`);
  return one.findings
    .filter(({ severity, rule }) => severity !== "info" && rule !== ONLY_BY_DRY_RUN)
    .filter((finding) => !shared.has(statementOf(finding)) && !isOpen(finding))
    .map((finding) => `${statementOf(finding)}: ${finding.message}`);
}

/** The errors and warnings, by rule, object and field, that only one form of `check` gives. */
export function disagreements(offline: CheckResult, cluster: CheckResult): string[] {
  return [
    ...onlyIn(offline, cluster).map((statement) => `only offline: ${statement}`),
    ...onlyIn(cluster, offline).map((statement) => `only against the cluster: ${statement}`),
  ];
}

/** Two forms that both found nothing would agree too, so the API server's own verdict has to be among the findings. */
export function unreportedLabels(labels: readonly string[], { findings }: CheckResult): string[] {
  const rules = new Set(findings.filter(({ severity }) => severity !== "info").map(({ rule }) => rule));
  return labels
    .filter((label) => label !== "accepted" && !rules.has(RULE_BY_LABEL[label] ?? label))
    .map((label) => `not reported: ${label}`);
}
