import { hookOf } from "../../k8s/hooks.js";
import { isKind, LEASE, NAMESPACE, SECRET } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type Ref, refOf } from "../../k8s/object.js";
import type { Grant } from "../../k8s/rbac.js";
import type { Manifest } from "../../release/release.js";
import { isRecreatedHook } from "../../release/retention.js";
import { isNamespaceAbsent, shipped } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { isWritten, prunedBy } from "../workloads.js";
import { resourceOf } from "./resources.js";

/** What the installer does with one object. */
export interface Act {
  object: Ref;
  manifest?: Manifest;
  /** Completes "in order to". */
  purpose: string;
  grants: Grant[];
  /** It writes what the old version had, which RBAC's escalation check meets too. `role` is a binding's, as it is now. */
  old?: { object: KubeObject; role?: KubeObject };
}

export const WRITE_VERBS = ["create", "update", "patch", "delete"];

export function grantsOn(
  object: Ref,
  verbs: readonly string[],
  upgrade: Upgrade,
  { named = true, subresource = "" } = {},
): Grant[] {
  const { group, plural } = resourceOf(object, upgrade);
  // A request for a Namespace is authorized within that Namespace.
  const namespace = isKind(object, NAMESPACE) && named ? object.name : object.namespace;
  return verbs.map((verb) => ({
    permission: {
      verb,
      group,
      resource: subresource ? `${plural}/${subresource}` : plural,
      ...(named ? { name: object.name } : {}),
    },
    namespace,
  }));
}

function writeOf(manifest: Manifest, upgrade: Upgrade): Act {
  const { facts } = upgrade;
  const [object, key] = [refOf(manifest.object), keyOf(manifest.object)];
  const isRecreated = isRecreatedHook(manifest.object) && facts.live.has(key);
  const isNew = !facts.live.has(key) && !facts.unreadable.has(key);
  // A server-side apply is a patch, and a create too if the object is new.
  const writes =
    facts.dryRuns.get(manifest)?.outcome === "accepted" ? [] : [...(isNew || isRecreated ? ["create"] : []), "patch"];
  const deletes = isRecreated || hookOf(manifest.object)?.deleteOnSuccess ? ["delete"] : [];
  return { object, manifest, purpose: "apply it", grants: grantsOn(object, ["get", ...writes, ...deletes], upgrade) };
}

/** The writes and deletions of the release's own objects. */
export function actsOf(upgrade: Upgrade): Act[] {
  const writes = upgrade.release.manifests.filter((manifest) => isWritten(manifest, upgrade));
  return [
    ...writes.map((manifest) => writeOf(manifest, upgrade)),
    ...prunedBy(upgrade)
      .map(refOf)
      .map((object) => ({
        object,
        purpose: "remove it, since it left the release",
        grants: grantsOn(object, ["delete"], upgrade),
      })),
  ];
}

/** What pawl itself keeps in the release's namespace while it works. */
export function bookkeepingOf(upgrade: Upgrade): Act[] {
  const { name, namespace } = upgrade.facts.id;
  const act = (object: Ref, purpose: string, verbs: string[]): Act => ({
    object,
    purpose,
    grants: grantsOn(object, verbs, upgrade, { named: false }),
  });
  const releaseNamespace = { ...NAMESPACE, name: namespace };
  const makesNamespace = isNamespaceAbsent(namespace, upgrade) && !shipped(releaseNamespace, upgrade);
  return [
    ...(makesNamespace ? [act(releaseNamespace, "make the release's namespace", ["create"])] : []),
    act({ ...SECRET, namespace, name: `pawl.${name}` }, "keep the release's ledger", [
      "get",
      "list",
      "create",
      "update",
      "delete",
    ]),
    act({ ...LEASE, namespace, name: `pawl.${name}` }, "lock the release", ["get", "create", "update"]),
  ];
}
