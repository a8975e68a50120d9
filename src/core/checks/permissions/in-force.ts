import { hookOf } from "../../k8s/hooks.js";
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../k8s/object.js";
import { isBinding, isRole, roleRefOf, type ServiceAccountRef, serviceAccountsBoundBy } from "../../k8s/rbac.js";
import { accountOf, isWorkload } from "../../k8s/workload.js";
import { type ClusterReader, ReadError } from "../../release/cluster-reader.js";
import type { Upgrade } from "../rule.js";
import { prunedBy, serversOf } from "../workloads.js";
import { bindsAnyOf, Policy } from "./policy.js";

/** The roles and bindings that concern a release's ServiceAccounts, now and once the upgrade is done. */
export interface InForce {
  before: Policy;
  after: Policy;
  /** Why the cluster may hold more than these. */
  unread?: string;
  /** Not even the release's own roles and bindings could be read, so `before` says nothing. */
  isBlind: boolean;
}

interface Found {
  objects: KubeObject[];
  absent: Set<ObjectKey>;
  unread?: string;
}

/** The accounts that these objects run as, or bind. */
export function accountsIn(objects: readonly KubeObject[]): ServiceAccountRef[] {
  const accounts = [
    ...objects.filter(isWorkload).map(accountOf),
    ...objects.filter(isBinding).flatMap(serviceAccountsBoundBy),
  ];
  return [...new Map(accounts.map((account) => [`${account.namespace}/${account.name}`, account])).values()];
}

async function readCluster(
  cluster: ClusterReader,
  own: readonly KubeObject[],
  more: readonly string[],
): Promise<Found> {
  const found: Found = { objects: [], absent: new Set() };
  const take = (answer: KubeObject[] | ReadError): KubeObject[] => {
    if (!(answer instanceof ReadError)) return answer;
    found.unread ??= answer.why;
    return [];
  };
  const accounts = accountsIn(own);
  const homes = own
    .filter((object) => isBinding(object) || isWorkload(object))
    .flatMap(({ metadata }) => metadata.namespace ?? []);
  const collections = [
    CLUSTER_ROLE_BINDING,
    ...[...new Set([...homes, ...more])].map((namespace) => ({ ...ROLE_BINDING, namespace })),
  ];
  const bindings = (await Promise.all(collections.map((collection) => cluster.list(collection))))
    .flatMap(take)
    .filter(bindsAnyOf(accounts));

  const ownKeys = new Set(own.map(keyOf));
  const wanted = [...bindings, ...own.filter(isBinding)].map(roleRefOf).filter((ref) => !ownKeys.has(keyOf(ref)));
  const roles = await Promise.all(
    wanted.map(async (ref) => {
      const role = await cluster.get(ref);
      if (!role) found.absent.add(keyOf(ref));
      return role && !(role instanceof ReadError) ? [role] : [];
    }),
  );
  const aggregates = [...roles.flat(), ...own].some((role) => isRole(role) && role.aggregationRule);
  const parts = aggregates ? await cluster.list(CLUSTER_ROLE) : [];
  // With its parts out of sight, the rules that the controller last gave a role are the best that is known.
  const whole =
    parts instanceof ReadError ? roles.flat().map((role) => ({ ...role, aggregationRule: undefined })) : roles.flat();
  found.objects = [...take(parts), ...whole, ...bindings];
  return found;
}

/** Whether an object came with the running version from another installer, and so goes when that version does. */
function leavesWithItsInstaller({ release, facts }: Upgrade): (object: KubeObject) => boolean {
  const { installers } = facts;
  const running = serversOf(release)
    .flatMap(({ object }) => facts.live.get(keyOf(object)) ?? [])
    .map((live) => installers.of(live))
    .filter((installer) => installers.traits(installer).isExclusive && installer.name)
    .map((installer) => installers.describe(installer));
  return (object) =>
    running.includes(installers.describe(installers.of(object))) && !facts.inventory.has(keyOf(object));
}

/** Reads the cluster's bindings: the cluster-wide ones, those beside the release's, and those in `namespaces`. */
export async function permissionsInForce(upgrade: Upgrade, namespaces: readonly string[] = []): Promise<InForce> {
  const { release, facts } = upgrade;
  const [wanted, live] = [release.manifests.map(({ object }) => object), [...facts.live.values()]];
  const found: Found = facts.cluster
    ? await readCluster(facts.cluster, [...live, ...wanted], namespaces)
    : { objects: [], absent: new Set() };
  const now = [...found.objects, ...live].filter((object) => isRole(object) || isBinding(object));
  const leaves = leavesWithItsInstaller(upgrade);
  const gone = new Set([...prunedBy(upgrade), ...now.filter(leaves)].map(keyOf));
  const unreadable = wanted
    .filter((object) => isRole(object) || isBinding(object))
    .flatMap((object) => facts.unreadable.get(keyOf(object)) ?? []);
  return {
    before: new Policy(now, new Set([...found.absent, ...(unreadable.length > 0 ? [] : wanted.map(keyOf))])),
    after: new Policy(
      [...now.filter((object) => !gone.has(keyOf(object))), ...wanted],
      new Set([...found.absent, ...gone]),
    ),
    unread: unreadable[0] ?? found.unread,
    isBlind: unreadable.length > 0,
  };
}

/** Whether the upgrade touches a role or a binding, or gives a workload another account. */
export function touchesPermissions(upgrade: Upgrade): boolean {
  const { release, facts } = upgrade;
  const isRbac = (object: KubeObject): boolean => isRole(object) || isBinding(object);
  const changes = (object: KubeObject): boolean => {
    if (isRbac(object)) return !facts.upToDate.has(keyOf(object));
    const live = facts.live.get(keyOf(object));
    return isWorkload(object) && live !== undefined && accountOf(live).name !== accountOf(object).name;
  };
  return release.manifests.some(({ object }) => !hookOf(object) && changes(object)) || prunedBy(upgrade).some(isRbac);
}
