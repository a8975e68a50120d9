import { Policy } from "../checks/permissions/policy.js";
import { type HookPhase, hookOf, isArgoHook, isDeclaredMigration } from "../k8s/hooks.js";
import { runsOnce } from "../k8s/jobs.js";
import { SERVICE } from "../k8s/kinds.js";
import { groupOf, type KubeObject, keyOf, refOf } from "../k8s/object.js";
import { accountOf, isWorkload } from "../k8s/workload.js";
import { groupBy } from "../primitives/index.js";
import { stringsAt } from "../primitives/json.js";
import { backendsOf } from "../release/backends.js";
import { belongsTo } from "../release/ownership/labels.js";
import type { PayloadInfo } from "../release/payload.js";
import { pruneCandidatesOf } from "../release/prune-candidates.js";
import type { Manifest } from "../release/release.js";
import { holdsData } from "../release/retention.js";
import type { Plan, PlannedObject, Task } from "../release/step.js";
import { NO_REPAIRS, type PlanInput } from "./input.js";
import { neededSecretTasks, reclaimTasks } from "./marks.js";
import { conversionChain, type Pause, pauseFor, stoppingTask } from "./migration.js";
import { ObjectTasks } from "./object-tasks.js";
import { confirmationTasks } from "./permissions.js";
import { removalTask } from "./recreation.js";
import { addRemovals, type Removal, WORKLOADS_AND_SUPPORT } from "./removal.js";
import { addRunLevels, type Item } from "./run-levels.js";
import { savingTasks } from "./saving.js";
import { STAGES, type Stage, stageRule } from "./stages.js";
import { type Chain, StepGraph } from "./step-graph.js";
import { chainsOf, type Member, type Phase, wavesOf } from "./waves.js";

class Planner {
  readonly #input: PlanInput;
  readonly #graph = new StepGraph();
  readonly #objects: PlannedObject[];
  readonly #pause: Pause;
  readonly #tasks: ObjectTasks;
  readonly #stageOf: (object: KubeObject) => Stage;
  readonly #waves: (phase: Phase) => Member[][];
  /** The objects of the waves that are planned so far, without the hooks that are deleted again. */
  #applied: KubeObject[] = [];
  readonly #awaitedBackends = new Set<string>();

