import { CONFIG_MAP, isBuiltIn, isKind, SECRET } from "../../k8s/kinds.js";
import { isPawlsManager, type KubeObject, type ManagedFieldsEntry } from "../../k8s/object.js";
import { objectAt } from "../../primitives/json.js";
import { isPersonsEdit } from "./field-ownership.js";

const KUBERNETES = /^(kube-|k3s$|openshift-controller-manager$)/;
/** Fields that programs set in passing, and would set again. */
const BOOKKEEPING = new Set([".", "f:status", "f:finalizers", "f:ownerReferences", "f:replicas"]);

function holdsAny(fields: unknown): boolean {
  const members = Object.entries(objectAt(fields) ?? {});
  return members.length === 0 || members.some(([key, inner]) => !BOOKKEEPING.has(key) && holdsAny(inner));
}

function addsContent(live: KubeObject, entry: ManagedFieldsEntry): boolean {
  const { manager = "", subresource, fieldsV1 = {} } = entry;
  if (subresource || isPawlsManager(manager) || KUBERNETES.test(manager)) return false;
  const { "f:metadata": metadata, "f:type": _, ...content } = fieldsV1;
  const isEdit = isPersonsEdit(manager);
  const holdsData = isKind(live, SECRET, CONFIG_MAP) || !isBuiltIn(live);
  const held = { ...((holdsData || isEdit) && content), ...(isEdit && metadata !== undefined && { metadata }) };
  return Object.keys(held).length > 0 && holdsAny(held);
}

/**
 * Whether an object holds what its source cannot make again: data that others put in a Secret, a ConfigMap or a custom
 * resource, or any field that a person added. Its metadata is enough to tell.
 */
export function isIrreplaceable(live: KubeObject): boolean {
  return live.metadata.managedFields?.some((entry) => addsContent(live, entry)) ?? false;
}
