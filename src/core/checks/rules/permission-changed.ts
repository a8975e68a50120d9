import { SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { nameOf, type Ref } from "../../k8s/object.js";
import type { Grant } from "../../k8s/rbac.js";
import { groupBy } from "../../primitives/index.js";
import { summarizeGrants } from "../../release/permission-text.js";
import { manifestOf } from "../neighbours.js";
import { type AccountChange, accountChanges } from "../permissions/changes.js";
import { permissionsInForce, touchesPermissions } from "../permissions/in-force.js";
import { allows, CLUSTER_WIDE, READ_VERBS } from "../permissions/policy.js";
import { crdsOf } from "../permissions/resources.js";
import type { Found, Rule, Upgrade } from "../rule.js";

const DANGEROUS_VERBS = new Map([
  ["escalate", "lets it write roles with rights that it does not hold"],
  ["bind", "lets it hand out roles with rights that it does not hold"],
  ["impersonate", "lets it act as someone else"],
]);

/** Completes "which …". Undefined for an ordinary grant. */
export function dangerOf({ permission, namespace }: Grant, { before }: AccountChange): string | undefined {
  if ("url" in permission) return undefined;
  const { verb, group, resource, name } = permission;
  if (resource === "secrets" && ["", "*"].includes(group) && namespace === undefined && name === undefined) {
    // Whoever can read every Secret has little more to gain.
    const couldRead = READ_VERBS.some((each) => allows(before, { ...permission, verb: each }, CLUSTER_WIDE));
    if (!couldRead) return "reaches the Secrets of every namespace";
  }
  return DANGEROUS_VERBS.get(verb) ?? ([verb, group, resource].includes("*") ? "has a wildcard" : undefined);
}

function rolesText(roles: readonly Ref[]): string[] {
  return roles.map((role) => `the rules of ${nameOf(role)}`);
}

function* findingsFor(change: AccountChange, upgrade: Upgrade): Iterable<Found> {
  const object = { ...SERVICE_ACCOUNT, ...change.account };
  const originOf = (...refs: (Ref | undefined)[]): Found["origin"] =>
    refs.flatMap((ref) => (ref && manifestOf(ref, upgrade)) ?? [])[0]?.origin;
  const crds = [
    ...crdsOf(upgrade.release),
    ...crdsOf({ manifests: upgrade.facts.skippedCrds.map(({ manifest }) => manifest) }),
  ];
  // An operator may do all that there is to do with its own kinds.
  const isOwn = ({ permission }: Grant): boolean =>
    "group" in permission && crds.some(({ group }) => group === permission.group && !group.endsWith(".k8s.io"));
  const byDanger = groupBy(change.gained, (grant) => (isOwn(grant) ? undefined : dangerOf(grant, change)));
  for (const [danger, grants] of byDanger) {
    if (danger === undefined) continue;
    yield {
      severity: "warning",
      object,
      origin: originOf(grants[0].role, object),
      message: `gains a grant that ${danger}: ${summarizeGrants(grants)}`,
      remedy: "Make sure that you trust the operator with it, or narrow the rule.",
    };
  }
  const ordinary = byDanger.get(undefined) ?? [];
  const parts = [
    { verb: "gains", items: [summarizeGrants(ordinary), ...rolesText(change.gainedRoles)].filter(Boolean) },
    { verb: "loses", items: [summarizeGrants(change.lost), ...rolesText(change.lostRoles)].filter(Boolean) },
  ];
  for (const { verb, items } of parts.filter((part) => part.items.length > 0)) {
    yield {
      severity: "info",
      object,
      origin: originOf(verb === "gains" ? ordinary[0]?.role : undefined, object),
      message: `${verb} ${items.join("; ")}`,
      remedy: "No action is needed if the new version is meant to do this.",
    };
  }
}

export const permissionChanged: Rule = {
  name: "permission-changed",
  summary: "Grants that a ServiceAccount gains or loses, with a warning for the dangerous ones",
  async *check(upgrade) {
    if (!touchesPermissions(upgrade)) return;
    const inForce = await permissionsInForce(upgrade);
    if (inForce.isBlind) {
      yield { what: "the permissions that the release gains and loses", why: inForce.unread ?? "" };
      return;
    }
    for (const change of accountChanges(upgrade, inForce)) yield* findingsFor(change, upgrade);
  },
};
