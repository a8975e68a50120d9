import { crdShape } from "../../k8s/crd.js";
import { isKind, POD, PVC } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, type Ref, refOf } from "../../k8s/object.js";
import { describePermission, type Grant, roleRefOf } from "../../k8s/rbac.js";
import { groupBy, listed } from "../../primitives/index.js";
import { stringAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import { sharersOf } from "../../release/ownership/labels.js";
import { mayOwnClaims } from "../../release/retention.js";
import type { Plan, Step, StepOf } from "../../release/step.js";
import { listKnown } from "../neighbours.js";
import type { Upgrade } from "../rule.js";
import { type Act, actsOf, grantsOn } from "./installer-acts.js";

const AMEND = ["get", "patch"];

function actOn(object: Ref, verbs: readonly string[], purpose: string, upgrade: Upgrade): Act {
  return { object: refOf(object), purpose, grants: grantsOn(object, verbs, upgrade) };
}

/** A CRD's objects may appear in any namespace while the steps run. */
function onResources(crd: Ref, verbs: readonly string[], purpose: string, { facts }: Upgrade): Act[] {
  const live = facts.live.get(keyOf(crd));
  if (!live) return [];
  const { group, plural: resource } = crdShape(live);
  return [{ object: crd, purpose, grants: verbs.map((verb) => ({ permission: { verb, group, resource } })) }];
}

/** What keeps an object's PVCs from going with it. */
async function sparingClaims(live: KubeObject | undefined, upgrade: Upgrade): Promise<Act[]> {
  const { namespace, uid } = live?.metadata ?? {};
  if (!live || isKind(live, POD)) return [];
  const grants = grantsOn({ ...PVC, namespace, name: "" }, ["list"], upgrade, { named: false });
  const looking = mayOwnClaims(live) ? [{ object: refOf(live), purpose: "see that no PVC goes with it", grants }] : [];
  if (namespace === undefined) return looking;
  const deletesClaims = stringAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") === "Delete";
  const claims = await listKnown({ ...PVC, namespace }, upgrade, { metadataOnly: true });
  const owned = (claims instanceof ReadError ? [] : claims).filter(({ metadata }) =>
    metadata.ownerReferences?.some((owner) => owner.uid === uid),
  );
  return [
    ...looking,
    ...(deletesClaims ? [actOn(refOf(live), AMEND, "keep its PVCs", upgrade)] : []),
    ...owned.map((claim) => actOn(refOf(claim), AMEND, "let it outlive its owner", upgrade)),
  ];
}

async function removal({ object, dependents, pods }: StepOf<"remove">, upgrade: Upgrade): Promise<Act[]> {
  const orphans = pods && !pods.stay ? [POD] : [];
  return [
    actOn(object, ["get", "delete"], "replace it", upgrade),
    ...dependents.map((dependent) => actOn(dependent, AMEND, "let it outlive its owner", upgrade)),
    ...(await sparingClaims(upgrade.facts.live.get(keyOf(object)), upgrade)),
    ...orphans.map((type) => ({
      object,
      purpose: "remove what the old one leaves",
      grants: grantsOn({ ...object, ...type }, ["get", "list", "delete"], upgrade, { named: false }),
    })),
  ];
}

async function deletion(object: Ref, upgrade: Upgrade): Promise<Act[]> {
  const live = upgrade.facts.live.get(keyOf(object));
  const hasHeir = live !== undefined && sharersOf(live).length > 0;
  return [
    actOn(object, ["get", "delete"], "remove it", upgrade),
    ...(hasHeir ? [actOn(object, AMEND, "hand it to the release that shares it", upgrade)] : []),
    ...(await sparingClaims(live, upgrade)),
  ];
}

function creation({ object, index }: StepOf<"create" | "update" | "unchanged">, plan: Plan, upgrade: Upgrade): Act[] {
  const planned = plan.objects[index];
  const verbs = ["get", "create", "patch"];
  if (!planned?.temporary) return [actOn(object, verbs, "make it anew", upgrade)];
  const act = actOn(object, verbs, "keep the old binding's grants during the repair", upgrade);
  return [{ ...act, old: { object: planned.object, role: upgrade.facts.live.get(keyOf(roleRefOf(planned.object))) } }];
}

/** RBAC's escalation check meets any change of a role or a binding, be it only of its labels. */
function adoption(object: Ref, upgrade: Upgrade): Act {
  const { live } = upgrade.facts;
  const found = live.get(keyOf(object));
  const old = found && { object: found, role: live.get(keyOf(roleRefOf(found))) };
  return { ...actOn(object, AMEND, "adopt it", upgrade), old };
}

function migration(step: Step, upgrade: Upgrade): Act[] {
  switch (step.action) {
    case "save-resources":
      return onResources(step.object, ["get", "list"], "save its objects", upgrade);
    case "move-storage":
      return [actOn(step.object, AMEND, "change its stored version", upgrade)];
    case "rewrite-resources":
    case "tidy-resources":
      return onResources(step.object, ["get", "list", "update"], "rewrite its objects", upgrade);
    case "update-owner-references":
      return onResources(step.object, ["list"], "find what its objects own", upgrade);
    case "trim-stored-versions": {
      const grants = grantsOn(step.object, ["patch"], upgrade, { subresource: "status" });
      return [{ object: step.object, purpose: "drop the old version from its stored versions", grants }];
    }
    default:
      return [];
  }
}

async function actsOfStep(step: Step, plan: Plan, upgrade: Upgrade): Promise<Act[]> {
  switch (step.action) {
    case "create":
      return creation(step, plan, upgrade);
    case "adopt":
      return [adoption(step.object, upgrade)];
    case "retire-helm-record": {
      const grants = grantsOn(step.object, ["get", "list", "delete"], upgrade, { named: false });
      return [{ object: step.object, purpose: "retire Helm's record", grants }];
    }
    case "remove":
      return removal(step, upgrade);
    case "reattach":
      return step.dependents.map((dependent) => actOn(dependent, AMEND, "give it its new owner", upgrade));
    case "stop":
    case "start":
      return [actOn(step.object, AMEND, "stop and start it", upgrade)];
    case "delete":
      return deletion(step.object, upgrade);
    case "reclaim":
      return [actOn(step.object, AMEND, "manage its fields again after a restore", upgrade)];
    case "mark-needed":
      return [actOn(step.object, AMEND, "note that data needs it", upgrade)];
    case "unshare":
      return [actOn(step.object, AMEND, "withdraw the release's mark from it", upgrade)];
    default:
      return migration(step, upgrade);
  }
}

function grantKey({ permission, namespace }: Grant): string {
  return `${describePermission(permission)} ${namespace ?? ""}`;
}

/** What these steps of a plan do beyond `actsOf`, with one act for each object and resource. */
export async function actsOfSteps(plan: Plan, steps: readonly Step[], upgrade: Upgrade): Promise<Act[]> {
  const foreseen = new Set(actsOf(upgrade).flatMap(({ grants }) => grants.map(grantKey)));
  const acts = (await Promise.all(steps.map((step) => actsOfStep(step, plan, upgrade)))).flat();
  const subjectOf = ({ object, grants: [first] }: Act): string =>
    `${keyOf(object)} ${first ? describePermission({ ...first.permission, verb: "" }) : ""}`;
  return [...groupBy(acts, subjectOf).values()].map((group) => {
    const grants = new Map(group.flatMap((act) => act.grants).map((grant) => [grantKey(grant), grant]));
    return {
      object: group[0].object,
      purpose: listed([...new Set(group.map(({ purpose }) => purpose))]),
      grants: [...grants].flatMap(([key, grant]) => (foreseen.has(key) ? [] : [grant])),
      old: group.find(({ old }) => old)?.old,
    };
  });
}