  constructor(input: PlanInput) {
    const { release, facts, operation, runsHooks, repairs: { migrations } = NO_REPAIRS } = input;
    this.#input = input;
    this.#objects = release.manifests.map((given) => {
      const { lineOf: _, ...manifest } = given;
      return { ...manifest, shared: facts.shared.has(keyOf(manifest.object)) || undefined };
    });
    this.#pause = pauseFor(migrations, facts);
    this.#tasks = new ObjectTasks(input, this.#objects, this.#pause);
    this.#stageOf = stageRule([...this.#objects.map(({ object }) => object), ...facts.live.values()]);
    const migrates = (object: KubeObject): boolean => migrations.some(({ crd }) => keyOf(crd) === keyOf(object));
    this.#waves = wavesOf(this.#objects, runsHooks ? operation : undefined, migrates);
  }

  plan(): Plan {
    const {
      release: { payload },
      facts,
    } = this.#input;
    this.#graph.stage("restored objects", reclaimTasks(facts));
    this.#graph.stage("saved Secrets", savingTasks(this.#input));
    this.#addAdoption();
    this.#graph.stage("needed Secrets", neededSecretTasks(facts.effects));
    this.#addMigrationPrelude();
    if (payload) this.#addPayload(payload);
    else this.#addStages();
    this.#graph.stage("reattached dependents", this.#input.reattachments ?? []);
    this.#graph.stage("trimmed permissions", this.#tasks.trims);
    this.#addPostHooks();
    this.#graph.stage("verification", [{ action: "verify" }]);
    return { objects: this.#objects, steps: this.#graph.steps, payload };
  }

  /** Plain Helm runs its post hooks without waiting, so a chart's pods may wait for one, as for a migration. */
  #addPostHooks(): void {
    const [graph, hooks] = [
      this.#graph,
      this.#waves("after")
        .flat()
        .map(({ object }) => object),
    ];
    const rollouts = graph.steps.filter((step) => {
      const isWrite = step.action === "create" || step.action === "update" || step.action === "unchanged";
      const object = isWrite ? this.#objects[step.index]?.object : undefined;
      return object !== undefined && isWorkload(object);
    });
    if (rollouts.length === 0 || !this.#mayRunEarly(hooks)) return this.#addPhase("after");
    const { frontier } = graph;
    graph.stage("post hooks", [
      { action: "checkpoint", title: "post hooks", orOnceStalled: rollouts.map(({ id }) => id) },
    ]);
    this.#addPhase("after");
    graph.advance("post hooks", [...graph.frontier, ...frontier]);
  }

  /** Webhooks and the release's own custom resources come after its workloads, and a hook may be there to edit them. */
  #mayRunEarly(hooks: readonly KubeObject[]): boolean {
    const isLate = (object: KubeObject): boolean => ["webhooks", "custom resources"].includes(this.#stageOf(object));
    const late = new Set(this.#applied.filter(isLate).map(({ apiVersion }) => groupOf(apiVersion)));
    const policy = Policy.of(this.#input.release);
    const groups = hooks
      .filter(isWorkload)
      .flatMap((job) => policy.rolesGrantedTo(accountOf(job)))
      .flatMap(({ rules = [] }) => rules.flatMap((rule) => stringsAt(rule, "apiGroups")));
    const needsLate = hooks.some(isLate) || groups.some((group) => late.has(group) || (group === "*" && late.size > 0));
    return hooks.length > 0 && !hooks.some(isArgoHook) && !needsLate;
  }

  #addStages(): void {
    const removals = this.#removals();
    for (const wave of this.#waves("first")) this.#addWave(wave);
    this.#addPhase("before");
    const droppedWebhooks = removals.filter(({ stage }) => stage === "webhooks").map(({ task }) => task);
    this.#addPhase("during", droppedWebhooks);
    addRemovals(this.#graph, removals, ["custom resources", ...WORKLOADS_AND_SUPPORT, "definitions", "namespaces"]);
  }

  #addPayload({ deletions }: PayloadInfo): void {
    const { release, facts, operation, runsHooks } = this.#input;
    const removals = new Map(this.#removals().map(({ live, task }) => [keyOf(live), task]));
    const itemOf = ({ object, slot = { position: 0 } }: Manifest, chain: Chain): Item => {
      return { object, slot, chain, live: facts.live.get(keyOf(object)) };
    };
    const items = release.manifests.map((manifest, index) =>
      itemOf(manifest, this.#tasks.chainFor({ object: manifest.object, index })),
    );
    for (const deletion of deletions) {
      const task = removals.get(keyOf(deletion.object));
      if (task) items.push(itemOf(deletion, [task]));
      removals.delete(keyOf(deletion.object));
    }
    addRunLevels(this.#graph, items, operation === "install" ? "install" : runsHooks ? "upgrade" : "correct-drift");
    this.#graph.stage("withdrawn marks", [...removals.values()]);
  }

  #removals(): Removal[] {
    return pruneCandidatesOf(this.#input.release, this.#input.facts).flatMap(({ live, fate }) =>
      fate === "delete" || fate === "unshare"
        ? [{ live, stage: this.#stageOf(live), task: { action: fate, object: refOf(live) } }]
        : [],
    );
  }

  #addAdoption(): void {
    const { adoption, facts, release } = this.#input;
    if (!adoption) return;
    // The record goes first: until then, `helm uninstall` would delete whatever it lists.
    const retirements = adoption.helmRecords.map(
      ({ helmRelease, newest: object }): Chain => [
        { action: "save-helm-record", object, helmRelease },
        { action: "retire-helm-record", object, helmRelease },
      ],
    );
    this.#graph.stage("Helm's record", retirements);
    const wanted = new Set(release.manifests.map(({ object }) => keyOf(object)));
    const createOnly = new Set(
      release.manifests.flatMap(({ object, slot }) => (slot?.createOnly ? keyOf(object) : [])),
    );
    const foreign = [...facts.live].filter(
      ([key, live]) =>
        (wanted.has(key) || facts.inventory.get(key)?.inherited) &&
        !facts.shared.has(key) &&
        !createOnly.has(key) &&
        !belongsTo(live, facts.id),
    );
    const adopt = ([, live]: [unknown, KubeObject]): Task => ({
      action: "adopt",
      object: refOf(live),
      uid: live.metadata.uid ?? "",
    });
    this.#graph.stage("adoption", foreign.map(adopt));
  }

  #addMigrationPrelude(): void {
    const repairs = this.#input.repairs ?? NO_REPAIRS;
    const { operators, webhooks } = this.#pause;
    const { migrations } = repairs;
    const crds = [...migrations.map(({ crd }) => crd), ...(this.#input.atRisk ?? [])];
    const saved = new Map(crds.map((crd) => [crd.name, crd]));
    this.#graph.stage(
      "saved resources",
      [...saved.values()].map((object): Task => ({ action: "save-resources", object })),
    );
    this.#graph.stage("conversion", migrations.map(conversionChain));
    this.#graph.stage(
      "paused webhooks",
      webhooks.map((live) => removalTask(live, repairs)),
    );
    this.#graph.stage(
      "stopped operators",
      operators.map((live) => stoppingTask(live, repairs)),
    );
  }

  #addPhase(phase: HookPhase, droppedWebhooks: readonly Task[] = []): void {
    const waves = this.#waves(phase);
    for (const wave of waves.slice(0, -1)) this.#addWave(wave);
    this.#addWave(waves.at(-1) ?? [], droppedWebhooks);
    const staying = new Set(this.#applied.filter((object) => !hookOf(object)).map(keyOf));
    const spent = waves
      .flat()
      .filter(({ object }) => hookOf(object)?.deleteOnSuccess && !holdsData(object) && !staying.has(keyOf(object)));
    this.#graph.stage(
      "spent hooks",
      spent.map(({ object }): Task => ({ action: "delete", object: refOf(object) })),
    );
    this.#applied = this.#applied.filter((applied) => !spent.some(({ object }) => object === applied));
  }

  /** A dropped webhook goes before the custom resources come, since with its server changed it would refuse them. */
  #addWave(members: readonly Member[], droppedWebhooks: readonly Task[] = []): void {
    const objects = members.map(({ object }) => object);
    const byStage = groupBy(members, ({ object }) => this.#stageOf(object));
    const besides: Partial<Record<Stage, readonly Task[]>> = {
      configuration: confirmationTasks(objects, this.#applied, this.#input.facts),
      autoscalers: this.#answerTasks(objects),
      webhooks: droppedWebhooks,
    };
    for (const stage of STAGES) {
      const [early, late] = this.#aroundMigrations(byStage.get(stage) ?? []);
      this.#graph.stage("migrations", this.#chainsFor(early));
      this.#graph.stage(stage, [...this.#chainsFor(late), ...(besides[stage] ?? [])]);
    }
    this.#applied.push(...objects);
  }

  /** A workload that runs already is rolled only after the migrations. A new one may be the database that they need. */
  #aroundMigrations(members: readonly Member[]): [Member[], readonly Member[]] {
    if (!members.some(({ object }) => isDeclaredMigration(object))) return [[], members];
    const waits = ({ object }: Member): boolean =>
      isWorkload(object) &&
      !runsOnce(object) &&
      this.#input.facts.live.has(keyOf(object)) &&
      !this.#pause.operators.some((stopped) => keyOf(stopped) === keyOf(object));
    return [members.filter((member) => !waits(member)), members.filter(waits)];
  }

  #chainsFor(members: readonly Member[]): Chain[] {
    return chainsOf(members, (member) => this.#tasks.chainFor(member));
  }

  /** Each server is awaited once, as soon as its caller and every workload have had their wave. */
  #answerTasks(arriving: readonly KubeObject[]): Task[] {
    const { facts } = this.#input;
    const applied = [...this.#applied, ...arriving];
    const keys = new Set(applied.map(keyOf));
    const servers = this.#objects
      .map(({ object }) => object)
      .filter((object) => isWorkload(object) && !runsOnce(object) && !hookOf(object));
    if (servers.some((server) => !keys.has(keyOf(server)))) return [];
    const changes = (object: KubeObject): boolean =>
      !facts.upToDate.has(keyOf(object)) || this.#pause.operators.length > 0;
    return (servers.some(changes) ? applied : applied.filter(changes))
      .flatMap(backendsOf)
      .flatMap(({ backend }): Task[] => {
        const service = { ...SERVICE, namespace: backend.namespace, name: backend.name };
        const address = `${keyOf(service)}:${backend.port}`;
        if (!keys.has(keyOf(service)) || this.#awaitedBackends.has(address)) return [];
        this.#awaitedBackends.add(address);
        return [{ action: "await-answer", object: service, backend }];
      });
  }
}

/** The steps that bring the cluster from `facts` to `release`. */
export function planRelease(input: PlanInput): Plan {
  return new Planner(input).plan();
}

/** Whether running it would only confirm that all is as it should be. */
export function writesNothing({ steps }: Plan): boolean {
  return steps.every(({ action }) => action === "unchanged" || action === "checkpoint" || action === "verify");
}
