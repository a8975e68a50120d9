import { isBefore, RATCHETS_SINCE } from "../../k8s/kube-version.js";
import type { KubeObject } from "../../k8s/object.js";
import { formatPath, listed } from "../../primitives/index.js";
import type { ExistingObject } from "../../release/existing-objects.js";
import type { Facts } from "../../release/facts.js";
import { targetVersion } from "../api-history.js";
import { type CrdChange, droppedStoredVersions, serves } from "../crd-changes.js";
import { valueText, violationText } from "../value-text.js";
import type { Breach, Evaluation, Loss } from "./evaluate.js";
import type { Violation } from "./tally.js";
import type { Writer } from "./writers.js";

function outlookOf({ ratcheted }: Breach, facts: Facts): string {
  if (isBefore(targetVersion(facts), RATCHETS_SINCE)) {
    return `Every update will be refused, since ratcheting came with Kubernetes ${RATCHETS_SINCE}`;
  }
  return ratcheted
    ? "Ratcheting lets an update through if it leaves this part alone, but creating the object again will fail"
    : "Ratcheting does not cover this, so every update will be refused";
}

/** Here and below, `quoted` is the object, if its values may be shown. */
export function invalidity({ version, breaches }: Evaluation, facts: Facts, quoted?: KubeObject): Violation[] {
  return breaches.map((breach) => ({
    severity: "error",
    path: breach.path,
    describe: () => ({
      message: `fails the new schema of ${version}: ${violationText(breach, quoted)}. ${outlookOf(breach, facts)}`,
      remedy: "Correct the object: before the upgrade if the old schema takes the new value, or else right after it.",
    }),
  }));
}

function lossMessage(
  { path, value, isDefault, inStorage }: Loss,
  version: string,
  storage: string,
  quoted?: KubeObject,
): string {
  const cause = inStorage
    ? `objects will be stored as ${storage}, which has no such field, and nothing converts them`
    : `the new schema of ${version} has no such field`;
  if (value === null) return `${formatPath(path)} is null, and kubectl will refuse it as an unknown field: ${cause}`;
  const setting = quoted ? `, set to ${valueText(value, path, quoted)},${isDefault ? " the old default," : ""}` : "";
  return `${formatPath(path)}${setting} will be silently lost: ${cause}`;
}

export function pruning(losses: readonly Loss[], version: string, storage: string, quoted?: KubeObject): Violation[] {
  return losses.map((loss) => {
    // Neither can be fixed by a user: the server puts a default back, and the operator its status.
    const isUnchosen = loss.isDefault || loss.path[0] === "status";
    const remedy = isUnchosen
      ? "Make sure that nothing of yours relies on it."
      : "Find what replaces the field in the new version. Keep the value, and remove the field from the object.";
    return {
      severity: loss.isDefault && loss.path[0] === "status" ? "info" : isUnchosen ? "warning" : "error",
      path: loss.path,
      describe: () => ({ message: lossMessage(loss, version, storage, quoted), remedy }),
    };
  });
}

/** A stored version that leaves the CRD has a rule of its own, which says all there is to say. */
export function unserving({ object }: ExistingObject, writers: readonly Writer[], change: CrdChange): Violation[] {
  const { before, after } = change;
  const stranded = writers.filter(
    ({ version }) =>
      serves(before, version) && !serves(after, version) && !droppedStoredVersions(change).includes(version),
  );
  if (stranded.length === 0) return [];
  // The writer in the old version may then be the operator, which the upgrade replaces.
  const mayBeOperator =
    stranded.length < writers.length ||
    (object.metadata.ownerReferences?.some?.((owner) => owner?.controller) ?? false);
  const describe: Violation["describe"] = () => {
    const uses = stranded.map(({ manager, version }) => (manager ? `${version} by ${manager}` : version));
    const offered = after.versions.filter(({ served }) => served).map(({ name }) => name);
    return {
      message: `is written in ${listed(uses)}, which will no longer be served, so the next such write will fail`,
      remedy: `Move its manifest, and any client that writes it, to ${offered.join(" or ") || "a served version"}.`,
    };
  };
  return [{ severity: mayBeOperator ? "warning" : "error", path: ["apiVersion"], describe }];
}

export function refusalOnReturn({ onReturn }: Evaluation, quoted?: KubeObject): Violation[] {
  return onReturn.map((violation) => ({
    severity: "warning",
    path: violation.path,
    describe: () => ({
      message: `once the new schema has pruned and defaulted it, it will fail the old one: ${violationText(violation, quoted)}`,
      remedy: "Keep a copy of the object, to restore after a rollback.",
    }),
  }));
}
