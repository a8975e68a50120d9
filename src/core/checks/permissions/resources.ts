import { type CrdShape, crdShape } from "../../k8s/crd.js";
import { CRD, guessPlural, isBuiltIn, isKind, isKnownClusterScoped } from "../../k8s/kinds.js";
import { apiVersionOf, groupOf, type TypeRef } from "../../k8s/object.js";
import { writersOf } from "../../k8s/operators.js";
import type { Manifest, Release } from "../../release/release.js";
import type { Upgrade } from "../rule.js";
import { serversOf } from "../workloads.js";

/** They are asked for once for every object. */
const shapesIn = new WeakMap<readonly Manifest[], readonly CrdShape[]>();

export function crdsOf({ manifests }: Pick<Release, "manifests">): readonly CrdShape[] {
  const shapes =
    shapesIn.get(manifests) ?? manifests.flatMap(({ object }) => (isKind(object, CRD) ? [crdShape(object)] : []));
  shapesIn.set(manifests, shapes);
  return shapes;
}

/** The workloads that manage the release's CRDs. */
export function operatorsOf(release: Release): Manifest[] {
  const [crds, objects] = [crdsOf(release), release.manifests.map(({ object }) => object)];
  const writers = new Set(crds.length > 0 ? writersOf(crds, objects) : []);
  return serversOf(release).filter(({ object }) => writers.has(object));
}

/** Whether an API group will be there: it is built in, the release defines it, or the cluster is known to serve it. */
export function isExpectedGroup(group: string, release: Release, { facts }: Upgrade): boolean {
  return (
    isBuiltIn({ apiVersion: apiVersionOf(group, "v1"), kind: "" }) ||
    crdsOf(release).some((crd) => crd.group === group) ||
    (facts.apis?.resources.some(({ apiVersion }) => groupOf(apiVersion) === group) ?? false)
  );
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
