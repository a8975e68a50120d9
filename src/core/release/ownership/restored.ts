import { fieldsSetBy, withoutMembers } from "../../k8s/field-set.js";
import { CONFIG_MAP, isBuiltIn, isKind, SECRET } from "../../k8s/kinds.js";
import { isPawlsManager, type KubeObject, keyOf, type ManagedFieldsEntry, type ObjectKey } from "../../k8s/object.js";
import { type JsonObject, valueAt } from "../../primitives/json.js";
import type { Manifest, ReleaseId } from "../release.js";
import { belongsTo, RELEASE_LABEL, withReleaseLabels } from "./labels.js";
import { withFieldsHeld } from "./managed-fields.js";

/** A restore from backup creates each object anew, so one manager holds all its fields, the release's label too. */
export function isRestorer(entry: ManagedFieldsEntry): boolean {
  const holdsLabel = valueAt(entry.fieldsV1, "f:metadata", "f:labels", `f:${RELEASE_LABEL}`) !== undefined;
  return holdsLabel && entry.operation === "Update" && !isPawlsManager(entry.manager ?? "");
}

export function isRestored(live: KubeObject, id: ReleaseId): boolean {
  return belongsTo(live, id) && (live.metadata.managedFields?.some(isRestorer) ?? false);
}

/**
 * The fields of a restored object that came from its manifest. Until pawl holds them again, no apply removes one. Where
 * an object holds data, a value that differs is somebody else's.
 */
function fieldsToReclaim(live: KubeObject, manifest: KubeObject, id: ReleaseId): JsonObject {
  const restored = live.metadata.managedFields?.find(isRestorer)?.fieldsV1 ?? {};
  const comparesValues = isKind(live, SECRET, CONFIG_MAP) || !isBuiltIn(live);
  return fieldsSetBy(restored, withReleaseLabels(manifest, id), comparesValues ? live : undefined);
}

/** Of two manifests for one object, the later counts. */
export function fieldsToReclaimOf(
  restored: readonly KubeObject[],
  manifests: readonly Manifest[],
  id: ReleaseId,
): Map<ObjectKey, JsonObject> {
  const byKey = new Map(manifests.map(({ object }) => [keyOf(object), object]));
  return new Map(
    restored.flatMap((live) => {
      const manifest = byKey.get(keyOf(live));
      return manifest ? [[keyOf(live), fieldsToReclaim(live, manifest, id)] as const] : [];
    }),
  );
}

/** The object's field managers, once pawl holds these fields in place of whoever restored it. */
export function managersAfterReclaim(live: KubeObject, fields: JsonObject): ManagedFieldsEntry[] {
  const entries = (live.metadata.managedFields ?? []).map((entry) =>
    isRestorer(entry) ? { ...entry, fieldsV1: withoutMembers(entry.fieldsV1 ?? {}, fields) } : entry,
  );
  const holding = entries.filter(({ fieldsV1 = {} }) => Object.keys(fieldsV1).length > 0);
  return withFieldsHeld(holding, live.apiVersion, [fields]);
}
