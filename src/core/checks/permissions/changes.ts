import { hookOf } from "../../k8s/hooks.js";
import { type KubeObject, keyOf, type Ref } from "../../k8s/object.js";
import type { Grant, ServiceAccountRef } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { groupBy, stringifyJson } from "../../primitives/index.js";
import { jsonEqual } from "../../primitives/json.js";
import type { Upgrade } from "../rule.js";
import { predecessorOf, serversOf } from "../workloads.js";
import { accountsIn, type InForce } from "./in-force.js";
import { allows, CLUSTER_WIDE, type GrantedRole, grantsIn, withVerbsSpelled } from "./policy.js";

export interface AccountChange {
  account: ServiceAccountRef;
  before: GrantedRole[];
  gained: (Grant & { role: Ref })[];
  lost: Grant[];
  /** Roles whose rules are not known, and that it is newly bound to. */
  gainedRoles: Ref[];
  lostRoles: Ref[];
}

function idOf({ namespace, name }: ServiceAccountRef): string {
  return `${namespace}/${name}`;
}

function without(accounts: readonly ServiceAccountRef[], others: readonly ServiceAccountRef[]): ServiceAccountRef[] {
  const excluded = new Set(others.map(idOf));
  return accounts.filter((account) => !excluded.has(idOf(account)));
}

function beyond(grantedRoles: readonly GrantedRole[], others: readonly GrantedRole[]): (Grant & { role: Ref })[] {
  if (jsonEqual(grantedRoles, others)) return [];
  // Most rules do not change, and holding one against all others costs the square of a role's size.
  const changed = grantedRoles.map((granted) => {
    const peers = others.filter(({ namespace }) => namespace === granted.namespace);
    const kept = new Set(peers.flatMap(({ rules = [] }) => rules.map((rule) => stringifyJson(rule))));
    return { ...granted, rules: granted.rules?.filter((rule) => !kept.has(stringifyJson(rule))) };
  });
  return grantsIn(changed).filter(({ permission, namespace = CLUSTER_WIDE }) =>
    withVerbsSpelled(permission).some((each) => !allows(others, each, namespace)),
  );
}

function unknownBeyond(grantedRoles: readonly GrantedRole[], others: readonly GrantedRole[]): Ref[] {
  return grantedRoles
    .filter(
      ({ role, namespace, rules }) =>
        !rules && !others.some((other) => keyOf(other.role) === keyOf(role) && other.namespace === namespace),
    )
    .map(({ role }) => role);
}

/** Finds the account that did another's work before the upgrade. Releases do rename them. */
function formerAccounts(
  staying: readonly ServiceAccountRef[],
  upgrade: Upgrade,
): (account: ServiceAccountRef) => ServiceAccountRef {
  const servers = groupBy(serversOf(upgrade.release), ({ object }) => idOf(accountOf(object)));
  const old = accountsIn([...upgrade.facts.live.values()].filter(lasts));
  const [departed, arrived] = [without(old, staying), without(staying, old)];
  return (account) => {
    const former = (servers.get(idOf(account)) ?? [])
      .flatMap(({ object }) => predecessorOf(object, upgrade) ?? [])
      .map(accountOf);
    if (former[0]) return former.find((each) => idOf(each) === idOf(account)) ?? former[0];
    return arrived.length === 1 && arrived.includes(account) && departed.length === 1
      ? (departed[0] ?? account)
      : account;
  };
}

function lasts(object: KubeObject): boolean {
  return !hookOf(object);
}

/** What each of the release's ServiceAccounts gains and loses. Moving a rule to another role is no change. */
export function accountChanges(upgrade: Upgrade, inForce: InForce): AccountChange[] {
  const accounts = accountsIn(upgrade.release.manifests.map(({ object }) => object).filter(lasts));
  const formerAccountOf = formerAccounts(accounts, upgrade);
  return accounts
    .map((account) => {
      const before = inForce.before.rolesGrantedTo(formerAccountOf(account));
      const after = inForce.after.rolesGrantedTo(account);
      return {
        account,
        before,
        gained: beyond(after, before),
        lost: beyond(before, after),
        gainedRoles: unknownBeyond(after, before),
        lostRoles: unknownBeyond(before, after),
      };
    })
    .filter(({ gained, lost, gainedRoles, lostRoles }) =>
      [gained, lost, gainedRoles, lostRoles].some((list) => list.length > 0),
    );
}
