import { crdShape } from "../k8s/crd.js";
import { type HookPhase, hookPhasesOf } from "../k8s/hooks.js";
import { CRD, isKind } from "../k8s/kinds.js";
import {
  groupKindOf,
  groupOf,
  type KubeObject,
  keyOf,
  type ObjectKey,
  type TypeRef,
  versionOf,
} from "../k8s/object.js";
import { accountOf, isWorkload } from "../k8s/workload.js";
import { formatPath, listed } from "../primitives/index.js";
import { type FieldPath, valueAt } from "../primitives/json.js";
import { Commands } from "../release/commands.js";
import type { Facts } from "../release/facts.js";
import type { Manifest, Release } from "../release/release.js";
import type { SkippedCrd, UpgradeMethod } from "../release/upgrade-method.js";
import { schemaOf } from "../schema/custom-resource-schema.js";
import { allowsForSomeName, CLUSTER_WIDE, Policy } from "./permissions/policy.js";
import { type Found, placeOf, type Upgrade } from "./rule.js";

const WRITES_CRDS = ["patch", "update"].map((verb) => ({
  verb,
  group: groupOf(CRD.apiVersion),
  resource: "customresourcedefinitions",
}));

/** Some charts bring a Job that applies `crds/`, since Helm does not. */
export function hookApplyingCrds(release: Release, phase: HookPhase): KubeObject | undefined {
  const policy = Policy.of(release);
  return release.manifests
    .map(({ object }) => object)
    .filter((object) => isWorkload(object) && hookPhasesOf(object, "upgrade").includes(phase))
    .find((job) =>
      WRITES_CRDS.some((each) => allowsForSomeName(policy.rolesGrantedTo(accountOf(job)), each, CLUSTER_WIDE)),
    );
}

/** The manifests of a chart's `crds/` that this installer may leave out. */
export function skippableCrds(release: Release, method: UpgradeMethod | undefined): Manifest[] {
  if (!method || method.crds === "apply" || hookApplyingCrds(release, "before")) return [];
  return release.manifests.filter(({ beforeHooks }) => beforeHooks);
}

/** The release as its installer would apply it. `standIns` take the place of what it leaves out. */
export function withoutSkippedCrds(
  release: Release,
  method: UpgradeMethod | undefined,
  liveOf: (key: ObjectKey) => KubeObject | undefined,
  standIns: readonly Manifest[] = [],
): { release: Release; skippedCrds: SkippedCrd[] } {
  const skippedCrds = skippableCrds(release, method)
    .map((manifest) => ({ manifest, live: liveOf(keyOf(manifest.object)) }))
    .filter(({ live }) => live || method?.crds === "skip");
  const keys = new Set(skippedCrds.map(({ manifest }) => keyOf(manifest.object)));
  const manifests = [
    ...standIns.filter(({ object, beforeHooks }) => beforeHooks && keys.has(keyOf(object))),
    ...release.manifests.filter(({ object, beforeHooks }) => !beforeHooks || !keys.has(keyOf(object))),
  ];
  return { release: { ...release, manifests }, skippedCrds };
}

/** The CRD in `crds/` that defines this kind, if the upgrade leaves it out. */
export function skippedCrdOf(type: TypeRef, { skippedCrds }: Facts): SkippedCrd | undefined {
  return skippedCrds.find(({ manifest: { object } }) => {
    const { kind, group } = crdShape(object);
    return isKind(object, CRD) && `${kind}.${group}` === groupKindOf(type);
  });
}

export function skippedCrdsRemedy({ release, facts: { method, cluster } }: Upgrade): string {
  const flags = new Commands(cluster?.access).kubectl(undefined).command.slice("kubectl".length);
  const lead = method?.crdsAdvice ? `${method.crdsAdvice} Or apply` : "Apply";
  return `${lead} the chart's CRDs first ("pawl check --installer pawl" tells what that would break):\n${release.crdsCommand}${flags}`;
}

/** Whether the CRD in `crds/` has a field that the cluster's lacks. */
export function isInSkippedCrd(object: KubeObject, path: FieldPath, facts: Facts): boolean {
  const crd = skippedCrdOf(object, facts)?.manifest.object;
  const schema = crd && schemaOf(crdShape(crd), versionOf(object.apiVersion));
  return schema !== undefined && valueAt(schema.prune(object).object, ...path) !== undefined;
}

/** One finding for all the fields of a resource that only the CRD in `crds/` has. */
export function awaitingCrd(manifest: Manifest, paths: readonly FieldPath[], upgrade: Upgrade): Found {
  const isLenient = upgrade.facts.method?.isLenient;
  const outcome = `so the server ${isLenient ? "silently drops what the chart sets there" : "refuses the object"}`;
  return {
    severity: isLenient ? "warning" : "error",
    ...placeOf(manifest, paths[0]),
    message: `the cluster's CRD has no ${listed(paths.map(formatPath))}, and the upgrade leaves out the newer one in crds/, ${outcome}`,
    remedy: skippedCrdsRemedy(upgrade),
  };
}
