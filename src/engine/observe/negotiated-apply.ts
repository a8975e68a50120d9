import type { KubeObject } from "../../core/k8s/object.js";
import { listed, PawlError, withoutValueAt } from "../../core/primitives/index.js";
import { type FieldConflict, resolveConflict } from "../../core/release/ownership/field-ownership.js";
import { hasStatus } from "../../io/kube/api-error.js";
import type { Cluster, WriteOptions } from "../../io/kube/cluster.js";

export interface NegotiationOptions extends WriteOptions {
  /** Also takes the fields that another installer holds. */
  overrule?: boolean;
  onConflicts?: (conflicts: FieldConflict[]) => void;
}

function conflictsIn(error: unknown, object: KubeObject): FieldConflict[] {
  if (!hasStatus(error, 409)) return [];
  return error.causes
    .filter(({ reason }) => reason === "FieldManagerConflict")
    .map((cause) => resolveConflict(object, cause));
}

/** Server-side apply that settles each conflict by who holds the field. A blanket force would undo an injected CA. */
export async function negotiatedApply(
  cluster: Cluster,
  object: KubeObject,
  { overrule, onConflicts, ...options }: NegotiationOptions,
): Promise<KubeObject> {
  try {
    return (await cluster.apply(object, options)).object;
  } catch (error) {
    const conflicts = conflictsIn(error, object);
    if (conflicts.length === 0) throw error;
    onConflicts?.(conflicts);
    const blocking = conflicts.filter(({ resolution }) => resolution === "block");
    if (blocking.length > 0 && !overrule) {
      throw new PawlError(
        `another installer manages ${listed(blocking.map(({ field, manager }) => `${field} (${manager})`))}`,
      );
    }
    const yielding = conflicts.reduce(
      (rest, { resolution, path }) => (resolution === "yield" && path ? withoutValueAt(rest, path) : rest),
      object,
    );
    return (await cluster.apply(yielding, { ...options, force: true })).object;
  }
}
