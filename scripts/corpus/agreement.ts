import type { CheckResult, Finding } from "../../src/engine/index.js";
import { nameOf } from "../../src/model/object.js";

const RULE_BY_LABEL: Readonly<Record<string, string>> = {
  "selector-immutable": "immutable-field",
  "crd-immutable-field": "immutable-field",
};

/** It takes a dry run to find, and the offline form lists the server's validation as not checked. */
const ONLY_BY_DRY_RUN = "field-dropped";

function statementsOf({ findings }: CheckResult): Set<string> {
  const describe = ({ severity, rule, object, path }: Finding): string =>
    [severity, rule, nameOf(object), path].filter(Boolean).join(" ");
  return new Set(
    findings.filter(({ severity, rule }) => severity !== "info" && rule !== ONLY_BY_DRY_RUN).map(describe),
  );
}

/** The errors and warnings, by rule, object and field, that only one form of `check` gives. */
export function disagreements(offline: CheckResult, cluster: CheckResult): string[] {
  const [a, b] = [statementsOf(offline), statementsOf(cluster)];
  return [
    ...[...a].filter((statement) => !b.has(statement)).map((statement) => `only offline: ${statement}`),
    ...[...b].filter((statement) => !a.has(statement)).map((statement) => `only against the cluster: ${statement}`),
  ];
}

/** Two forms that both found nothing would agree too, so the API server's own verdict has to be among the findings. */
export function unreportedLabels(labels: readonly string[], { findings }: CheckResult): string[] {
  const rules = new Set(findings.filter(({ severity }) => severity !== "info").map(({ rule }) => rule));
  return labels
    .filter((label) => label !== "accepted" && !rules.has(RULE_BY_LABEL[label] ?? label))
    .map((label) => `not reported: ${label}`);
}
