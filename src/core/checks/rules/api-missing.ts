import { crdShape, resourcesServedBy } from "../../k8s/crd.js";
import { API_SERVICE, CRD, CSV, isBuiltIn, isKind } from "../../k8s/kinds.js";
import { isBefore } from "../../k8s/kube-version.js";
import { apiVersionOf, groupKindOf, type Ref, type TypeRef, versionOf } from "../../k8s/object.js";
import { listed } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import type { Facts } from "../../release/facts.js";
import type { BundleInfo, Release } from "../../release/release.js";
import { arrivalOf, removalOf, targetVersion, typeNameOf } from "../api-history.js";
import { type Found, placeOf, type Rule } from "../rule.js";

type Availability = "served" | "unknown" | { absent: string };

function servedOnlyAs(types: readonly TypeRef[]): string {
  return listed(types.map(({ apiVersion }) => versionOf(apiVersion))) || "no version";
}

/** Whether a type will be served once the release's own CRDs and APIServices are. */
function availabilityIn(release: Release, facts: Facts): (type: TypeRef) => Availability {
  const objects = release.manifests.map(({ object }) => object);
  const crds = objects.filter((object) => isKind(object, CRD)).map(crdShape);
  const own = new Map(crds.map((crd) => [`${crd.kind}.${crd.group}`, resourcesServedBy(crd)]));
  const aggregated = objects
    .filter((object) => isKind(object, API_SERVICE))
    .map(({ spec }) => apiVersionOf(stringAt(spec, "group") ?? "", stringAt(spec, "version") ?? ""));

  return (type) => {
    const served = own.get(groupKindOf(type));
    if (served?.some(({ apiVersion }) => apiVersion === type.apiVersion)) return "served";
    if (served) return { absent: `the release's own CRD serves the kind in ${servedOnlyAs(served)}` };
    if (aggregated.includes(type.apiVersion)) return "served";
    const removal = removalOf(type, facts);
    if (removal) return { absent: `it was removed in Kubernetes ${removal.since}` };
    const arrival = arrivalOf(type, facts);
    if (arrival) return { absent: `it came with Kubernetes ${arrival}, and the target is ${targetVersion(facts)}` };
    if (!facts.apis) return isBuiltIn(type) ? "served" : "unknown";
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
  *check({ release, facts }) {
    const availability = availabilityIn(release, facts);
    const unknown = new Set<string>();
    const absenceOf = (type: TypeRef): string | undefined => {
      const answer = availability(type);
      if (answer === "unknown") unknown.add(typeNameOf(type));
      return typeof answer === "object" ? answer.absent : undefined;
    };
    for (const manifest of release.manifests) {
      const why = removalOf(manifest.object, facts) ? undefined : absenceOf(manifest.object);
      if (!why) continue;
      yield {
        severity: "error",
        ...placeOf(manifest, ["apiVersion"]),
        message: `cannot be applied as ${typeNameOf(manifest.object)}: ${why}`,
        remedy: `${REMEDY}, or change or remove the object.`,
      };
    }
    const { bundle } = release;
    for (const api of bundle?.requiredApis ?? []) {
      const why = absenceOf(api);
      if (!why || !bundle) continue;
      const message = `requires ${typeNameOf(api)}, but ${why}`;
      yield { severity: "error", object: csvRef(bundle), origin: api.origin, message, remedy: `${REMEDY}.` };
    }
    yield* tooOld(bundle, facts);
    if (unknown.size > 0) {
      yield { what: `whether the cluster serves ${listed([...unknown], 6)}`, why: "there is no cluster to ask" };
    }
  },
};
