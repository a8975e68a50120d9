import { type CrdShape, crdShape } from "../../model/crd.js";
import { CRD, isKind, isKnownClusterScoped } from "../../model/kinds.js";
import { guessPlural } from "../../model/need.js";
import { groupOf, type TypeRef } from "../../model/object.js";
import type { Release } from "../../model/release.js";
import type { Upgrade } from "../rule.js";

export function crdsOf({ manifests }: Pick<Release, "manifests">): CrdShape[] {
  return manifests.flatMap(({ object }) => (isKind(object, CRD) ? [crdShape(object)] : []));
}

/** A kind as RBAC names it. */
export function resourceOf(
  type: TypeRef,
  { release, facts }: Upgrade,
): { group: string; plural: string; namespaced: boolean } {
  const group = groupOf(type.apiVersion);
  const known =
    facts.apis?.findAnyVersion(type) ?? crdsOf(release).find((crd) => crd.group === group && crd.kind === type.kind);
  return {
    group,
    plural: known?.plural ?? guessPlural(type.kind),
    namespaced: known?.namespaced ?? !isKnownClusterScoped(type),
  };
}
