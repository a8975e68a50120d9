import { CLUSTER_ROLE_BINDING, ROLE_BINDING } from "../../k8s/kinds.js";
import { type KubeObject, keyOf } from "../../k8s/object.js";
import { roleRefOf } from "../../k8s/rbac.js";
import { programsOf, runsVariantOf } from "../../k8s/successors.js";
import { type ClusterReader, ReadError } from "../../release/cluster-reader.js";
import { belongsTo } from "../../release/ownership/labels.js";
import { shipped } from "../neighbours.js";
import { Policy } from "../permissions/policy.js";
import type { Upgrade } from "../rule.js";
import { prunedBy, replicasOf, runsSameProgram } from "../workloads.js";
import { namesAccountOf } from "./scope.js";

export function isRunning(workload: KubeObject): boolean {
  return replicasOf(workload) > 0 && workload.metadata.deletionTimestamp === undefined;
}

/** Whether the two run one program, be it from a mirror or built on another base image. */
export function isCopy(a: KubeObject, b: KubeObject, { facts }: Upgrade): boolean {
  if (facts.installers.areNamesakes(a, b)) return runsSameProgram(a, b) || runsVariantOf(a, b);
  return programsOf(a).some((program) => programsOf(b).includes(program));
}

/** Whether it runs on once the release is applied, as no part of it. */
function staysBeside(live: KubeObject, upgrade: Upgrade): boolean {
  const { facts, options } = upgrade;
  if (!isRunning(live) || belongsTo(live, facts.id) || shipped(live, upgrade)) return false;
  if (prunedBy(upgrade).some((old) => keyOf(old) === keyOf(live))) return false;
  if (options.installs) return true;
  // `check` predicts an upgrade by the tool that installed it, and all but kubectl remove a workload that is renamed.
  const installer = facts.installers.of(live);
  const { prunes, hasReleases } = facts.installers.traits(installer);
  if (!prunes) return true;
  return hasReleases
    ? installer.name !== facts.id.name || installer.namespace !== facts.id.namespace
    : live.metadata.namespace !== facts.id.namespace;
}

/** The other workloads that run this one's program. `unread` says why only its own namespace was searched, or none. */
export async function findCopies(
  workload: KubeObject,
  cluster: ClusterReader,
  upgrade: Upgrade,
): Promise<{ copies: KubeObject[]; unread?: string }> {
  const type = { apiVersion: workload.apiVersion, kind: workload.kind };
  const everywhere = await cluster.list(type);
  const unread = everywhere instanceof ReadError ? everywhere.why : undefined;
  const found =
    everywhere instanceof ReadError
      ? await cluster.list({ ...type, namespace: workload.metadata.namespace })
      : everywhere;
  const all = found instanceof ReadError ? [] : found;
  return { copies: all.filter((live) => isCopy(live, workload, upgrade) && staysBeside(live, upgrade)), unread };
}

/** The bindings that name a live workload's account, in any namespace, with their roles. */
export async function readPolicyOf(workload: KubeObject, cluster: ClusterReader): Promise<Policy | ReadError> {
  const bindings: KubeObject[] = [];
  for (const answer of await Promise.all([cluster.list(CLUSTER_ROLE_BINDING), cluster.list(ROLE_BINDING)])) {
    if (answer instanceof ReadError) return answer;
    bindings.push(...answer.filter(namesAccountOf(workload)));
  }
  const roles: KubeObject[] = [];
  for (const role of await Promise.all(bindings.map((binding) => cluster.get(roleRefOf(binding))))) {
    if (role instanceof ReadError) return role;
    // A live role holds the rules that it aggregates.
    if (role) roles.push({ ...role, aggregationRule: undefined });
  }
  return new Policy([...bindings, ...roles], new Set(bindings.map((binding) => keyOf(roleRefOf(binding)))));
}
