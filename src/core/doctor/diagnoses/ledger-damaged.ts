import type { Diagnosis, Trouble } from "../diagnosis.js";

export const ledgerDamaged: Diagnosis = async (inquiry) => {
  const troubles: Trouble[] = [];
  // One at a time, since a stored plan may run to megabytes.
  for (const id of await inquiry.releases()) {
    const fault = inquiry.heard(`the ledger of ${id.name} in ${id.namespace}`, await inquiry.cluster.ledgerDamage(id));
    if (fault === undefined) continue;
    troubles.push({
      rule: "ledger-damaged",
      severity: "error",
      object: { apiVersion: "pawl.dev/v1", kind: "Release", ...id },
      cause: "its ledger is damaged, so it cannot be upgraded, rolled back or uninstalled",
      evidence: [fault],
      remedy: ["Restore that Secret from a backup, or see docs/reference/storage.md for how to start a new ledger."],
    });
  }
  return troubles;
};
