import { crdShape, resourcesServedBy } from "../../k8s/crd.js";
import { hookOf } from "../../k8s/hooks.js";
import { API_SERVICE, CRD, CSV, isBuiltIn, isKind } from "../../k8s/kinds.js";
import { isBefore } from "../../k8s/kube-version.js";
import { apiVersionOf, groupKindOf, type KubeObject, type Ref, type TypeRef, versionOf } from "../../k8s/object.js";
import { listed } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import type { Facts } from "../../release/facts.js";
import type { BundleInfo, Manifest } from "../../release/release.js";
import { arrivalOf, misspellingOf, removalOf, targetVersion, typeNameOf } from "../api-history.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";
import { skippedCrdOf, skippedCrdsRemedy } from "../skipped-crds.js";
import { isWritten } from "../workloads.js";

type Absence = { absent: string; remedy?: string };
type Availability = "served" | "unknown" | Absence;

function servedOnlyAs(types: readonly TypeRef[]): string {
  return listed(types.map(({ apiVersion }) => versionOf(apiVersion))) || "no version";
}

function defines(crd: KubeObject, type: TypeRef): boolean {
  return (
    isKind(crd, CRD) &&
    resourcesServedBy(crdShape(crd)).some(
      ({ apiVersion, kind }) => apiVersion === type.apiVersion && kind === type.kind,
    )
  );
}

function isServedNow(type: TypeRef, { apis, live }: Facts): boolean {
  return apis ? apis.find(type) !== undefined : [...live.values()].some((object) => defines(object, type));
}

/** An object whose CRD comes with the same upgrade, under an installer that resolves every kind first. */
function tooEarly({ object }: Manifest, { release, facts }: Upgrade): Absence | undefined {
  const { method } = facts;
  if (!method?.needsKindsFirst || isBuiltIn(object) || hookOf(object) || isServedNow(object, facts)) return undefined;
  const crd = release.manifests.find((each) => defines(each.object, object));
  if (!crd || (crd.beforeHooks && method.crds !== "skip")) return undefined;
  return {
    absent: `its CRD comes with the same upgrade, and ${method.title} needs every kind served before its first write`,
    remedy: "Upgrade twice: first with this object turned off in the values, and then with it on.",
  };
}

function availabilityOffline(type: TypeRef): Availability {
  const misspelling = misspellingOf(type);
  if (!misspelling) return isBuiltIn(type) ? "served" : "unknown";
  const { meant } = misspelling;
  return {
    absent: "Kubernetes has no such kind in that API",
    remedy: meant
      ? `Write apiVersion: ${meant.apiVersion} and kind: ${meant.kind}.`
      : "Correct its kind or its apiVersion.",
  };
}

/** Whether a type will be served once the release's own CRDs and APIServices are. */
function availabilityIn(upgrade: Upgrade): (type: TypeRef) => Availability {
  const { release, facts } = upgrade;
  const objects = release.manifests.map(({ object }) => object);
  const crds = objects.filter((object) => isKind(object, CRD)).map(crdShape);
  const own = new Map(crds.map((crd) => [`${crd.kind}.${crd.group}`, resourcesServedBy(crd)]));
  const aggregated = objects
    .filter((object) => isKind(object, API_SERVICE))
    .map(({ spec }) => apiVersionOf(stringAt(spec, "group") ?? "", stringAt(spec, "version") ?? ""));

  return (type) => {
    const skipped = skippedCrdOf(type, facts);
    if (skipped && defines(skipped.manifest.object, type) && !isServedNow(type, facts))
      return {
        absent: `only the CRD in crds/ serves it, and the upgrade leaves that out`,
        remedy: skippedCrdsRemedy(upgrade),
      };
    const served = own.get(groupKindOf(type));
    if (served?.some(({ apiVersion }) => apiVersion === type.apiVersion)) return "served";
    if (served) return { absent: `the release's own CRD serves the kind in ${servedOnlyAs(served)}` };
    if (aggregated.includes(type.apiVersion)) return "served";
    const removal = removalOf(type, facts);
    if (removal) return { absent: `it was removed in Kubernetes ${removal.since}` };
    const arrival = arrivalOf(type, facts);
    if (arrival) return { absent: `it came with Kubernetes ${arrival}, and the target is ${targetVersion(facts)}` };
    if (!facts.apis) return availabilityOffline(type);
    if (facts.apis.find(type)) return "served";
    if (facts.apis.unavailable.includes(type.apiVersion)) return { absent: "its APIService does not answer" };
    const others = facts.apis.versionsOf(type);
    return {
      absent:
        others.length > 0 ? `the cluster serves the kind in ${servedOnlyAs(others)}` : "the cluster does not serve it",
    };
  };
}

function csvRef({ csvName }: BundleInfo): Ref {
  return { ...CSV, name: csvName };
}

function* tooOld(bundle: BundleInfo | undefined, facts: Facts): Iterable<Found> {
  if (!bundle?.minKubeVersion || !facts.kubeVersion || !isBefore(facts.kubeVersion, bundle.minKubeVersion)) return;
  yield {
    severity: "error",
    object: csvRef(bundle),
    path: "spec.minKubeVersion",
    origin: bundle.origin,
    message: `needs Kubernetes ${bundle.minKubeVersion} or later, and the target is ${facts.kubeVersion}`,
    remedy: "Upgrade the cluster first, or choose an older version of the operator.",
  };
}

const REMEDY = "Install or upgrade what provides this API first";

export const apiMissing: Rule = {
  name: "api-missing",
  summary: "An API that the release uses or declares that it needs, and that will not be served",
  *check(upgrade) {
    const { release, facts } = upgrade;
    const availability = availabilityIn(upgrade);
    const unknown = new Set<string>();
    const absenceOf = (type: TypeRef): Absence | undefined => {
      const answer = availability(type);
      if (answer === "unknown") unknown.add(typeNameOf(type));
      return typeof answer === "object" ? answer : undefined;
    };
    for (const manifest of release.manifests) {
      const why = removalOf(manifest.object, facts)
        ? undefined
        : (absenceOf(manifest.object) ?? tooEarly(manifest, upgrade));
      if (!why || (facts.method && !isWritten(manifest, upgrade) && hookOf(manifest.object))) continue;
      yield {
        severity: "error",
        ...placeOf(manifest, ["apiVersion"]),
        message: `cannot be applied as ${typeNameOf(manifest.object)}: ${why.absent}`,
        remedy: why.remedy ?? `${REMEDY}, or change or remove the object.`,
      };
    }
    const { bundle } = release;
    for (const api of bundle?.requiredApis ?? []) {
      const why = absenceOf(api);
      if (!why || !bundle) continue;
      const message = `requires ${typeNameOf(api)}, but ${why.absent}`;
      yield { severity: "error", object: csvRef(bundle), origin: api.origin, message, remedy: `${REMEDY}.` };
    }
    yield* tooOld(bundle, facts);
    if (unknown.size > 0) {
      yield { what: `whether the cluster serves ${listed([...unknown], 6)}`, why: "there is no cluster to ask" };
    }
  },
};
