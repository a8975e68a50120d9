import { type CrdShape, crdShape } from "../../k8s/crd.js";
import { hookOf } from "../../k8s/hooks.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { isBefore, RATCHETS_SINCE } from "../../k8s/kube-version.js";
import { groupKindOf, keyOf, nameOf, type ObjectKey, versionOf } from "../../k8s/object.js";
import { formatPath, shortened } from "../../primitives/index.js";
import { isOffline } from "../../release/facts.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest, Release } from "../../release/release.js";
import { isRecreatedHook } from "../../release/retention.js";
import { schemaOf } from "../../schema/custom-resource-schema.js";
import { targetVersion } from "../api-history.js";
import { serves, versionNamed } from "../crd-changes.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";
import { awaitingCrd, isInSkippedCrd } from "../skipped-crds.js";
import { violationText } from "../value-text.js";
import { isWritten } from "../workloads.js";

function crdsByKind({ manifests }: Release): Map<string, { shape: CrdShape; key: ObjectKey }> {
  const crds = manifests.filter(({ object }) => isKind(object, CRD));
  const entries = crds.map(({ object }) => ({ shape: crdShape(object), key: keyOf(object) }));
  return new Map(entries.map((entry) => [`${entry.shape.kind}.${entry.shape.group}`, entry]));
}

async function* faultsOf(manifest: Manifest, crd: CrdShape, upgrade: Upgrade): AsyncIterable<Found | NotChecked> {
  const { facts } = upgrade;
  const { object } = manifest;
  const version = versionOf(object.apiVersion);
  const schema = serves(crd, version) ? schemaOf(crd, version) : undefined;
  if (!schema) return;
  const { object: kept, pruned } = schema.prune(object);
  const awaited = pruned.map(({ path }) => path).filter((path) => isInSkippedCrd(object, path, facts));
  if (awaited.length > 0) yield awaitingCrd(manifest, awaited, upgrade);
  for (const { path } of pruned.filter((each) => !awaited.includes(each.path))) {
    const message = `the release's CRD has no field ${formatPath(path)} in ${version}`;
    yield {
      severity: facts.method?.isLenient ? "warning" : "error",
      ...placeOf(manifest, path),
      message,
      remedy: "Correct its name, or remove it.",
    };
  }
  const live = isRecreatedHook(object) ? undefined : facts.live.get(keyOf(object));
  const old = live && schema.withDefaults(schema.prune({ ...live, apiVersion: object.apiVersion }).object);
  const keepsStatus = versionNamed(crd, version)?.hasStatusSubresource && old?.status !== undefined;
  const written = { ...schema.withDefaults(kept), ...(keepsStatus && { status: old.status }) };
  const ratcheting = !isBefore(targetVersion(facts), RATCHETS_SINCE);
  const { violations, unevaluated } = await schema.validate(written, { old, ratcheting });
  for (const violation of violations) {
    const message = `the release's CRD refuses it: ${violationText(violation, object)}`;
    yield { severity: "error", ...placeOf(manifest, violation.path), message, remedy: "Correct the manifest." };
  }
  for (const { rule, why } of violations.length === 0 ? unevaluated : []) {
    yield { what: `the rule "${shortened(rule, 80)}" on ${nameOf(object)}`, why };
  }
}

export const resourceInvalid: Rule = {
  name: "resource-invalid",
  summary: "A custom resource of the release that the release's own CRD refuses",
  async *check(upgrade) {
    const { release, facts } = upgrade;
    const crds = crdsByKind(release);
    for (const manifest of release.manifests) {
      const crd = crds.get(groupKindOf(manifest.object));
      if (!crd || (facts.method && hookOf(manifest.object) && !isWritten(manifest, upgrade))) continue;
      // Under a CRD that stays as it is, the server has validated the object, now or when it was applied.
      const isChecked = !isOffline(facts) || facts.upToDate.has(keyOf(manifest.object));
      if (!isChecked || !(facts.upToDate.has(crd.key) || facts.shared.has(crd.key)))
        yield* faultsOf(manifest, crd.shape, upgrade);
    }
  },
};
