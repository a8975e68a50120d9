import { crdShape } from "../../src/core/k8s/crd.js";
import { NAMESPACE } from "../../src/core/k8s/kinds.js";
import { fullNameOf, keyOf, refOf } from "../../src/core/k8s/object.js";
import { messageOf } from "../../src/core/primitives/errors.js";
import {
  type ApplyOptions,
  apply,
  type CheckResult,
  type Cluster,
  checkCluster,
  checkOffline,
  type Finding,
  type Finished,
  history,
  type KubeObject,
  type Ref,
  type ReleaseEvent,
  uninstall,
} from "../../src/engine/index.js";
import { disagreements, unreportedLabels } from "./agreement.js";
import { leftoversOf } from "./census.js";
import { type Course, courseOf, type Edge } from "./edges.js";
import { crdOf, createExamples, damageTo, type Examples, lostAtNextWrite } from "./examples.js";
import { ownFaultOf } from "./own-fault.js";
import { existing, Props, removeAll } from "./props.js";
import { objectsOf, type Scene, type Side } from "./scene.js";
import { askedFor } from "./stand-ins.js";
import type { Result, Stage, Tally } from "./tally.js";

const SETTINGS = { settleMs: 0, timeoutMs: 240_000 };

const PRUNED = "existing-object-field-pruned";

type Verdict = Pick<Result, "misses" | "manner">;
type Applied = Finished & { errors: Finding[] };

function missesOf({ outcome, message, errors = [] }: Finished & Partial<Applied>): string[] {
  if (outcome === "succeeded") return [];
  return [message, ...errors.slice(0, 3).map((error) => `${error.rule}: ${fullNameOf(error.object)} ${error.message}`)];
}

/** Takes one edge through the cluster, and leaves the cluster as it found it. */
export class Trial {
  readonly #cluster: Cluster;
  readonly #edge: Edge;
  readonly #scene: Scene;
  readonly #tally: Tally;
  readonly #props: Props;
  #examples: Examples = { present: [], unconvertible: 0 };
  #kept: Ref[] = [];

  constructor(cluster: Cluster, edge: Edge, scene: Scene, tally: Tally) {
    this.#cluster = cluster;
    this.#edge = edge;
    this.#scene = scene;
    this.#tally = tally;
    this.#props = new Props(cluster);
  }

