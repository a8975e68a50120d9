import { storageVersionOf } from "../../k8s/crd.js";
import { keyOf } from "../../k8s/object.js";
import { listed } from "../../primitives/index.js";
import { removalOf, typeNameOf } from "../api-history.js";
import { crdChanges, serves, versionNamed } from "../crd-changes.js";
import { surveysOf } from "../existing/survey.js";
import { frozenChanges } from "../immutable/frozen-changes.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";

function* movedStorage(upgrade: Upgrade): Iterable<Found> {
  for (const { manifest, before, after } of crdChanges(upgrade)) {
    const [was, will] = [storageVersionOf(before), storageVersionOf(after)];
    if (will === "" || versionNamed(before, will)) continue;
    yield {
      severity: "warning",
      ...placeOf(manifest, ["spec", "versions"]),
      message: `will store objects as ${will}, which the old CRD lacks, so the server will not take the old CRD back`,
      remedy: serves(after, was)
        ? `To go back, keep the new CRD, which still serves ${was}. Save the objects first.`
        : `Save the objects first: the old operator needs ${was}, which the new CRD does not serve.`,
    };
  }
}

const MOST_APART = 2;

/** An operator that moves to a new API version moves all its CRDs, and one decision covers them. */
function asOne(findings: readonly Found[]): readonly Found[] {
  const [first, ...others] = findings;
  if (!first || findings.length <= MOST_APART) return findings;
  const names = listed(
    others.map(({ object }) => object.name),
    10,
  );
  return [{ ...first, message: `${first.message}. The storage version also moves in ${names}` }];
}

/** Changes that the server takes in one direction only. The others are `immutable-field`'s. */
function* oneWayChanges({ release, facts }: Upgrade): Iterable<Found> {
  for (const manifest of release.manifests) {
    const key = keyOf(manifest.object);
    const live = facts.live.get(key);
    if (!live || facts.upToDate.has(key) || frozenChanges(live, manifest.object).length > 0) continue;
    for (const { path, message, oneWay } of frozenChanges(manifest.object, live)) {
      if (!oneWay) continue;
      const remedy = "To go back, keep this object as the new version has it.";
      yield { severity: "warning", ...placeOf(manifest, path), message: `in a rollback it ${message}`, remedy };
    }
  }
}

function* removedApis({ release, facts }: Upgrade): Iterable<Found> {
  const reported = new Set(release.manifests.map(({ object }) => typeNameOf(object)));
  for (const manifest of facts.previous?.manifests ?? []) {
    const removal = removalOf(manifest.object, facts);
    const type = typeNameOf(manifest.object);
    if (!removal || reported.has(type)) continue;
    reported.add(type);
    yield {
      severity: "warning",
      ...placeOf(manifest, ["apiVersion"]),
      message: `the old version uses ${type}, which was removed in Kubernetes ${removal.since}, so it cannot be applied again`,
      remedy: "To keep a way back, rewrite the old version's objects of this kind in a served API.",
    };
  }
}

export const rollbackImpossible: Rule = {
  name: "rollback-impossible",
  summary: "What would stop the way back to the version that runs now",
  async *check(upgrade) {
    yield* asOne([...movedStorage(upgrade)]);
    yield* oneWayChanges(upgrade);
    yield* removedApis(upgrade);
    for (const { change, onReturn } of await surveysOf(upgrade)) {
      yield* onReturn.findings(change.manifest, {
        are: "would fail the old schema after the upgrade",
        remedy: "Keep a copy of the objects, to restore after a rollback.",
      });
    }
  },
};
