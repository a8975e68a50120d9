import { crdShape } from "../../k8s/crd.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { fullNameOf, groupOf, type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { replicasBeforeStop } from "../../k8s/operators.js";
import { ruleAllows } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { ADOPT, type Advice, advice, listed } from "../../primitives/index.js";
import { jsonEqual, stringsAt } from "../../primitives/json.js";
import { type ClusterReader, ReadError } from "../../release/cluster-reader.js";
import { type NotChecked, remedyOf } from "../../release/finding.js";
import { releaseOf, sharersOf } from "../../release/ownership/labels.js";
import type { Manifest } from "../../release/release.js";
import { findCopies, isCopy, isRunning, readPolicyOf } from "../duplicates/copies.js";
import {
  type CustomResource,
  commonNamespaces,
  configuredNamespaces,
  divideObjects,
  isNone,
  type Namespaces,
  permittedNamespaces,
} from "../duplicates/scope.js";
import { Policy } from "../permissions/policy.js";
import { type Found, mayQuoteFrom, oncePerUpgrade, placeOf, type Rule, type Upgrade } from "../rule.js";
import { predecessorOf, serversOf } from "../workloads.js";

const policyOf = oncePerUpgrade(({ release }) => Policy.of(release));

const liveCrds = oncePerUpgrade(({ release, facts }) =>
  release.manifests.flatMap(({ object }) => (isKind(object, CRD) && facts.live.has(keyOf(object)) ? [object] : [])),
);

/** Nothing of another installer's is taken, but for what releases can share. */
function adoptsNothing({ release, facts }: Upgrade): boolean {
  return release.manifests.every(({ object }) => !facts.live.has(keyOf(object)) || facts.shared.has(keyOf(object)));
}

/** The custom resources, served already, that it would work on. A second copy often leaves the CRDs out. */
function resourcesOf(workload: KubeObject, upgrade: Upgrade): CustomResource[] {
  if (upgrade.release.manifests.some(({ object }) => isKind(object, CRD))) return liveCrds(upgrade).map(crdShape);
  const rules = policyOf(upgrade)
    .rolesGrantedTo(accountOf(workload))
    .flatMap((holding) => holding.rules ?? []);
  const groups = new Set(
    rules
      .flatMap((rule) => stringsAt(rule, "apiGroups"))
      .filter((group) => group.includes(".") && !group.endsWith(".k8s.io")),
  );
  const served = groups.size > 0 ? (upgrade.facts.apis?.resources ?? []) : [];
  return served
    .map(({ apiVersion, plural, namespaced }) => ({ group: groupOf(apiVersion), plural, namespaced }))
    .filter(({ group, plural }) => {
      const may = (verb: string, resource: string): boolean =>
        rules.some((rule) => ruleAllows(rule, { verb, group, resource }));
      const writes = ["update", "patch"].some((verb) => may(verb, plural) || may(verb, `${plural}/status`));
      return groups.has(group) && may("watch", plural) && writes;
    });
}

/** Where the release runs this program already, so that an overlap there is not this upgrade's doing. */
function formerNamespaces(workload: KubeObject, upgrade: Upgrade): Namespaces | undefined {
  const siblings = serversOf(upgrade.release).flatMap(({ object }) => upgrade.facts.live.get(keyOf(object)) ?? []);
  const former = predecessorOf(workload, upgrade) ?? siblings.find((live) => isCopy(live, workload, upgrade));
  // A repair stops or deletes the operator for a while, and its rollout may be resumed in that state.
  if (!former) return upgrade.facts.inventory.has(keyOf(workload)) ? configuredNamespaces(workload) : undefined;
  return isRunning(former) || replicasBeforeStop(former) ? configuredNamespaces(former) : undefined;
}

function describeCopy(copy: KubeObject, { facts: { installers } }: Upgrade): string {
  const installer = installers.of(copy);
  return `${fullNameOf(copy)}${installer.tool === "unknown" ? "" : `, installed by ${installers.describe(installer)}`}`;
}

function howToReplace(copy: KubeObject, { facts: { installers } }: Upgrade): Advice {
  const installer = installers.of(copy);
  const adopt = installer.tool === "pawl" ? "" : advice` with ${ADOPT}`;
  return installers.traits(installer).hasReleases && installer.name && installer.namespace
    ? advice`To upgrade that one, name the release ${installer.name} and pass -n ${installer.namespace}${adopt}.`
    : advice`To upgrade that one, give the workload its name and pass -n ${copy.metadata.namespace ?? ""}${adopt}, or remove it first.`;
}

function mayOverlap(a: KubeObject, b: KubeObject): boolean {
  return !divideObjects(a, b) && !isNone(commonNamespaces(configuredNamespaces(a), configuredNamespaces(b)));
}

