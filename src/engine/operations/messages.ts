import { nameOf } from "../../core/k8s/object.js";
import { counted, listed } from "../../core/primitives/index.js";
import type { Wait } from "../../core/release/events.js";
import type { Finding } from "../../core/release/finding.js";
import type { RevisionRecord } from "../ledger/record.js";

export function successMessage(
  name: string,
  { operation, version, revision, target, choices }: RevisionRecord,
): string {
  if (operation === "uninstall") return `Uninstalled ${name}.`;
  if (operation === "forget")
    return choices.includes("to-helm")
      ? `Handed ${name} to Helm. Upgrade it with "helm upgrade" from now on.`
      : `Forgot ${name}. Its objects stay as they are.`;
  const did = { install: `Installed ${name}`, upgrade: `Upgraded ${name} to`, rollback: `Rolled ${name} back to` }[
    operation
  ];
  return `${did} ${version} (revision ${revision}${target === undefined ? "" : `, as revision ${target} was`}).`;
}

export function refusalMessage(findings: readonly Finding[]): string {
  const errors = findings.filter(({ severity }) => severity === "error");
  const named = [...new Set(errors.map(({ rule, object }) => `${rule} in ${nameOf(object)}`))];
  return `Refused, with nothing changed, for ${counted(errors.length, "error")}: ${listed(named)}.`;
}

/** `stop` is what ended the run early, if anything did. */
export function failureMessage(failures: readonly Wait[], stop: string | undefined): string {
  const [first] = failures;
  const others = failures.length > 1 ? ` (and ${failures.length - 1} more)` : "";
  const cause = first && `${nameOf(first.object)}: ${first.reason}${others}`;
  if (stop === undefined) return `Failed at ${cause ?? "a step"}`;
  return `${stop.charAt(0).toUpperCase()}${stop.slice(1)}${cause ? `, at ${cause}` : ""}`;
}
