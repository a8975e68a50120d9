import { type Condition, type NewCondition, storedConditions } from "../../core/k8s/conditions.js";
import { type KubeObject, nameOf, withMetadata } from "../../core/k8s/object.js";
import { PawlError, timestampOf } from "../../core/primitives/index.js";
import { type JsonObject, jsonEqual, objectAt } from "../../core/primitives/json.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { withCondition } from "../../io/runtime/conditions.js";
import { update, updateStatus } from "../../io/runtime/update.js";

export function timestamp(): string {
  return timestampOf(Date.now());
}

/** Exactly these conditions. One that stays as it was keeps its time. */
export function conditionsFor(object: KubeObject, wanted: readonly NewCondition[]): Condition[] {
  const present = storedConditions(object);
  const staying = present.filter(({ type }) => wanted.some((condition) => condition.type === type));
  return wanted.reduce((list, condition) => withCondition(list, condition), staying);
}

/** Sets fields of a status, and removes those that are undefined. The field `stamp` gets the time of a change. */
export async function writeStatus(
  cluster: Cluster,
  object: KubeObject,
  fieldsFor: (current: KubeObject) => JsonObject,
  stamp?: string,
): Promise<void> {
  const statusFor = (current: KubeObject): JsonObject => {
    const before = objectAt(current, "status") ?? {};
    const after = JSON.parse(JSON.stringify({ ...before, ...fieldsFor(current) })) as JsonObject;
    return stamp && !jsonEqual(before, after) ? { ...after, [stamp]: timestamp() } : after;
  };
  const written = jsonEqual(statusFor(object), object.status) ? object : await updateStatus(cluster, object, statusFor);
  // The caller's next comparison must start from what was written.
  if (written) object.status = written.status;
}

/** Sets annotations, and removes those that are undefined. */
export async function annotate(
  cluster: Cluster,
  object: KubeObject,
  wanted: Record<string, string | undefined>,
): Promise<void> {
  if (Object.entries(wanted).every(([key, value]) => object.metadata.annotations?.[key] === value)) return;
  const written = await update(cluster, object, (current) => {
    const entries = Object.entries({ ...current.metadata.annotations, ...wanted });
    const annotations = Object.fromEntries(
      entries.filter((entry): entry is [string, string] => entry[1] !== undefined),
    );
    return withMetadata(current, { annotations });
  });
  if (!written) throw new PawlError(`${nameOf(object)} has been deleted`);
  object.metadata = written.metadata;
}
