import { expect } from "vitest";
import { CRD, DEPLOYMENT, PVC, SECRET, STATEFUL_SET } from "../../../../src/core/k8s/kinds.js";
import { nameOf, refOf } from "../../../../src/core/k8s/object.js";
import { UnknownReleaseError } from "../../../../src/core/release/release.js";
import * as pawl from "../../../../src/engine/index.js";
import { Random } from "../../../core/schema/random.js";
import { writeChart } from "../apply/charts.js";
import { claim, crd, widget } from "../apply/objects.js";
import { eventually, type Scene, test } from "../apply/scene.js";
import { loseLedger, objectsIn, restoreFromBackup, wipe } from "./backup.js";
import { ownedBy } from "./objects.js";
import { DEFAULTS, someValues, templateFor, type Values } from "./shop-chart.js";

const FIRST = Number(process.env.PAWL_TEST_FIRST_SEED ?? 1);
const COUNT = Number(process.env.PAWL_TEST_SEEDS ?? 12);
const LANES = 4;
const STEPS = 8;
/** On a PVC: what was written to it. It is the password in force at the time, where a database wrote it. */
const WRITTEN = "model.test/written";

/** The data in a namespace, as read from the cluster with none of pawl's own logic. */
interface Holdings {
  claims: Map<string, string>;
  resources: string[];
  token: string | undefined;
  passwords: string[];
  /** The PVC that the database's first pod mounts, and the password that it is given. */
  database?: { claim: string | undefined; password: string | undefined };
}

const isStanding = ({ metadata }: any) => !metadata.deletionTimestamp;

class Sequence {
  readonly log: string[] = [];
  readonly #scene: Scene;
  readonly #random: Random;
  readonly #widgets: { apiVersion: string; kind: string };
  #defaults: Values;
  #flags: Values = {};
  #serial = 0;

  constructor(scene: Scene, seed: number) {
    this.#scene = scene;
    this.#random = new Random(seed);
    this.#widgets = { apiVersion: `${scene.group}/v1`, kind: "Widget" };
    this.#defaults = { ...DEFAULTS, ...someValues(this.#random, 8) };
  }

