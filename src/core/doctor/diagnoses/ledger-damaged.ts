import type { Diagnosis, Problem } from "../diagnosis.js";

export const ledgerDamaged: Diagnosis = async (context) => {
  const problems: Problem[] = [];
  // One at a time, since a stored plan may run to megabytes.
  for (const id of await context.releases()) {
    const fault = context.received(
      `the ledger of ${id.name} in ${id.namespace}`,
      await context.cluster.ledgerDamage(id),
    );
    if (fault === undefined) continue;
    problems.push({
      rule: "ledger-damaged",
      severity: "error",
      object: { apiVersion: "pawl.dev/v1", kind: "Release", ...id },
      cause: "its ledger is damaged, so it cannot be upgraded, rolled back or uninstalled",
      evidence: [fault],
      remedy: ["Restore that Secret from a backup, or see docs/reference/storage.md for how to start a new ledger."],
    });
  }
  return problems;
};
