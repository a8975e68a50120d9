import { crdShape } from "../k8s/crd.js";
import { asksToBeKept } from "../k8s/hooks.js";
import { CRD, isBuiltIn, isKind, NAMESPACE, PVC, VOLUME } from "../k8s/kinds.js";
import { groupKindOf, type KubeObject, keyOf, nameOf, type ObjectKey, refOf } from "../k8s/object.js";
import { listed } from "../primitives/index.js";
import { namesBeside, reasonsToKeepSecrets } from "../release/effects/findings.js";
import type { Wait } from "../release/events.js";
import type { Finding } from "../release/finding.js";
import { whyNotOwn } from "../release/inventory.js";
import { belongsTo } from "../release/ownership/labels.js";
import type { Manifest } from "../release/release.js";
import type { Plan, Task } from "../release/step.js";
import type { DataChoice, UninstallFacts } from "../release/uninstall-facts.js";
import { addDeleteHooks, deleteHookFindings, deleteHooksIn } from "./delete-hooks.js";
import { neededSecretTasks, reclaimTasks } from "./marks.js";
import { stopsByScaling } from "./migration.js";
import { addRemovals, type Removal, WORKLOADS_AND_SUPPORT } from "./removal.js";
import { stageRule } from "./stages.js";
import { StepGraph } from "./step-graph.js";
import { uninstallFindings } from "./uninstall-findings.js";

export interface UninstallPlan extends Plan {
  findings: Finding[];
  kept: Wait[];
}

export interface UninstallHooks {
  /** All of the installed version's, hooks and others. Empty if no hook is to run. */
  manifests: readonly Manifest[];
  /** An earlier attempt is past the pre-delete hooks, and may have removed what they need. */
  hasBegun?: boolean;
}

/** The objects that stay because of what their deletion would do. */
function reasonsToAvert(
  { effects, shippedOwners }: UninstallFacts,
  data: DataChoice | undefined,
): Map<ObjectKey, string> {
  const reasons = reasonsToKeepSecrets(effects);
  for (const { object, claims } of data === "delete" ? [] : shippedOwners)
    reasons.set(keyOf(object), `deleting it would delete ${listed(claims.map(nameOf))}`);
  for (const effect of data === "keep" ? effects : [])
    if (effect.type === "in-use")
      reasons.set(keyOf(effect.object), `it is in use by ${namesBeside(effect.object, effect.users)}`);
  return reasons;
}

class UninstallPlanner {
  readonly #facts: UninstallFacts;
  readonly #data: DataChoice | undefined;
  readonly #kept = new Map<ObjectKey, Wait>();
  readonly #averted: Map<ObjectKey, string>;
  readonly #hooks: UninstallHooks;

  constructor(facts: UninstallFacts, data: DataChoice | undefined, hooks: UninstallHooks) {
    this.#hooks = hooks;
    this.#facts = facts;
    this.#data = data;
    this.#averted = reasonsToAvert(facts, data);
  }

