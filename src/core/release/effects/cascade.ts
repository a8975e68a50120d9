import { isBuiltIn, isKind, NAMESPACE, POD, PVC } from "../../k8s/kinds.js";
import { groupKindOf, type KubeObject, keyOf, type OwnerReference, type Ref, refOf } from "../../k8s/object.js";
import { groupBy } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import { holdsData } from "../retention.js";
import { areClaimsListed, type Changes, type EffectOf, type Related } from "./effect.js";
import { claimsOfTemplate, claimTemplatesOf, replicasOf } from "./volumes.js";

/** The PVC of a generic ephemeral volume is scratch space, which is meant to go with its pod. */
export function isScratchOf(owner: OwnerReference, object: KubeObject | Ref): boolean {
  const isNamedAfterIt = refOf(object).name.startsWith(`${owner.name}-`);
  return isKind(object, PVC) && isKind(owner, POD) && owner.controller === true && isNamedAfterIt;
}

export function lastingOwnersOf(object: KubeObject): OwnerReference[] {
  return (object.metadata.ownerReferences ?? []).filter((owner) => !isScratchOf(owner, object));
}

/** What the garbage collector would delete after a plan's deletions: each object whose owners would all be gone. */
export class Cascade {
  readonly #changes: Changes;
  readonly #dependents: Map<string, { dependent: KubeObject }[]>;
  /** The owners from which pawl detaches the objects of the release's CRDs. */
  readonly #sparing: Set<string | undefined>;
  readonly #gone: Set<string | undefined>;

  constructor(changes: Changes, related: Related) {
    const edges = related.objects
      .filter(({ metadata }) => !metadata.deletionTimestamp)
      .flatMap((dependent) => lastingOwnersOf(dependent).map(({ uid }) => ({ uid, dependent })));
    const wanted = new Set(changes.wanted.map(keyOf));
    const sparing = changes.deleted.filter((object) => isBuiltIn(object) && !wanted.has(keyOf(object)));
    this.#changes = changes;
    this.#sparing = new Set(sparing.map(({ metadata }) => metadata.uid));
    this.#dependents = groupBy(edges, ({ uid }) => uid);
    const going = new Map(changes.deleted.map((object) => [object.metadata.uid, object]));
    going.delete(undefined);
    const isGone = ({ uid }: OwnerReference): boolean => going.has(uid) || related.absentOwners.has(uid);
    for (const owner of going.values()) {
      for (const child of this.#childrenOf(owner))
        if (lastingOwnersOf(child).every(isGone)) going.set(child.metadata.uid, child);
    }
    this.#gone = new Set(going.keys());
  }

  /** Whether the object is deleted, by the plan or by the garbage collector. */
  takes({ metadata }: KubeObject): boolean {
    return this.#gone.has(metadata.uid);
  }

  /** What goes after `root`, nearest first. `passes` picks the objects through which the search goes on. */
  below(root: KubeObject, passes: (owner: KubeObject) => boolean = () => true): KubeObject[] {
    const family = new Map([[root.metadata.uid, root]]);
    for (const member of family.values()) {
      for (const child of passes(member) ? this.#childrenOf(member) : [])
        if (this.takes(child)) family.set(child.metadata.uid, child);
    }
    return [...family.values()].slice(1);
  }

  #childrenOf(owner: KubeObject): KubeObject[] {
    const children = (this.#dependents.get(owner.metadata.uid ?? "") ?? []).map(({ dependent }) => dependent);
    // A Namespace is deleted only when it is empty.
    if (isKind(owner, NAMESPACE)) return children.filter(({ metadata }) => metadata.namespace !== owner.metadata.name);
    if (!this.#sparing.has(owner.metadata.uid)) return children;
    return children.filter((child) => !this.#changes.ownKinds.has(groupKindOf(child)));
  }
}

/** Where no PVC can be seen, a StatefulSet's policy tells which it owns. */
function claimsByPolicy(set: KubeObject, related: Related): Ref[] {
  const policy = stringAt(set, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted");
  if (policy !== "Delete" || areClaimsListed(related, set.metadata.namespace)) return [];
  return claimTemplatesOf(set).flatMap((template) => claimsOfTemplate(set, template, replicasOf(set)));
}

/**
 * Pawl can take the owners off a PVC that only built-in objects own. That is of no use below a custom resource, whose
 * operator would own it again or delete it in a finalizer.
 */
export function* cascades(
  { deleted }: Changes,
  related: Related,
  cascade: Cascade,
): Iterable<EffectOf<"cascade" | "detached">> {
  for (const object of deleted) {
    const below = cascade.below(object);
    const operated = new Set(
      [object, ...below].filter((each) => !isBuiltIn(each)).flatMap((each) => cascade.below(each)),
    );
    const isDetachable = (each: KubeObject): boolean => isKind(each, PVC) && !operated.has(each);
    const lost = below.filter((each) => holdsData(each) && !isDetachable(each));
    const namespaces = new Set(lost.flatMap((each) => (isKind(each, NAMESPACE) ? each.metadata.name : [])));
    const inside = (namespaces.size > 0 ? related.objects : []).filter(
      (each) => isKind(each, PVC) && namespaces.has(each.metadata.namespace ?? ""),
    );
    if (lost.length > 0) yield { type: "cascade", object, data: [...new Set([...lost, ...inside])] };
    const claims = [...below.filter(isDetachable).map(refOf), ...claimsByPolicy(object, related)];
    if (claims.length > 0)
      yield { type: "detached", object, claims: [...new Map(claims.map((claim) => [keyOf(claim), claim])).values()] };
  }
}
