import { jsonEqual } from "../primitives/json.js";
import type { KubeObject } from "./object.js";

/** An object without its status and the server's bookkeeping: what an apply can change. */
export function contentOf(object: KubeObject): KubeObject {
  const { status: _status, ...content } = object;
  const {
    managedFields: _managedFields,
    resourceVersion: _resourceVersion,
    generation: _generation,
    uid: _uid,
    creationTimestamp: _creationTimestamp,
    ...metadata
  } = object.metadata;
  return { ...content, metadata };
}

/** The fields that `manager` holds by server-side apply. Any edit of one by another manager takes it out of this set. */
export function appliedFieldsOf(object: KubeObject, manager: string): unknown {
  return object.metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === "Apply")
    ?.fieldsV1;
}

/** Whether the apply that gave `result` changes nothing, not even which fields `manager` holds. */
export function changesNothing(live: KubeObject, result: KubeObject, manager: string): boolean {
  return (
    jsonEqual(contentOf(live), contentOf(result)) &&
    jsonEqual(appliedFieldsOf(live, manager), appliedFieldsOf(result, manager))
  );
}