/** Whether `--adopt` was evidently given for this copy. */
function wasMeantForAdoption(copy: KubeObject, workload: KubeObject, upgrade: Upgrade): boolean {
  const isBeside = copy.metadata.namespace === workload.metadata.namespace;
  if (releaseOf(copy) || !(isBeside || mayOverlap(copy, workload))) return false;
  return (
    [isBeside, upgrade.facts.installers.areNamesakes(copy, workload), adoptsNothing(upgrade)].filter(Boolean).length >=
    2
  );
}

function missedAdoption(manifest: Manifest, copy: KubeObject, upgrade: Upgrade): Found {
  return {
    severity: "error",
    ...placeOf(manifest),
    message: `would be a second copy of ${describeCopy(copy, upgrade)}, which an adoption does not take, since its name or namespace differs`,
    ...remedyOf(advice`${howToReplace(copy, upgrade)} If a second copy is meant, leave ${ADOPT} out.`),
  };
}

function scopeText(both: Namespaces, copy: KubeObject, upgrade: Upgrade): string {
  if (!mayQuoteFrom(copy.metadata.namespace, upgrade)) return "the same namespaces";
  return both === "all" ? "every namespace" : listed(both);
}

function overlap(
  manifest: Manifest,
  copy: KubeObject,
  resources: readonly CustomResource[],
  upgrade: Upgrade,
  where: string,
): Found {
  const names = listed([...new Set(resources.map(({ plural, group }) => `${plural}.${group}`))]);
  return {
    severity: "error",
    ...placeOf(manifest),
    message: `would be a second copy of ${describeCopy(copy, upgrade)}, and both would act on ${names} in ${where}`,
    ...remedyOf(advice`${howToReplace(copy, upgrade)} To run both, have each watch namespaces of its own.`),
  };
}

/** Whether a copy whose permissions say nothing was installed for one of the release's CRDs. */
function cameWithCrd(copy: KubeObject, workload: KubeObject, upgrade: Upgrade): boolean {
  const [installer, owner] = [upgrade.facts.installers.of(copy), releaseOf(copy)];
  return liveCrds(upgrade).some((crd) => {
    const live = upgrade.facts.live.get(keyOf(crd)) ?? crd;
    const maker = upgrade.facts.installers.of(live);
    if (jsonEqual(maker, installer)) return true;
    if (owner) return sharersOf(live).some((sharer) => jsonEqual(sharer, owner));
    // Neither kubectl nor a chart's `crds/` records for whom a CRD was made.
    const isBySameTool = [installer.tool, "unknown"].includes(maker.tool);
    return !("name" in maker) && isBySameTool && upgrade.facts.installers.areNamesakes(copy, workload);
  });
}

async function evaluate(manifest: Manifest, cluster: ClusterReader, upgrade: Upgrade): Promise<(Found | NotChecked)[]> {
  const workload = manifest.object;
  const [configured, former] = [configuredNamespaces(workload), formerNamespaces(workload, upgrade)];
  if (former && jsonEqual(commonNamespaces(configured, former), configured)) return [];
  const resources = resourcesOf(workload, upgrade);
  const permitted = resources.length > 0 ? (permittedNamespaces(workload, resources, policyOf(upgrade)) ?? "all") : [];
  const ours = commonNamespaces(configured, permitted);
  const adopts = upgrade.options.adopt && !former;
  if (isNone(ours) && !adopts) return [];

  const { copies, unread } = await findCopies(workload, cluster, upgrade);
  const missed = copies.find((copy) => adopts && wasMeantForAdoption(copy, workload, upgrade));
  if (missed) return [missedAdoption(manifest, missed, upgrade)];
  let why = unread;
  for (const copy of copies.filter((each) => !isNone(ours) && mayOverlap(each, workload))) {
    const policy = await readPolicyOf(copy, cluster);
    if (policy instanceof ReadError) {
      why ??= `${fullNameOf(copy)} runs the same image, and its permissions could not be read: ${policy.why}`;
      continue;
    }
    const allowed = permittedNamespaces(copy, resources, policy) ?? (cameWithCrd(copy, workload, upgrade) ? "all" : []);
    const both = commonNamespaces(ours, commonNamespaces(configuredNamespaces(copy), allowed));
    if (isNone(both) || !isNone(commonNamespaces(both, former ?? []))) continue;
    return [overlap(manifest, copy, resources, upgrade, scopeText(both, copy, upgrade))];
  }
  return why ? [{ what: `whether ${nameOf(workload)} already runs under another name or namespace`, why }] : [];
}

export const operatorDuplicated: Rule = {
  name: "operator-duplicated",
  summary: "An operator that already runs under another name or in another namespace",
  async *check(upgrade) {
    const { release, facts } = upgrade;
    if (!facts.cluster) return;
    for (const manifest of serversOf(release)) {
      const key = keyOf(manifest.object);
      if (!isRunning(manifest.object) || facts.upToDate.has(key) || facts.unreadable.has(key)) continue;
      yield* await evaluate(manifest, facts.cluster, upgrade);
    }
  },
};
