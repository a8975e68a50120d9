import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { groupBy } from "../../primitives/group-by.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { NO_CLUSTER } from "../neighbours.js";
import { type Demand, isMet } from "../permissions/demand.js";
import { findingsOn, gapsOn } from "../permissions/demand-findings.js";
import { imageDemands, NOTHING_READ } from "../permissions/image-demands.js";
import { type InForce, permissionsInForce, touchesPermissions } from "../permissions/in-force.js";
import { crdDemands, electionDemands } from "../permissions/manifest-demands.js";
import { ANYWHERE, CLUSTER_WIDE, Policy, reaches } from "../permissions/policy.js";
import { counterpartIn, referenceDemands } from "../permissions/reference-demands.js";
import { operatorsOf } from "../permissions/resources.js";
import type { Rule, Upgrade } from "../rule.js";
import { accountOf, mainContainersIn, predecessorOf, replacesPods, serversOf } from "../workloads.js";

function runsNewCode(workload: KubeObject, image: string, upgrade: Upgrade): boolean {
  const old = predecessorOf(workload, upgrade);
  return !old || !mainContainersIn(old).some((container) => container.image === image);
}

/** The demands that come from evidence about the code, and what that evidence leaves open. */
async function* evidenceOn(
  { object }: Manifest,
  { isOperator, isOperand }: { isOperator: boolean; isOperand: boolean },
  upgrade: Upgrade,
): AsyncIterable<Demand | NotChecked> {
  const reference = upgrade.evidence?.reference;
  const counterpart = reference && counterpartIn(reference, object);
  const { demands, undecided, unread } = isOperand ? NOTHING_READ : await imageDemands(object, upgrade);
  yield* [...demands, ...undecided];
  if (counterpart) {
    yield* referenceDemands(object, counterpart, reference, upgrade);
  } else if (reference) {
    yield { what: `${nameOf(object)} against the reference`, why: "no one workload there has its name or its image" };
  } else if (isOperator) {
    for (const { image, why } of unread) {
      if (runsNewCode(object, image, upgrade)) yield { what: `the permissions that the code in ${image} needs`, why };
    }
  }
}

async function* allDemands(upgrade: Upgrade, own: Policy): AsyncIterable<Demand | NotChecked> {
  const { release, facts } = upgrade;
  const objects = release.manifests.map(({ object }) => object);
  const operators = operatorsOf(release);
  const touched = touchesPermissions(upgrade);
  for (const server of serversOf(release)) {
    const isOperator = operators.includes(server);
    // Reading an image means fetching all its layers, which a database beside the operator is not worth.
    const isOperand = operators.length > 0 && !isOperator && own.holdingsOf(accountOf(server.object)).length === 0;
    yield* evidenceOn(server, { isOperator, isOperand }, upgrade);
    if (touched || (!facts.upToDate.has(keyOf(server.object)) && replacesPods(server, facts)))
      yield* electionDemands(server);
  }
  if (objects.some((object) => !facts.upToDate.has(keyOf(object))) || touched) yield* crdDemands(upgrade);
}

/** Why it cannot be told whether an unmet demand is met in some other way. */
function doubtAbout(
  { workload, scope, unknown: undecided }: Demand,
  { before, after, unread }: InForce,
  { facts }: Upgrade,
): string | undefined {
  if (undecided !== undefined) return undecided;
  const holdings = after.holdingsOf(accountOf(workload));
  const unknown = holdings.find((holding) => !holding.rules && reaches(holding, scope));
  if (unknown) return `it is bound to ${nameOf(unknown.role)}, whose rules are not known`;
  const isBoundElsewhere = holdings.length === 0 && before.holdingsOf(accountOf(workload)).length === 0;
  if (!isBoundElsewhere) return undefined;
  return facts.cluster ? unread : `the release binds no role to it, and ${NO_CLUSTER}`;
}

/** Where bindings are out of sight, the server may still say that the account holds it by one of them. */
async function isGrantedUnseen(demand: Demand, inForce: InForce, { facts }: Upgrade): Promise<boolean> {
  const account = accountOf(demand.workload);
  if (inForce.unread === undefined || isMet(demand, inForce.before.holdingsOf(account))) return false;
  const namespace =
    demand.scope === CLUSTER_WIDE ? undefined : demand.scope === ANYWHERE ? account.namespace : demand.scope;
  for (const permission of [demand.permission, ...(demand.granting ? [demand.granting.exemption] : [])]) {
    if ((await facts.cluster?.accountMay(account, { permission, namespace })) === true) return true;
  }
  return false;
}

export const permissionMissing: Rule = {
  name: "permission-missing",
  summary: "A permission that the new operator needs and that its ServiceAccount will not have",
  async *check(upgrade) {
    const own = Policy.of(upgrade.release);
    const open: Demand[] = [];
    for await (const item of allDemands(upgrade, own)) {
      if ("what" in item) yield item;
      else if (!isMet(item, own.holdingsOf(accountOf(item.workload)))) open.push(item);
    }
    // The cluster is asked only about what the release does not grant itself.
    if (open.length === 0) return;
    const namespaces = open.map(({ scope }) => scope).filter((scope) => scope !== ANYWHERE && scope !== CLUSTER_WIDE);
    const inForce = await permissionsInForce(upgrade, namespaces);
    const unmet = open.filter((demand) => !isMet(demand, inForce.after.holdingsOf(accountOf(demand.workload))));
    const unseen = await Promise.all(unmet.map((demand) => isGrantedUnseen(demand, inForce, upgrade)));
    const byDoubt = groupBy(
      unmet.filter((_, index) => !unseen[index]),
      (demand) => doubtAbout(demand, inForce, upgrade),
    );
    for (const [why, demands] of byDoubt) {
      if (why !== undefined) {
        yield* gapsOn(demands, why);
        continue;
      }
      yield* findingsOn(demands, upgrade);
      if (inForce.unread)
        yield { what: "grants to the release's accounts from outside the release", why: inForce.unread };
    }
  },
};
