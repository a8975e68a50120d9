import { type KubeObject, type OwnerReference, withMetadata } from "../../core/k8s/object.js";

export function controllerOf(object: KubeObject): OwnerReference | undefined {
  return object.metadata.ownerReferences?.find(({ controller }) => controller);
}

/** The object as `owner`'s: it goes with its owner, and lies in the owner's namespace if that has one. */
export function ownedBy(owner: KubeObject, object: KubeObject): KubeObject {
  const { apiVersion, kind } = owner;
  const { name, uid, namespace = object.metadata.namespace } = owner.metadata;
  if (uid === undefined) throw new TypeError(`${kind} ${name} has no uid: an owner must come from the cluster`);
  const others = (object.metadata.ownerReferences ?? []).filter(({ controller }) => !controller);
  const ownerReferences = [...others, { apiVersion, kind, name, uid, controller: true }];
  return withMetadata(object, { namespace, ownerReferences });
}
