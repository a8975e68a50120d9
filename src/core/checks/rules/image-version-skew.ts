import { CRD, isKind } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { isBinding, isRole } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { jsonEqual } from "../../primitives/json.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { shipped } from "../neighbours.js";
import { grantsIn, Policy } from "../permissions/policy.js";
import { counterpartIn, otherVersionIn } from "../permissions/reference-requirements.js";
import { operatorsOf } from "../permissions/resources.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";
import {
  type Container,
  isContainedIn,
  mainContainersIn,
  predecessorOf,
  programOf,
  tagVersionOf,
} from "../workloads.js";

const SEVERAL = 3;

type Version = [major: number, minor: number];

/** The fewest minor versions that can lie between two: the step to the next major may be a single one. */
function distance(a: Version, b: Version): number {
  if (a[0] === b[0]) return Math.abs(a[1] - b[1]);
  const [older, newer] = a[0] < b[0] ? [a, b] : [b, a];
  return newer[0] - older[0] + newer[1];
}

function crdStandsStill(manifest: Manifest, { facts }: Upgrade): boolean {
  const [live, dryRun] = [facts.live.get(keyOf(manifest.object)), facts.dryRuns.get(manifest)];
  if (!live) return false;
  if (dryRun?.outcome === "accepted") return jsonEqual(dryRun.result.spec, live.spec);
  const hasDefaults = live.metadata.uid !== undefined;
  return (hasDefaults ? isContainedIn : jsonEqual)(manifest.object.spec, live.spec);
}

function allStandsStill(workload: KubeObject, old: KubeObject, upgrade: Upgrade): boolean {
  const { release, facts } = upgrade;
  const grantsOf = (policy: Policy, subject: KubeObject): string[] =>
    grantsIn(policy.rolesGrantedTo(accountOf(subject)))
      .map(({ permission, namespace }) => JSON.stringify([permission, namespace]))
      .sort();
  return (
    release.manifests.every((manifest) => !isKind(manifest.object, CRD) || crdStandsStill(manifest, upgrade)) &&
    jsonEqual(grantsOf(new Policy([...facts.live.values()]), old), grantsOf(Policy.of(release), workload))
  );
}

/** A bundle of the image's own version, or a reference with the same CRDs, shows that the author meant it. */
function isVouchedFor(workload: KubeObject, image: string, upgrade: Upgrade): boolean {
  const { release, evidence: { reference } = {} } = upgrade;
  const version = tagVersionOf(image);
  if (
    release.kind === "bundle" &&
    (!version || jsonEqual(version, tagVersionOf(`bundle:${release.version.split("+")[0]}`)))
  )
    return true;
  const counterpart = reference && counterpartIn(reference, workload);
  if (!counterpart || otherVersionIn(counterpart, workload)) return false;
  return reference.manifests.every(
    ({ object }) => !isKind(object, CRD) || jsonEqual(object.spec, shipped(object, upgrade)?.spec),
  );
}

function formerImageOf({ name, image }: Container, old: KubeObject): string | undefined {
  const alike = mainContainersIn(old).filter((each) => programOf(each.image) === programOf(image));
  return (
    alike.find((each) => each.name === name) ??
    alike[0] ??
    mainContainersIn(old).find((each) => each.name === name)
  )?.image;
}

/** Why it cannot be told whether the CRDs and roles stand still. */
function unreadIn({ release, facts }: Upgrade): string | undefined {
  return release.manifests
    .filter(({ object }) => isKind(object, CRD) || isRole(object) || isBinding(object))
    .flatMap(({ object }) => facts.unreadable.get(keyOf(object)) ?? [])[0];
}

function evaluate(manifest: Manifest, container: Container, upgrade: Upgrade): Found | NotChecked | undefined {
  const [workload, { image }] = [manifest.object, container];
  const old = predecessorOf(workload, upgrade);
  const former = old && formerImageOf(container, old);
  if (!old || !former || former === image) return undefined;
  const [from, to] = [tagVersionOf(former), tagVersionOf(image)];
  if ((from && to && distance(from, to) < SEVERAL) || isVouchedFor(workload, image, upgrade)) return undefined;
  const move = `from ${former} to ${image}`;
  const unread = unreadIn(upgrade);
  if (unread) return { what: `whether CRDs and permissions follow the image ${move}`, why: unread };
  if (!allStandsStill(workload, old, upgrade)) return undefined;
  if (!from || !to) {
    return {
      what: `how many versions the image of ${nameOf(workload)} moves`,
      why: `${to ? former : image} has no version in its tag`,
    };
  }
  return {
    severity: "warning",
    ...placeOf(manifest, [...container.path, "image"]),
    message: `the image goes ${move}, while no CRD and no permission changes. The tag may have been raised without the manifests`,
    remedy:
      "Take the manifests of the image's own version. To test these, pass that version as --reference, or pass --pull-images.",
  };
}

export const imageVersionSkew: Rule = {
  name: "image-version-skew",
  summary: "An operator's image that jumps several minor versions while its CRDs and permissions stand still",
  check: (upgrade) =>
    operatorsOf(upgrade.release).flatMap((manifest) =>
      mainContainersIn(manifest.object).flatMap((container) => evaluate(manifest, container, upgrade) ?? []),
    ),
};
