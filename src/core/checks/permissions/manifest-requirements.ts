import type { CrdShape } from "../../k8s/crd.js";
import { CRD } from "../../k8s/kinds.js";
import { type KubeObject, keyOf } from "../../k8s/object.js";
import { inGroupsOf, type Permission, type ServiceAccountRef } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { jsonEqual, objectsAt, stringsAt } from "../../primitives/json.js";
import { type Manifest, originOf } from "../../release/release.js";
import { manifestOf } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { mainContainersIn, predecessorOf, serversOf } from "../workloads.js";
import { accountsIn } from "./in-force.js";
import { ANYWHERE, allowsForSomeName, CLUSTER_WIDE, Policy, READ_VERBS } from "./policy.js";
import type { RequiredPermission } from "./requirement.js";
import { crdsOf } from "./resources.js";

const ELECTS = /^--?(?:enable-)?leader-elect(?:ion)?(?:=true)?$/;
const NAMES_LOCK_NAMESPACE = /leader.?elect.*namespace/i;

/** A leader's lock is a Lease, or for older libraries a ConfigMap. Nothing in a manifest says which. */
export function* electionRequirements(manifest: Manifest): Iterable<RequiredPermission> {
  const workload = manifest.object;
  for (const { spec, path } of mainContainersIn(workload)) {
    const words = [...stringsAt(spec, "command"), ...stringsAt(spec, "args")];
    const flag = words.find((word, index) => ELECTS.test(word) && words[index + 1] !== "false");
    if (!flag) continue;
    const older = ["configmaps", ...(words.some((word) => /lock=endpoints/.test(word)) ? ["endpoints"] : [])];
    const variables = objectsAt(spec, "env").map(({ name }) => String(name));
    const isElsewhere = [...words, ...variables].some((word) => NAMES_LOCK_NAMESPACE.test(word));
    // `create` is left out: a release may ship its lock.
    for (const verb of ["get", "update"]) {
      yield {
        workload,
        permission: { verb, group: "coordination.k8s.io", resource: "leases" },
        or: older.map((resource) => ({ verb, group: "", resource })),
        scope: isElsewhere ? ANYWHERE : (workload.metadata.namespace ?? ANYWHERE),
        anyName: true,
        alongWith: ["create"],
        severity: "error",
        reason: `${flag} needs a lock, and it may not use a ConfigMap either`,
        origin: originOf(manifest, path),
      };
    }
  }
}

function readOf({ group, plural }: CrdShape, verb: string): Permission {
  return { verb, group, resource: plural };
}

function imagesOf(workload: KubeObject): string[] {
  return mainContainersIn(workload).map(({ image }) => image);
}

/**
 * A CRD that none of the release's accounts may read. Some are there for an operand or for users alone, so this is
 * sure only if the same code has been reading it.
 */
export function* crdRequirements(upgrade: Upgrade): Iterable<RequiredPermission> {
  const { release, facts } = upgrade;
  const [before, after] = [new Policy([...facts.live.values()]), Policy.of(release)];
  const [crds, servers] = [crdsOf(release), serversOf(release)];
  const readBy = (policy: Policy, account: ServiceAccountRef): CrdShape[] => {
    const grantedRoles = policy.rolesGrantedTo(account);
    return inGroupsOf(
      grantedRoles.flatMap(({ rules = [] }) => rules),
      crds,
    ).filter((crd) => READ_VERBS.some((verb) => allowsForSomeName(grantedRoles, readOf(crd, verb), ANYWHERE)));
  };
  const accounts = accountsIn(release.manifests.map(({ object }) => object));
  const stillRead = new Set(accounts.flatMap((account) => readBy(after, account)));
  const unread = crds.filter((crd) => !stillRead.has(crd));
  const operator = servers.find(({ object }) => readBy(after, accountOf(object)).length > 0);
  const formers = servers.flatMap((server) => {
    const old = predecessorOf(server.object, upgrade);
    return old ? [{ server, old, reads: readBy(before, accountOf(old)) }] : [];
  });
  // A workload that is granted nothing at all may not be one that uses the API.
  const readsNoneDespiteRoles = ({ object }: Manifest): boolean =>
    !operator && after.rolesGrantedTo(accountOf(object)).length > 0;

  // `crds/` cannot be templated, so it holds the APIs of every optional feature, and others' too.
  const isOptional = (crd: CrdShape): boolean =>
    operator !== undefined &&
    manifestOf({ ...CRD, name: crd.name }, upgrade)?.beforeHooks === true &&
    !formers.some(({ reads }) => reads.includes(crd)) &&
    (crd.group.endsWith(".k8s.io") || ![...stillRead].some(({ group }) => group === crd.group));

  for (const crd of unread.filter((each) => !isOptional(each))) {
    const former = formers.find(({ reads }) => reads.includes(crd));
    const isOwned = release.bundle?.ownedCrds.includes(crd.name) ?? false;
    const isNew = !facts.live.has(keyOf({ ...CRD, name: crd.name }));
    const server = former?.server ?? (isNew ? (operator ?? (isOwned ? servers[0] : undefined)) : undefined);
    if (!server) continue;
    const isSure = former
      ? jsonEqual(imagesOf(former.old), imagesOf(server.object)) || (isOwned && !operator)
      : readsNoneDespiteRoles(server);
    const reason = `the release ${isOwned ? "owns" : "ships"} this CRD${former ? ", and the version that runs now may read it" : ""}`;
    for (const verb of READ_VERBS) {
      const scope = crd.namespaced ? ANYWHERE : CLUSTER_WIDE;
      yield {
        workload: server.object,
        permission: readOf(crd, verb),
        scope,
        severity: isSure ? "error" : "warning",
        reason,
        origin: server.origin,
      };
    }
  }
}