  async run(): Promise<void> {
    const { admin, home } = this.#scene;
    const steps = [
      ...this.#random.times(3, () => () => this.#editSource()),
      () => this.#setFlag(),
      () => this.#setFlag(),
      () => this.#dropFlag(),
      () => this.#apply("apply with no flags", {}),
      () => this.#rollBack(),
      () => this.#rollBack(),
      () => this.#uninstall(),
      () => (this.log.push("restore"), restoreFromBackup(admin, home, [this.#widgets])),
      () => (this.#random.chance(0.4) ? (this.log.push("lose the ledger"), loseLedger(admin, home)) : this.#use()),
      () => this.#use(),
    ];
    await this.#apply(`install ${JSON.stringify(this.#defaults)}`, {});
    await this.#use();
    for (let count = 0; count < STEPS; count++) await this.#random.pick(steps)();
    await wipe(admin, home, [this.#widgets]);
  }

  #editSource(): Promise<void> {
    const edit = someValues(this.#random, 1 + this.#random.below(2));
    Object.assign(this.#defaults, edit);
    return this.#apply(`edit ${JSON.stringify(edit)}`, this.#random.chance(0.5) ? this.#flags : {});
  }

  #setFlag(): Promise<void> {
    Object.assign(this.#flags, someValues(this.#random, 2));
    return this.#apply("set flags", this.#flags);
  }

  #dropFlag(): Promise<void> {
    this.#flags = Object.fromEntries(this.#random.some(Object.entries(this.#flags), 0.5));
    return this.#apply("drop flags", this.#flags);
  }

  async #apply(what: string, flags: Values): Promise<void> {
    const { admin, id, group } = this.#scene;
    const chart = await writeChart(this.#scene, "1.0.0", templateFor(group), JSON.stringify(this.#defaults));
    await this.#scene.write("shop-1.0.0/crds/widgets.yaml", JSON.stringify(crd(group)));
    const source = await pawl.openSource(chart, { setValues: Object.entries(flags).map((pair) => pair.join("=")) });
    await this.#operate(`${what} ${JSON.stringify(flags)}`, (options) => pawl.apply(admin, id, source, options));
  }

  async #rollBack(): Promise<void> {
    const { admin, id } = this.#scene;
    const revisions = await pawl.history(admin, id).catch(() => []);
    const { revision } = this.#random.pick(revisions) ?? {};
    if (revision)
      await this.#operate(`roll back to ${revision}`, (options) => pawl.rollback(admin, id, { ...options, revision }));
  }

  async #uninstall(): Promise<void> {
    const { admin, id } = this.#scene;
    const data = this.#random.pick([undefined, "keep", "keep", "delete"] as const);
    const remove = (options: pawl.UninstallOptions) =>
      pawl.uninstall(admin, id, { ...options, data }).catch((error: unknown) => {
        if (!(error instanceof UnknownReleaseError)) throw error;
        return { outcome: "refused" as const, message: error.message };
      });
    const outcome = await this.#operate(`uninstall, data: ${data}`, remove, data === "delete");
    if (outcome === "succeeded") expect((await this.#list(DEPLOYMENT, STATEFUL_SET)).map(nameOf)).toEqual([]);
  }

  /** What users and the operator do between two operations. */
  async #use(): Promise<void> {
    const { admin, home } = this.#scene;
    const objects = await this.#list(DEPLOYMENT, SECRET, this.#widgets);
    const find = (name: string) => objects.find(({ metadata }) => metadata.name === name);
    const create = (object: any) => admin.create(this.#scene.placed(object), { fieldManager: "someone" });
    const [main, operator, tokens] = ["main", "operator", "tokens"].map(find);
    const name = `user-${++this.#serial}`;
    const [makesResource, isOwned, makesClaim, fills] = this.#random.times(4, () => this.#random.chance(0.5));
    this.log.push(`use ${JSON.stringify({ makesResource, isOwned, makesClaim, fills })}`);
    if (makesResource && (await admin.get({ ...CRD, name: `widgets.${this.#scene.group}` }))) {
      const mine = widget(this.#scene.group, name);
      const made = await create(operator && isOwned ? ownedBy(mine, operator) : mine);
      if (makesClaim) await create(ownedBy(claim(`${name}-files`), made));
    } else if (makesClaim && main) await create(ownedBy(claim(name), main));
    const patch = { type: "merge" as const, body: { stringData: { token: name } } };
    if (fills && tokens)
      await admin.patch({ ...SECRET, namespace: home, name: "tokens" }, patch, { fieldManager: "someone" });
  }

  async #list(...kinds: { apiVersion: string; kind: string }[]): Promise<any[]> {
    return (await objectsIn(this.#scene.admin, this.#scene.home, kinds)).filter(isStanding);
  }

  /** Every PVC has been written to by the time that it is looked at. */
  async #holdings(): Promise<Holdings> {
    const objects = await this.#list(PVC, SECRET, DEPLOYMENT, STATEFUL_SET, this.#widgets);
    const ofKind = (kind: string) => objects.filter((object) => object.kind === kind);
    const dataOf = (name: string) => ofKind("Secret").find(({ metadata }) => metadata.name === name)?.data;
    const workload = objects.find(({ spec }) => spec?.template?.spec.containers[0].envFrom);
    const { volumes, containers } = workload?.spec.template.spec ?? {};
    const template = workload?.spec.volumeClaimTemplates?.[0].metadata.name;
    const database = workload && {
      claim: template ? `${template}-${workload.metadata.name}-0` : volumes[0].persistentVolumeClaim?.claimName,
      password: dataOf(containers[0].envFrom[0].secretRef.name)?.password,
    };
    const claims = new Map<string, string>();
    for (const each of ofKind("PersistentVolumeClaim")) {
      const { name, annotations = {} } = each.metadata;
      const written = annotations[WRITTEN] ?? (name === database?.claim ? database.password : `data ${++this.#serial}`);
      const patch = { type: "merge" as const, body: { metadata: { annotations: { [WRITTEN]: written } } } };
      if (!annotations[WRITTEN]) await this.#scene.admin.patch(refOf(each), patch, { fieldManager: "kube-model" });
      claims.set(name, written);
    }
    return {
      claims,
      resources: ofKind("Widget")
        .map(({ metadata }) => metadata.name)
        .filter((name) => name !== "main"),
      token: dataOf("tokens")?.token || undefined,
      passwords: ofKind("Secret").flatMap(({ data }) => data?.password ?? []),
      database,
    };
  }

  /** The garbage collector works after pawl has ended, so an object whose owners have gone counts as deleted. */
  async #expectNoOrphans(): Promise<void> {
    const objects = await this.#list(PVC, DEPLOYMENT, STATEFUL_SET, { apiVersion: "v1", kind: "Pod" }, this.#widgets);
    const uids = new Set(objects.map(({ metadata }) => metadata.uid));
    const orphans = objects.filter(
      ({ kind, metadata }) => kind !== "Pod" && metadata.ownerReferences?.every(({ uid }: any) => !uids.has(uid)),
    );
    expect(orphans.map(nameOf), "left to the garbage collector").toEqual([]);
  }

  async #savedValues(): Promise<string[]> {
    const { admin, id } = this.#scene;
    const values: string[] = [];
    for (const { name } of await pawl.listSaved(admin, id))
      for await (const { data } of pawl.savedObjects(admin, id, name))
        values.push(...Object.values<string>(data ?? {}));
    return values;
  }

  async #expectNothingLost(before: Holdings): Promise<void> {
    await this.#expectNoOrphans();
    const after = await this.#holdings();
    expect([...after.claims], "PVCs").toEqual(expect.arrayContaining([...before.claims]));
    expect(after.resources, "users' resources").toEqual(expect.arrayContaining(before.resources));
    if (before.token && after.token !== before.token)
      expect(await this.#savedValues(), "copies").toContain(before.token);
    const { claim: mounted = "", password } = before.database ?? {};
    if (before.claims.has(mounted)) {
      if (after.database) expect(after.database, "the database").toEqual(before.database);
      else expect(after.passwords, "the key to the data that stays").toContain(password);
    }
    // A database that returns to data must bring the password that opens it, if that was kept.
    const written = before.claims.get(after.database?.claim ?? "");
    if (!before.database && written && before.passwords.includes(written))
      expect(after.passwords, "the key to the data that is mounted again").toContain(written);
  }

  async #operate(
    what: string,
    operation: (options: pawl.ApplyOptions) => Promise<pawl.Finished>,
    deletesData = false,
  ): Promise<string> {
    const consents = this.#random.chance(0.15);
    const rules = [
      ...this.#random.some(["unexpected-prune", "values-unknown"], 0.8),
      ...(consents ? ["data-at-stake"] : []),
    ];
    const before = await this.#holdings();
    const findings: pawl.Finding[] = [];
    const { outcome, message } = await operation({
      settleMs: 0,
      timeoutMs: 120_000,
      repair: this.#random.chance(0.8),
      waivers: rules.map((rule) => ({ rule })),
      onEvent: (event) => event.type === "finding" && findings.push(event),
    });
    this.log.push(`${what}, waiving [${rules.join()}]: ${message}`);
    expect(outcome).not.toBe("failed");
    const hasConsent = deletesData || findings.some(({ rule, waived }) => rule === "data-at-stake" && waived);
    if (outcome === "refused" || !hasConsent) await this.#expectNothingLost(before);
    else await eventually(() => this.#expectNoOrphans());
    return outcome;
  }
}

const lanes = Array.from({ length: LANES }, (_, lane) =>
  Array.from({ length: COUNT }, (_, index) => FIRST + index).filter((seed) => seed % LANES === lane),
);

test.for(lanes.map((seeds, lane) => ({ seeds, lane })))(
  "no random sequence deletes, strands or replaces data without consent (lane $lane)",
  { timeout: 120_000 + COUNT * 60_000 },
  async ({ seeds }, { scene }) => {
    const failures: string[] = [];
    for (const seed of seeds) {
      const sequence = new Sequence(scene, seed);
      await sequence.run().catch(async (error: any) => {
        failures.push([`Seed ${seed}:`, ...sequence.log, String(error.stack).slice(0, 600)].join("\n  "));
        console.error(failures.at(-1));
        await wipe(scene.admin, scene.home, [{ apiVersion: `${scene.group}/v1`, kind: "Widget" }]);
      });
    }
    expect(failures.length, failures.join("\n")).toBe(0);
  },
);
