import { masked } from "../../k8s/credentials/in-fields.js";
import { CONFIG_MAP, isKind, SECRET } from "../../k8s/kinds.js";
import { isPawlsManager, keyOf, refOf } from "../../k8s/object.js";
import { resolveServerPath } from "../../k8s/server-path.js";
import { formatPath, listed, withValueAt } from "../../primitives/index.js";
import { type FieldPath, valueAt } from "../../primitives/json.js";
import type { Facts } from "../facts.js";
import type { Finding } from "../finding.js";
import type { Manifest, Release } from "../release.js";

/** The credentials that another manager has changed in an object other than a Secret or a ConfigMap. */
function rotatedFieldsOf(manifest: Manifest, facts: Facts): { path: FieldPath; value: unknown }[] {
  const { object } = manifest;
  const live = facts.live.get(keyOf(object));
  if (!live || isKind(object, SECRET, CONFIG_MAP)) return [];
  return (facts.dryRuns.get(manifest)?.conflicts ?? []).flatMap(({ field, path, manager, resolution }) => {
    // A list's items may stand in another order in the cluster.
    const livePath = resolveServerPath(live, field);
    if (!path || !livePath || resolution !== "reclaim" || isPawlsManager(manager)) return [];
    const [old, value] = [valueAt(object, ...path), valueAt(live, ...livePath)];
    const isCredential = typeof old === "string" && masked(old, path, object, { hide: () => "" }) === "";
    return isCredential && typeof value === "string" ? { path, value } : [];
  });
}

/** For a rollback: the release with its rotated variables and fields as they are now. Undefined if there are none. */
export function withRotatedFieldsKept(release: Release, facts: Facts): Release | undefined {
  const notes: Finding[] = [];
  const manifests = release.manifests.map((manifest) => {
    const fields = rotatedFieldsOf(manifest, facts);
    if (fields.length === 0) return manifest;
    notes.push({
      rule: "credential-kept",
      severity: "warning",
      object: refOf(manifest.object),
      origin: manifest.origin,
      message: `keeps its current ${listed(fields.map(({ path }) => formatPath(path)))}: it was changed in the cluster, and the old value may be revoked`,
      remedy: "To change a value, edit the object, or apply a source that states it.",
    });
    return {
      ...manifest,
      object: fields.reduce((object, { path, value }) => withValueAt(object, path, value), manifest.object),
    };
  });
  return notes.length > 0 ? { ...release, manifests, notes: [...release.notes, ...notes] } : undefined;
}
