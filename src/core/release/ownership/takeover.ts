import { appliedFieldsOf } from "../../k8s/content.js";
import { withFields, withoutFields } from "../../k8s/field-set.js";
import { OLM_GROUP } from "../../k8s/kinds.js";
import { FIELD_MANAGER, groupOf, type KubeObject, type ManagedFieldsEntry } from "../../k8s/object.js";
import { withoutValueAt } from "../../primitives/index.js";
import { type JsonObject, objectAt } from "../../primitives/json.js";
import type { ReleaseId } from "../release.js";
import { isInstallerManager } from "./field-ownership.js";
import { releaseLabels } from "./labels.js";
import { withFieldsHeld } from "./managed-fields.js";

/** Not `kubectl-edit`, `kubectl-label` and the like: what a person added by hand is no part of the old version. */
const KUBECTL_INSTALLS = /^(kubectl(-client-side-apply|-last-applied|-create|-replace)?|before-first-apply)$/;
const OLM_KEY = /^(olm\.|operators\.coreos\.com\/|operatorframework\.io\/)/;
const OLM_GROUPS = new Set([OLM_GROUP, "olm.operatorframework.io"]);

function isInstalling({ manager = "", subresource }: ManagedFieldsEntry): boolean {
  return !subresource && (isInstallerManager(manager) || KUBECTL_INSTALLS.test(manager));
}

const TEMPLATE = ["f:spec", "f:template"];

/** What OLM adds to a pod template is left to nobody, since taking it away would restart the pods for nothing. */
function withoutOlmAdditions(fields: JsonObject): JsonObject {
  const annotations = [...TEMPLATE, "f:metadata", "f:annotations"];
  const containers = [...TEMPLATE, "f:spec", "f:containers"];
  const keysAt = (path: string[]): string[] => Object.keys(objectAt(fields, ...path) ?? {});
  const additions = [
    ...keysAt(annotations)
      .filter((key) => OLM_KEY.test(key.slice("f:".length)))
      .map((key) => [...annotations, key]),
    ...keysAt(containers).map((key) => [...containers, key, "f:env", 'k:{"name":"OPERATOR_CONDITION_NAME"}']),
  ];
  return additions.reduce(withoutValueAt, fields);
}

/** Whoever holds a map or list itself takes all of it away, with what others put in, once it sets nothing there. */
function leavesOf(fields: JsonObject): JsonObject {
  const entries = Object.entries(fields).flatMap(([key, inner]) => {
    const children = objectAt(inner) ?? {};
    if (Object.keys(children).length === 0) return [[key, inner]];
    const { ".": _, ...rest } = children;
    const leaves = leavesOf(key === "f:labels" || key === "f:annotations" || key === "f:env" ? rest : children);
    return Object.keys(leaves).length === 0 ? [] : [[key, leaves]];
  });
  return Object.fromEntries(entries) as JsonObject;
}

/** The object's field managers, once pawl holds all that its installer held. Its next apply removes what it does not set. */
export function managersAfterTakeover(live: KubeObject): ManagedFieldsEntry[] {
  const entries = live.metadata.managedFields ?? [];
  const held = entries.filter(isInstalling).map(({ fieldsV1 = {} }) => leavesOf(withoutOlmAdditions(fieldsV1)));
  return withFieldsHeld(
    entries.filter((entry) => !isInstalling(entry)),
    live.apiVersion,
    held,
  );
}

/**
 * What the first apply leaves of an object whose fields pawl has taken over, so that `managers` hold them, pawl first.
 * `applied` is a dry run's result, over the object or as a new one.
 */
export function afterTakeover(
  live: KubeObject,
  applied: KubeObject,
  managers: readonly ManagedFieldsEntry[],
): KubeObject {
  const shipped = objectAt(appliedFieldsOf(applied, FIELD_MANAGER)) ?? {};
  const [taken, ...others] = managers.map(({ fieldsV1 = {} }) => fieldsV1);
  // The object keeps its name even if the manifest has no label and no annotation.
  const identity = { "f:metadata": { "f:name": {} } };
  return withoutFields(withFields(live, applied, shipped), taken ?? {}, [shipped, identity, ...others]);
}

function removalsFrom(map: Record<string, string> = {}): Record<string, null> {
  return Object.fromEntries(
    Object.keys(map)
      .filter((key) => OLM_KEY.test(key))
      .map((key) => [key, null]),
  );
}

/** A merge patch that makes another installer's object the release's, and touches nothing but its metadata. */
export function takeoverPatch(live: KubeObject, id: ReleaseId): JsonObject {
  const { labels, annotations, ownerReferences } = live.metadata;
  return {
    metadata: {
      labels: { ...removalsFrom(labels), ...releaseLabels(id) },
      annotations: removalsFrom(annotations),
      // The garbage collector would delete the object with its ClusterServiceVersion.
      ownerReferences: ownerReferences?.filter(({ apiVersion }) => !OLM_GROUPS.has(groupOf(apiVersion))),
      managedFields: managersAfterTakeover(live),
    },
  };
}

/** A merge patch that ends the release's hold on an object. With `heir`, that manager gets the fields that pawl held. */
export function disowningPatch(live: KubeObject, id: ReleaseId, heir: string | undefined): JsonObject {
  const labels = Object.fromEntries(Object.keys(releaseLabels(id)).map((key) => [key, null]));
  if (heir === undefined) return { metadata: { labels } };
  const entries = live.metadata.managedFields ?? [];
  const passes = ({ manager, operation, subresource }: ManagedFieldsEntry): boolean =>
    !subresource && (manager === FIELD_MANAGER || (manager === heir && operation === "Apply"));
  const [own] = withFieldsHeld(
    entries,
    live.apiVersion,
    entries.filter(passes).map(({ fieldsV1 = {} }) => fieldsV1),
  );
  return {
    metadata: { labels, managedFields: [{ ...own, manager: heir }, ...entries.filter((entry) => !passes(entry))] },
  };
}