  async run(): Promise<void> {
    const course = courseOf(this.#edge);
    if (await this.#stage("install", () => this.#install())) {
      const isClean = await this.#stage("uninstall", () => this.#uninstall());
      if (isClean && (await this.#stage("check", () => this.#check())) !== undefined) {
        if (course !== "none") await this.#stage(course, () => this.#upgrade(course));
        await this.#stage("teardown", () => this.#uninstall("delete"));
      }
    }
    await this.#sweep();
  }

  /** Records a stage's verdict and says whether it passed. Undefined if there was none, or the stage broke off. */
  async #stage(stage: Stage, work: () => Promise<Verdict | undefined>): Promise<boolean | undefined> {
    const { name: edge } = this.#edge;
    try {
      const verdict = await work();
      if (verdict) this.#tally.results.push({ edge, stage, ...verdict });
      return verdict && verdict.misses.length === 0;
    } catch (error) {
      this.#tally.results.push({ edge, stage, misses: [messageOf(error)] });
      return undefined;
    }
  }

  async #apply({ source }: Side, choices: ApplyOptions = {}): Promise<Applied> {
    const errors: Finding[] = [];
    const onEvent = (event: ReleaseEvent): void => {
      if (event.type === "finding" && event.severity === "error") errors.push(event);
    };
    return { ...(await apply(this.#cluster, this.#scene.id, source, { ...SETTINGS, ...choices, onEvent })), errors };
  }

  /** Checks a side against the cluster, once the stand-ins that it asks for are there. */
  async #checkProvided({ source, standIns }: Side): Promise<CheckResult> {
    const { name: release, namespace } = this.#scene.id;
    const check = (): Promise<CheckResult> => checkCluster(this.#cluster, source, { release, namespace });
    const result = await check();
    const wanted = askedFor(standIns, result.findings);
    if (wanted.length === 0) return result;
    this.#tally.helped.add(this.#edge.name);
    await this.#props.provide(wanted);
    return check();
  }

  async #install(): Promise<Verdict | undefined> {
    const { from } = this.#scene;
    if (from.standIns.length > 0) await this.#checkProvided(from);
    const applied = await this.#apply(from);
    const reason = applied.outcome === "refused" && (await ownFaultOf(this.#cluster, from, applied.errors));
    if (!reason) return { misses: await this.#shortfall(applied, from) };
    this.#tally.leftOut.push({ edge: this.#edge.name, reason });
    return undefined;
  }

  /** Why a side does not count as installed. Pawl's word alone is not enough. */
  async #shortfall(applied: Applied, { objects }: Side): Promise<string[]> {
    if (applied.outcome !== "succeeded") return missesOf(applied);
    const present = new Set((await existing(this.#cluster, objects)).map(keyOf));
    return objects.filter((object) => !present.has(keyOf(object))).map((object) => `${fullNameOf(object)} is absent`);
  }

  async #uninstall(data?: "delete"): Promise<Verdict> {
    const finished = await uninstall(this.#cluster, this.#scene.id, { ...SETTINGS, data });
    if (finished.outcome !== "succeeded") return { misses: missesOf(finished) };
    this.#kept = (finished.kept ?? []).map(({ object }) => object);
    const leftovers = await leftoversOf(this.#cluster, this.#scene, [...this.#kept, ...this.#props.refs]);
    const manner = this.#kept.length > 0 ? "of them kept something" : undefined;
    return { misses: leftovers.map((name) => `${name} is left`), manner };
  }

  async #check(): Promise<Verdict> {
    const { id, from, to } = this.#scene;
    const again = await this.#apply(from);
    if (again.outcome !== "succeeded")
      throw new Error(`the old side does not install again: ${missesOf(again).join(" ")}`);
    const { present, unconvertible } = (this.#examples = await createExamples(this.#cluster, from, id.namespace));
    this.#tally.examples.present += present.length;
    this.#tally.examples.unconvertible += unconvertible;
    const live = await this.#checkProvided(to);
    const offline = await checkOffline(from.source, to.source, {
      release: id.name,
      namespace: id.namespace,
      kubeVersion: await this.#cluster.version(),
      objects: present.map(({ submitted }) => submitted),
    });
    const labels = this.#edge.labels.filter((label) => unconvertible === 0 || !label.startsWith("existing-object"));
    return { misses: [...disagreements(offline, live), ...unreportedLabels(labels, live)] };
  }

  async #upgrade(course: Exclude<Course, "none">): Promise<Verdict> {
    const { to } = this.#scene;
    if (course !== "migrate") await this.#removeUnconvertible();
    const before = await this.#editions();
    const applied = await this.#apply(to, { repair: course !== "upgrade" });
    const foretellsLoss = applied.errors.length > 0 && applied.errors.every(({ rule }) => rule === PRUNED);
    if (course === "upgrade" && foretellsLoss) return this.#upgradeDespite(applied.errors);
    if (course === "migrate" && applied.outcome === "refused") {
      const after = await this.#editions();
      const changed = [
        ...before.filter((one) => !after.includes(one)),
        ...after.filter((one) => !before.includes(one)),
      ];
      return { misses: changed.map((one) => `a refusal changed ${one}`), manner: "refused" };
    }
    const misses = await this.#shortfall(applied, to);
    if (misses.length > 0) return { misses };
    const damage = await damageTo(this.#cluster, this.#examples.present, to);
    return { misses: damage, manner: course === "migrate" ? "upgraded" : undefined };
  }

  /** The label speaks of the upgrade alone. An example may still lose a field later, and the server has to show that. */
  async #upgradeDespite(foretold: readonly Finding[]): Promise<Verdict> {
    const { to } = this.#scene;
    const misses = await this.#shortfall(await this.#apply(to, { waivers: [{ rule: PRUNED }] }), to);
    if (misses.length > 0) return { misses };
    const lost = await lostAtNextWrite(this.#cluster, this.#examples.present);
    const named = foretold.map(({ object, path }) => `${fullNameOf(object)} has lost .${path}`);
    return {
      misses: [
        ...named.filter((loss) => !lost.includes(loss)).map((loss) => `false alarm: ${loss}`),
        ...lost.filter((loss) => !named.some((name) => loss.startsWith(name))),
      ],
      manner: "of them with a waiver, for a field that the server then did prune from an example",
    };
  }

  /** No conversion webhook answers in a sandbox, so an object whose storage version changes could not be read again. */
  async #removeUnconvertible(): Promise<void> {
    const isStranded = (object: KubeObject): boolean => {
      const [before, after] = [this.#scene.from, this.#scene.to].map((side) => crdOf(side, object));
      const storageOf = (crd: KubeObject): unknown => crdShape(crd).versions.find(({ storage }) => storage)?.name;
      return !!before && !!after && crdShape(after).convertsByWebhook && storageOf(before) !== storageOf(after);
    };
    const stranded = this.#examples.present.map(({ stored }) => stored).filter(isStranded);
    await removeAll(this.#cluster, stranded);
    this.#examples.present = this.#examples.present.filter(({ stored }) => !stranded.includes(stored));
  }

  /** The edition of each object of the edge, and of the ledger. A controller's status moves only the resource version. */
  async #editions(): Promise<string[]> {
    const refs = [...objectsOf(this.#scene), ...this.#examples.present.map(({ stored }) => stored)];
    const editionOf = (object: KubeObject): string => {
      const { uid, generation, resourceVersion } = object.metadata;
      return `${fullNameOf(object)} (${uid}, ${generation ?? resourceVersion})`;
    };
    const revisions = await history(this.#cluster, this.#scene.id);
    return [...(await existing(this.#cluster, refs)).map(editionOf), `the ledger (${revisions.length} revisions)`];
  }

  /** Removes the props and what was kept, and after a miss whatever else would get in a later edge's way. */
  async #sweep(): Promise<void> {
    const home = { ...NAMESPACE, name: this.#scene.id.namespace };
    const outside = objectsOf(this.#scene).filter(({ metadata }) => metadata.namespace !== home.name);
    const refs = [home, ...outside.map(refOf), ...this.#kept, ...this.#props.refs];
    const stuck = await removeAll(this.#cluster, refs).catch((error: unknown) => [messageOf(error)]);
    if (stuck.length > 0)
      this.#tally.results.push({
        edge: this.#edge.name,
        stage: "teardown",
        misses: stuck.map((name) => `cannot remove ${name}`),
      });
  }
}
