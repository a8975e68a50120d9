import { crdShape } from "../../k8s/crd.js";
import { hookOf } from "../../k8s/hooks.js";
import { CRD, isBuiltIn, isKind } from "../../k8s/kinds.js";
import { fullNameOf, type KubeObject, keyOf, refOf } from "../../k8s/object.js";
import { accountOf, isWorkload } from "../../k8s/workload.js";
import { counted, listed } from "../../primitives/index.js";
import { stringsAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import { UnlistableError } from "../../release/existing-objects.js";
import { isOffline } from "../../release/facts.js";
import { releaseRef } from "../../release/release.js";
import { whyUnlisted } from "../existing/survey.js";
import { listKnown, lookUp } from "../neighbours.js";
import { Policy } from "../permissions/policy.js";
import { mayQuoteFrom, type Rule, type Upgrade } from "../rule.js";

function groupsReadBy(objects: readonly KubeObject[]): Set<string> {
  const policy = new Policy(objects);
  const accounts = objects.filter((object) => isWorkload(object) && !hookOf(object)).map(accountOf);
  const rules = accounts
    .flatMap((account) => policy.rolesGrantedTo(account))
    .flatMap((granted) => granted.rules ?? [{ apiGroups: ["*"] }]);
  return new Set(rules.flatMap((rule) => stringsAt(rule, "apiGroups")));
}

/** A CRD of another named installation is that one's to serve. */
function mayBeOwn(crd: KubeObject, { facts }: Upgrade): boolean {
  return facts.inventory.has(keyOf(crd)) || facts.installers.of(crd).name === undefined;
}

async function* objectsOf(crds: readonly KubeObject[], upgrade: Upgrade): AsyncIterable<KubeObject> {
  for (const crd of crds) {
    const whole = crd.spec ? crd : await lookUp(refOf(crd), upgrade);
    if (!whole || whole instanceof ReadError) continue;
    for await (const { object, standIn } of upgrade.facts.existing.of(crdShape(whole))) if (!standIn) yield object;
  }
}

const groupOfCrd = ({ metadata: { name } }: KubeObject): string => name.slice(name.indexOf(".") + 1);

export const apiGroupAbandoned: Rule = {
  name: "api-group-abandoned",
  summary: "Live objects of an API group that the new version neither ships nor may read",
  async *check(upgrade, earlier) {
    const { release, facts } = upgrade;
    const objects = [...release.manifests, ...facts.skippedCrds.map(({ manifest }) => manifest)].map(
      ({ object }) => object,
    );
    const served = new Set([
      ...groupsReadBy(objects),
      ...objects.filter((object) => isKind(object, CRD)).map(groupOfCrd),
    ]);
    const old = [...facts.live.values()].filter(
      (live) => !isWorkload(live) || !isOffline(facts) || facts.inventory.has(keyOf(live)),
    );
    const lost = [...groupsReadBy(old)].filter(
      (group) => !served.has(group) && group.includes(".") && !isBuiltIn({ apiVersion: `${group}/v1`, kind: "" }),
    );
    if (lost.length === 0 || served.has("*")) return;
    const known = await listKnown(CRD, upgrade, { metadataOnly: true });
    if (known instanceof ReadError) {
      yield { what: `whether objects of ${listed(lost)} exist`, why: known.why };
      return;
    }
    const reported = new Set(earlier.flatMap(({ rule, object }) => (rule === "crd-removed" ? object.name : [])));
    for (const group of lost) {
      const crds = known.filter(
        (crd) => groupOfCrd(crd) === group && mayBeOwn(crd, upgrade) && !reported.has(crd.metadata.name),
      );
      const names: string[] = [];
      try {
        for await (const object of objectsOf(crds, upgrade))
          if (!facts.inventory.has(keyOf(object)))
            names.push(mayQuoteFrom(object.metadata.namespace, upgrade) ? fullNameOf(object) : object.kind);
      } catch (error) {
        if (!(error instanceof UnlistableError)) throw error;
        yield { what: `whether objects of ${group} exist`, why: whyUnlisted(error, upgrade) };
      }
      if (names.length === 0) continue;
      yield {
        severity: "warning",
        object: releaseRef(facts.id),
        message: `the new version neither ships nor may read the API group ${group}, so it will ignore ${counted(names.length, "object")}: ${listed(names)}`,
        remedy: "Move them to the API that replaces it first. The release notes should name it.",
      };
    }
  },
};
