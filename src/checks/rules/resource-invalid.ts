import { type CrdShape, crdShape } from "../../model/crd.js";
import { CRD, isKind } from "../../model/kinds.js";
import { isBefore } from "../../model/kube-version.js";
import { groupKindOf, keyOf, nameOf, type ObjectKey, versionOf } from "../../model/object.js";
import type { Release } from "../../model/release.js";
import { isRecreatedHook } from "../../model/retention.js";
import { shortened } from "../../model/wording.js";
import { schemaOf } from "../../schema/custom-resource-schema.js";
import { targetVersion } from "../api-history.js";
import { serves, versionNamed } from "../crd-changes.js";
import { placeOf, type Rule } from "../rule.js";
import { valueText } from "../value-text.js";

function crdsByKind({ manifests }: Release): Map<string, { shape: CrdShape; key: ObjectKey }> {
  const crds = manifests.filter(({ object }) => isKind(object, CRD));
  const entries = crds.map(({ object }) => ({ shape: crdShape(object), key: keyOf(object) }));
  return new Map(entries.map((entry) => [`${entry.shape.kind}.${entry.shape.group}`, entry]));
}

export const resourceInvalid: Rule = {
  name: "resource-invalid",
  summary: "A custom resource of the release that the release's own CRD refuses",
  async *check({ release, facts }) {
    const crds = crdsByKind(release);
    const ratcheting = !isBefore(targetVersion(facts), "1.30");
    for (const manifest of release.manifests) {
      const { object } = manifest;
      const crd = crds.get(groupKindOf(object));
      const version = versionOf(object.apiVersion);
      const schema = crd && serves(crd.shape, version) ? schemaOf(crd.shape, version) : undefined;
      // Under a CRD that stays as it is, the server has judged the object, now or when it was applied.
      if (!crd || !schema || (facts.upToDate.has(crd.key) && (facts.apis || facts.upToDate.has(keyOf(object))))) continue;

      const { object: kept, pruned } = schema.prune(object);
      for (const { path } of pruned) {
        const message = `the release's CRD has no such field in ${version}`;
        yield { severity: "error", ...placeOf(manifest, path), message, remedy: "Correct its name, or remove it." };
      }
      const live = isRecreatedHook(object) ? undefined : facts.live.get(keyOf(object));
      const old = live && schema.withDefaults(schema.prune({ ...live, apiVersion: object.apiVersion }).object);
      const written = schema.withDefaults(kept);
      const ownsStatus = !versionNamed(crd.shape, version)?.hasStatusSubresource;
      const { violations, unevaluated } = await schema.validate(
        ownsStatus ? written : { ...written, ...(old?.status === undefined ? {} : { status: old.status }) },
        { old, ratcheting },
      );
      for (const { path, message, value, keyword } of violations) {
        const shown = value === undefined || keyword === "required" || path.length === 0 ? "" : `; it is ${valueText(value, path)}`;
        yield {
          severity: "error",
          ...placeOf(manifest, path),
          message: `the release's CRD refuses it: ${message}${shown}`,
          remedy: "Correct the manifest.",
        };
      }
      for (const { rule, why } of violations.length === 0 ? unevaluated : []) {
        yield { what: `the rule "${shortened(rule, 80)}" on ${nameOf(object)}`, why };
      }
    }
  },
};