  plan(): UninstallPlan {
    const { runTimeExtensions, operandClaims } = this.#facts;
    const withData = this.#data === "delete";
    for (const live of this.#facts.belongings) if (!isBuiltIn(live)) this.#keep(live, "its owner stays");
    for (const { object } of withData ? [] : this.#facts.foreign) this.#keep(object, "the release did not ship it");
    const removals = this.#removals();
    const dependent = (live: KubeObject): Task => ({
      action: "delete-dependent",
      object: refOf(live),
      uid: live.metadata.uid ?? "",
    });
    const graph = new StepGraph();
    const detachments = this.#detachingTasks(removals);
    graph.stage("restored objects", reclaimTasks(this.#facts));
    graph.stage("needed Secrets", neededSecretTasks(this.#facts.effects));
    graph.stage("kept objects", detachments);
    const hooks = deleteHooksIn(this.#hooks.manifests);
    if (!this.#hooks.hasBegun) addDeleteHooks(graph, hooks, "before", new Set(this.#facts.live.keys()));
    addRemovals(graph, removals, ["custom resources"]);
    graph.stage("remaining custom resources", [
      ...this.#emptyingTasks(removals),
      ...this.#doomedOfSharedCrds().map(dependent),
    ]);
    graph.stage("what they owned", this.#collectingTasks(removals));
    const madeAtRunTime = runTimeExtensions.map(
      (live): Removal => ({ live, stage: "webhooks", task: dependent(live) }),
    );
    addRemovals(graph, [...removals, ...madeAtRunTime], ["webhooks"]);
    // A running operator may have put the owners back.
    const operators = detachments.length > 0 ? removals.filter(({ live }) => stopsByScaling(live)) : [];
    graph.stage(
      "stopped operators",
      operators.map(({ live }): Task => ({ action: "stop", object: refOf(live) })),
    );
    graph.stage("kept objects", detachments);
    addRemovals(graph, removals, WORKLOADS_AND_SUPPORT);
    graph.stage("PVCs and Leases", [...(withData ? operandClaims : []), ...this.#facts.leases].map(dependent));
    for (const claim of withData ? [] : operandClaims) this.#keep(claim, "it holds data; --delete-data deletes it");
    addRemovals(graph, removals, ["definitions"]);
    addDeleteHooks(graph, hooks, "after", new Set(this.#kept.keys()));
    addRemovals(graph, removals, ["namespaces"]);
    graph.stage("verification", [{ action: "verify-absence" }]);
    const kept = new Set(this.#kept.keys());
    const findings = uninstallFindings(this.#facts, this.#data, kept);
    // Without a choice about the data, that is the one thing to ask for.
    const isUndecided = this.#data === undefined && this.#facts.foreign.length > 0;
    if (!isUndecided) findings.push(...deleteHookFindings(this.#hooks.manifests, this.#facts, kept));
    return { objects: hooks, steps: graph.steps, findings, kept: [...this.#kept.values()] };
  }

  #removals(): Removal[] {
    const { live: objects, inventory, id } = this.#facts;
    const stageOf = stageRule([...objects.values()]);
    // A CRD stays for the objects that stay, so its fate is settled after theirs.
    const ordered = [...objects.values()].sort((a, b) => Number(isKind(a, CRD)) - Number(isKind(b, CRD)));
    return ordered.flatMap((live): Removal[] => {
      const entry = inventory.get(keyOf(live));
      const object = refOf(live);
      if (isKind(live, NAMESPACE) && object.name === id.namespace) return [];
      const stage = stageOf(live);
      if (entry?.shared && !belongsTo(live, id)) {
        if (isKind(live, CRD)) this.#keep(live, "another release made it");
        return [{ live, stage, task: { action: "unshare", object } }];
      }
      const why = whyNotOwn(live, id, this.#facts.installers) ?? this.#reasonToKeep(live);
      if (why !== undefined) this.#keep(live, why);
      return why === undefined
        ? [{ live, stage, task: { action: "delete", object, withData: this.#data === "delete" } }]
        : [];
    });
  }

  /** With consent, a CRD that stays loses its foreign objects too. */
  #emptyingTasks(removals: readonly Removal[]): Task[] {
    const going = new Set(removals.flatMap(({ live, task }) => (task.action === "delete" ? keyOf(live) : [])));
    const withData = this.#data === "delete";
    const holders = new Set(withData ? this.#facts.foreign.map(({ crd }) => crd) : []);
    return [...this.#facts.live.values()]
      .filter((live) => isKind(live, CRD) && !this.#isInUse(live))
      .filter((crd) => going.has(keyOf(crd)) || holders.has(crd.metadata.name))
      .map((crd) => ({ action: withData ? "delete-resources" : "await-no-resources", object: refOf(crd) }));
  }

  /** A shared CRD is not emptied, so these go one by one, while their operator still runs. */
  #doomedOfSharedCrds(): KubeObject[] {
    const { foreign, usedByOthers } = this.#facts;
    if (this.#data !== "delete") return [];
    return foreign.filter(({ crd: name }) => usedByOthers.has(keyOf({ ...CRD, name }))).map(({ object }) => object);
  }

  #doomedUids(removals: readonly Removal[]): Set<string | undefined> {
    const foreign = this.#data === "delete" ? this.#facts.foreign.map(({ object }) => object) : [];
    const own = removals.filter(({ task }) => task.action === "delete").map(({ live }) => live);
    return new Set([...own, ...foreign].map(({ metadata }) => metadata.uid));
  }

  #collectingTasks(removals: readonly Removal[]): Task[] {
    const doomed = this.#doomedUids(removals);
    const tasks: Task[] = [];
    const isOrphaned = (child: KubeObject): boolean =>
      !doomed.has(child.metadata.uid) &&
      !this.#kept.has(keyOf(child)) &&
      (child.metadata.ownerReferences ?? []).every(({ uid }) => doomed.has(uid));
    // A child may be a custom resource with children of its own.
    for (let orphans: KubeObject[]; (orphans = this.#facts.children.filter(isOrphaned)).length > 0; ) {
      for (const orphan of orphans) {
        doomed.add(orphan.metadata.uid);
        tasks.push({ action: "collect", object: refOf(orphan), uid: orphan.metadata.uid ?? "" });
      }
    }
    return tasks;
  }

  /** An operator often makes a default resource, with its own Deployment as the owner. */
  #detachingTasks(removals: readonly Removal[]): Task[] {
    const doomed = this.#doomedUids(removals);
    const known = [...this.#facts.live.values(), ...this.#facts.foreign.map(({ object }) => object)];
    return known.flatMap((live): Task[] => {
      const owners = (live.metadata.ownerReferences ?? []).map(({ uid }) => uid).filter((uid) => doomed.has(uid));
      return this.#kept.has(keyOf(live)) && owners.length > 0
        ? [{ action: "detach", object: refOf(live), owners }]
        : [];
    });
  }

  #isInUse(crd: KubeObject): boolean {
    return this.#facts.usedByOthers.has(keyOf(crd));
  }

  #reasonToKeep(live: KubeObject): string | undefined {
    if (asksToBeKept(live, "delete")) return "its annotation asks that it be kept";
    const averted = this.#averted.get(keyOf(live));
    if (isKind(live, CRD)) return this.#isInUse(live) ? undefined : (this.#reasonToKeepCrd(live) ?? averted);
    if (this.#data !== "delete" && isKind(live, PVC, VOLUME)) return "it holds data; --delete-data deletes it";
    return averted;
  }

  #reasonToKeepCrd(crd: KubeObject): string | undefined {
    const { kind, group } = crdShape(crd);
    const holdsKept = [...this.#kept.values()].some(({ object }) => groupKindOf(object) === `${kind}.${group}`);
    return holdsKept ? "some of its objects stay" : undefined;
  }

  #keep(live: KubeObject, reason: string): void {
    this.#kept.set(keyOf(live), { object: refOf(live), reason });
  }
}

/** The steps that remove a release. With an error among the findings, they must not run. */
export function planUninstall(
  facts: UninstallFacts,
  data: DataChoice | undefined,
  hooks: UninstallHooks = { manifests: [] },
): UninstallPlan {
  return new UninstallPlanner(facts, data, hooks).plan();
}
