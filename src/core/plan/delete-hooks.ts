import { allows, CLUSTER_WIDE, type GrantedRole, Policy } from "../checks/permissions/policy.js";
import { asksToBeKept, type HookPhase, hookPhasesOf } from "../k8s/hooks.js";
import { CRD, isKind, NAMESPACE, PVC } from "../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, type ObjectKey, refOf } from "../k8s/object.js";
import { accountOf, isWorkload } from "../k8s/workload.js";
import { listed } from "../primitives/index.js";
import { DATA_AT_STAKE } from "../release/effects/findings.js";
import type { Finding } from "../release/finding.js";
import type { Manifest } from "../release/release.js";
import { holdsData } from "../release/retention.js";
import type { Task } from "../release/step.js";
import type { UninstallFacts } from "../release/uninstall-facts.js";
import { STAGES, stageRule } from "./stages.js";
import { type Chain, StepGraph } from "./step-graph.js";
import { chainsOf, type Member, wavesOf } from "./waves.js";

/** The hooks of a release that run when it is uninstalled. */
export function deleteHooksIn(manifests: readonly Manifest[]): Manifest[] {
  return manifests.filter(({ object }) => hookPhasesOf(object, "uninstall").length > 0 && !isKind(object, NAMESPACE));
}

/** Adds one phase's hooks, and then removes them whatever their delete policy, since no later run would. */
export function addDeleteHooks(
  graph: StepGraph,
  hooks: readonly Manifest[],
  phase: HookPhase,
  removedLater: ReadonlySet<ObjectKey>,
): void {
  const waves = wavesOf(hooks, "uninstall", () => false)(phase);
  const stageOf = stageRule([]);
  const chainFor = ({ object, index }: Member): Chain => [{ action: "run-hook", phase, object: refOf(object), index }];
  for (const wave of waves) {
    for (const stage of STAGES)
      graph.stage(
        `${stage} of delete hooks`,
        chainsOf(
          wave.filter(({ object }) => stageOf(object) === stage),
          chainFor,
        ),
      );
  }
  const spent = waves
    .flat()
    .map(({ object }) => object)
    .filter((object) => !removedLater.has(keyOf(object)) && !holdsData(object) && !asksToBeKept(object, "delete"));
  graph.stage(
    "spent hooks",
    spent.map((object): Task => ({ action: "delete", object: refOf(object) })),
  );
}

function mayDelete(roles: readonly GrantedRole[], resourceName: string, { metadata }: KubeObject): boolean {
  const [resource = "", ...group] = resourceName.split(".");
  const target = { group: group.join("."), resource };
  const permissions = [
    { verb: "delete", ...target, name: metadata.name },
    { verb: "deletecollection", ...target },
  ];
  return permissions.some((permission) => allows(roles, permission, metadata.namespace ?? CLUSTER_WIDE));
}

/** The data that outlives the uninstall, each with the name of its resource. */
function dataThatStays(facts: UninstallFacts, kept: ReadonlySet<ObjectKey>): [resource: string, KubeObject][] {
  const stays = (object: KubeObject): boolean => kept.has(keyOf(object)) || facts.usedByOthers.has(keyOf(object));
  const objects = [...facts.live.values(), ...facts.operandClaims].filter(stays);
  return [
    ...facts.foreign.flatMap(({ crd, object }): [string, KubeObject][] => (stays(object) ? [[crd, object]] : [])),
    ...objects.flatMap((object): [string, KubeObject][] => {
      if (isKind(object, CRD)) return [["customresourcedefinitions.apiextensions.k8s.io", object]];
      return isKind(object, PVC) ? [["persistentvolumeclaims", object]] : [];
    }),
  ];
}

/** A hook that cleans up may delete the very data that the uninstall is to keep. Only its permissions tell. */
export function deleteHookFindings(
  manifests: readonly Manifest[],
  facts: UninstallFacts,
  kept: ReadonlySet<ObjectKey>,
): Finding[] {
  const jobs = deleteHooksIn(manifests).filter(({ object }) => isWorkload(object));
  if (jobs.length === 0) return [];
  const [policy, data] = [Policy.of({ manifests: [...manifests] }), dataThatStays(facts, kept)];
  return jobs.flatMap(({ object: job }): Finding[] => {
    const roles = policy.rolesGrantedTo(accountOf(job));
    const atStake = data.flatMap(([resource, object]) => (mayDelete(roles, resource, object) ? object : []));
    if (atStake.length === 0) return [];
    return [
      {
        rule: DATA_AT_STAKE,
        severity: "error",
        object: refOf(job),
        message: `is a delete hook that is allowed to delete ${listed(atStake.map(nameOf))}, which the uninstall is to keep`,
        remedy: `Pass --no-hooks to skip the hooks, or --allow ${DATA_AT_STAKE}:${nameOf(job)} if it leaves the data alone.`,
      },
    ];
  });
}
