import { hookOf, hookPhasesOf } from "../../../core/k8s/hooks.js";
import { isKind, SECRET } from "../../../core/k8s/kinds.js";
import { keyOf, refOf } from "../../../core/k8s/object.js";
import { advice, allow } from "../../../core/primitives/index.js";
import { type Finding, remedyOf } from "../../../core/release/finding.js";
import type { Release, ReleaseId } from "../../../core/release/release.js";
import { withRotatedFieldsKept } from "../../../core/release/values/rotated-fields.js";
import {
  type DataKey,
  holdsCredential,
  isGenerated,
  isSetByOthers,
  type KeptKey,
  keysDifferingFrom,
  type Rotation,
  rotatedKeys,
  valuesIn,
  withKeysKept,
} from "../../../core/release/values/rotation.js";
import type { Reader } from "../../../io/kube/reading.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { RevisionRecord } from "../../ledger/record.js";
import type { PreparedRelease } from "../prepare.js";

/** Puts into a new revision's plan what later ones need: its values, and which credentials have been rotated. */
export async function completePlan(reader: Reader, ledger: Ledger, prepared: PreparedRelease): Promise<void> {
  const { work, release, facts } = prepared;
  const applied = await ledger.appliedPlans(reader);
  const revision = (ledger.revisions.at(-1)?.revision ?? 0) + 1;
  const renderings = applied.map(({ objects }) => objects);
  const found = rotatedKeys(renderings, release.manifests, facts.live).map((key): Rotation => ({ ...key, revision }));
  const all = [...(applied.at(-1)?.rotations ?? []), ...found];
  work.plan.rotations = [...new Map(all.map((each) => [`${each.object} ${each.key}`, each])).values()];
  work.plan.values = release.values;
}

function changedInCluster({ release, facts }: PreparedRelease): KeptKey[] {
  const manifests = release.manifests.filter(({ object }) => !hookOf(object));
  return keysDifferingFrom(facts.live, manifests).flatMap((dataKey) =>
    dataKey.liveValue === undefined ? [] : { ...dataKey, kept: dataKey.liveValue },
  );
}

/**
 * For correcting drift from a chart's stored rendering. A value that the chart states is put back, and one that it
 * generates or looks up is not. Undefined if there is none to keep.
 */
export async function keepRotatedInDrift(
  prepared: PreparedRelease,
  render: () => Promise<Release>,
): Promise<Release | undefined> {
  const changed = changedInCluster(prepared);
  const freshValues = valuesIn(changed.every(isGenerated) ? [] : [(await render()).manifests]);
  const isUnstated = (dataKey: DataKey): boolean => {
    const { manifest, key, value, liveValue } = dataKey;
    const [fresh] = freshValues(manifest.object, key);
    return isGenerated(dataKey) || fresh === liveValue || (isKind(manifest.object, SECRET) && fresh !== value);
  };
  const keys = changed.filter(isUnstated);
  const why = "it was changed in the cluster, and the chart does not state it";
  return keys.length > 0 ? withKeysKept(prepared.release, keys, "info", why) : undefined;
}

/** For taking over the very chart and values that Helm installed. Undefined if there is none to keep. */
export function keepGenerated(prepared: PreparedRelease): Release | undefined {
  const keys = changedInCluster(prepared).filter(isGenerated);
  const why = "the chart generates it, and neither the chart nor its values have changed";
  return keys.length > 0 ? withKeysKept(prepared.release, keys, "info", why) : undefined;
}

/** The rotated value has gone with its object, so there is none to keep. */
function revokedFinding({ manifest: { object, origin }, key }: DataKey, id: ReleaseId): Finding {
  return {
    rule: "credential-kept",
    severity: "error",
    object: refOf(object),
    origin,
    message: `would come back with a ${key} that was replaced in the cluster before the object was deleted`,
    ...remedyOf(
      advice`Restore its saved copy first ("pawl saved list ${id.name}"), or use ${allow("credential-kept")} to use the old value.`,
    ),
  };
}

/** A value that a later revision changed goes back, and one that the cluster changed does not. */
export async function keepRotatedInRollback(
  reader: Reader,
  ledger: Ledger,
  { release, facts }: PreparedRelease,
  target: RevisionRecord,
): Promise<Release | undefined> {
  const written = release.manifests.filter(({ object }) => !hookOf(object) || hookPhasesOf(object, "rollback").length);
  const differing = keysDifferingFrom(facts.live, written).filter(holdsCredential);
  if (differing.length === 0) return withRotatedFieldsKept(release, facts);
  const applied = await ledger.appliedPlans(reader);
  const appliedValues = valuesIn(applied.map(({ objects }) => objects));
  const revoked = new Set(
    applied
      .at(-1)
      ?.rotations?.filter(({ revision }) => revision > target.revision)
      .map(({ object, key }) => `${object} ${key}`),
  );
  // Format 1 recorded no rotations.
  const isUnrecorded = (await ledger.planOf(target, reader)).rotations === undefined;
  const keys = differing.flatMap((dataKey) => {
    const { manifest, key, value, liveValue } = dataKey;
    const [object, known] = [keyOf(manifest.object), appliedValues(manifest.object, key)];
    const isRotated =
      (liveValue !== undefined && !known.includes(liveValue)) ||
      revoked.has(`${object} ${key}`) ||
      (isUnrecorded && isSetByOthers(facts.live.get(object), key));
    const kept = liveValue ?? known.at(-1) ?? value;
    return isRotated ? { ...dataKey, kept } : [];
  });
  const why = `it was changed in the cluster after revision ${target.revision}, whose value may be revoked`;
  if (keys.length === 0) return withRotatedFieldsKept(release, facts);
  const gone = keys.filter(({ kept, value }) => kept === value);
  const withFields = withRotatedFieldsKept(release, facts) ?? release;
  const amended = withKeysKept(
    withFields,
    keys.filter((key) => !gone.includes(key)),
    "warning",
    why,
  );
  return { ...amended, notes: [...amended.notes, ...gone.map((key) => revokedFinding(key, ledger.id))] };
}
