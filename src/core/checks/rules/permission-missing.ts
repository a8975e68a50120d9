import { type KubeObject, keyOf, nameOf } from "../../k8s/object.js";
import { accountOf } from "../../k8s/workload.js";
import { groupBy } from "../../primitives/index.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { NO_CLUSTER } from "../neighbours.js";
import { imageRequirements, NOTHING_READ } from "../permissions/image-requirements.js";
import { type InForce, permissionsInForce, touchesPermissions } from "../permissions/in-force.js";
import { crdRequirements, electionRequirements } from "../permissions/manifest-requirements.js";
import { ANYWHERE, CLUSTER_WIDE, Policy, reaches } from "../permissions/policy.js";
import { counterpartIn, referenceRequirements } from "../permissions/reference-requirements.js";
import { isMet, type RequiredPermission } from "../permissions/requirement.js";
import { findingsOn, gapsOn } from "../permissions/requirement-findings.js";
import { operatorsOf } from "../permissions/resources.js";
import type { Rule, Upgrade } from "../rule.js";
import { mainContainersIn, predecessorOf, replacesPods, serversOf } from "../workloads.js";

function runsNewCode(workload: KubeObject, image: string, upgrade: Upgrade): boolean {
  const old = predecessorOf(workload, upgrade);
  return !old || !mainContainersIn(old).some((container) => container.image === image);
}

/** The requirements that come from evidence about the code, and what that evidence leaves open. */
async function* evidenceOn(
  { object }: Manifest,
  { isOperator, isOperand }: { isOperator: boolean; isOperand: boolean },
  upgrade: Upgrade,
): AsyncIterable<RequiredPermission | NotChecked> {
  const reference = upgrade.evidence?.reference;
  const counterpart = reference && counterpartIn(reference, object);
  const { requirements, undecided, unread } = isOperand ? NOTHING_READ : await imageRequirements(object, upgrade);
  yield* [...requirements, ...undecided];
  if (counterpart) {
    yield* referenceRequirements(object, counterpart, reference, upgrade);
  } else if (reference) {
    yield { what: `${nameOf(object)} against the reference`, why: "no one workload there has its name or its image" };
  } else if (isOperator && !upgrade.options.rehearses) {
    for (const { image, why } of unread) {
      if (runsNewCode(object, image, upgrade)) yield { what: `the permissions that the code in ${image} needs`, why };
    }
  }
}

async function* allRequirements(upgrade: Upgrade, own: Policy): AsyncIterable<RequiredPermission | NotChecked> {
  const { release, facts } = upgrade;
  const objects = release.manifests.map(({ object }) => object);
  const operators = operatorsOf(release);
  const touched = touchesPermissions(upgrade);
  for (const server of serversOf(release)) {
    const isOperator = operators.includes(server);
    // Reading an image means fetching all its layers, which a database beside the operator is not worth.
    const isOperand = operators.length > 0 && !isOperator && own.rolesGrantedTo(accountOf(server.object)).length === 0;
    yield* evidenceOn(server, { isOperator, isOperand }, upgrade);
    if (touched || (!facts.upToDate.has(keyOf(server.object)) && replacesPods(server, facts)))
      yield* electionRequirements(server);
  }
  if (objects.some((object) => !facts.upToDate.has(keyOf(object))) || touched) yield* crdRequirements(upgrade);
}

/** Why it cannot be told whether an unmet requirement is met in some other way. */
function uncertaintyAbout(
  { workload, scope, unknown: undecided }: RequiredPermission,
  { before, after, unread }: InForce,
  { facts }: Upgrade,
): string | undefined {
  if (undecided !== undefined) return undecided;
  const grantedRoles = after.rolesGrantedTo(accountOf(workload));
  const unknown = grantedRoles.find((granted) => !granted.rules && reaches(granted, scope));
  if (unknown) return `it is bound to ${nameOf(unknown.role)}, whose rules are not known`;
  const isBoundElsewhere = grantedRoles.length === 0 && before.rolesGrantedTo(accountOf(workload)).length === 0;
  if (!isBoundElsewhere) return undefined;
  return facts.cluster ? unread : `the release binds no role to it, and ${NO_CLUSTER}`;
}

/** Where bindings are out of sight, the server may still say that the account holds it by one of them. */
async function isGrantedUnseen(
  requirement: RequiredPermission,
  inForce: InForce,
  { facts }: Upgrade,
): Promise<boolean> {
  const account = accountOf(requirement.workload);
  if (inForce.unread === undefined || isMet(requirement, inForce.before.rolesGrantedTo(account))) return false;
  const namespace =
    requirement.scope === CLUSTER_WIDE
      ? undefined
      : requirement.scope === ANYWHERE
        ? account.namespace
        : requirement.scope;
  for (const permission of [
    requirement.permission,
    ...(requirement.granting ? [requirement.granting.exemption] : []),
  ]) {
    if ((await facts.cluster?.accountMay(account, { permission, namespace })) === true) return true;
  }
  return false;
}

export const permissionMissing: Rule = {
  name: "permission-missing",
  summary: "A permission that the new operator needs and that its ServiceAccount will not have",
  async *check(upgrade) {
    const own = Policy.of(upgrade.release);
    const open: RequiredPermission[] = [];
    for await (const item of allRequirements(upgrade, own)) {
      if ("what" in item) yield item;
      else if (!isMet(item, own.rolesGrantedTo(accountOf(item.workload)))) open.push(item);
    }
    // The cluster is asked only about what the release does not grant itself.
    if (open.length === 0) return;
    const namespaces = open.map(({ scope }) => scope).filter((scope) => scope !== ANYWHERE && scope !== CLUSTER_WIDE);
    const inForce = await permissionsInForce(upgrade, namespaces);
    const unmet = open.filter(
      (requirement) => !isMet(requirement, inForce.after.rolesGrantedTo(accountOf(requirement.workload))),
    );
    const unseen = await Promise.all(unmet.map((requirement) => isGrantedUnseen(requirement, inForce, upgrade)));
    const byUncertainty = groupBy(
      unmet.filter((_, index) => !unseen[index]),
      (requirement) => uncertaintyAbout(requirement, inForce, upgrade),
    );
    for (const [why, requirements] of byUncertainty) {
      if (why !== undefined) {
        yield* gapsOn(requirements, why);
        continue;
      }
      yield* findingsOn(requirements, upgrade);
      yield* new Set(requirements.flatMap(({ gaps = [] }) => gaps));
      if (inForce.unread)
        yield { what: "grants to the release's accounts from outside the release", why: inForce.unread };
    }
  },
};
