import { describe, expect } from "vitest";
import { CRD } from "../../../../src/core/k8s/kinds.js";
import type { KubeObject } from "../../../../src/core/k8s/object.js";
import { type Bakery, eventually, MANY_RUNS, test } from "./bakery.js";
import { COUNT, CRASHES, mapOf, ownedBy, TEXT, V1, V1_TO_V2, V2, version } from "./ovens.js";

const OLD_SPEC = { image: "rye", heat: 200, fan: 3 };
const NEW_SPEC = { operand: { image: "rye" }, heat: 3, fan: 200 };

const first = (bakery: Bakery) => [bakery.crd(), ...bakery.permissions(), bakery.operator()];
const second = (bakery: Bakery, annotations = {}) => [
  bakery.crd([V2]),
  ...bakery.permissions(),
  bakery.operator({ tag: "2.0.0", annotations }),
];

async function installWithOvens(bakery: Bakery, count: number, more: KubeObject[] = []): Promise<KubeObject[]> {
  await bakery.apply([...first(bakery), ...more]);
  const make = async (index: number) => {
    const { object } = await bakery.cluster.apply(bakery.oven(`oven-${index}`, OLD_SPEC), { fieldManager: "user" });
    return bakery.edit(object, { status: { phase: "Hot" } }, "status");
  };
  await bakery.cluster.discover({ refresh: true });
  return Promise.all(Array.from({ length: count }, (_, index) => make(index)));
}

async function expectMigrated(bakery: Bakery, ovens: KubeObject[], inVersion = "v2", spec: object = NEW_SPEC) {
  await bakery.cluster.discover({ refresh: true });
  for (const { metadata } of ovens) {
    const oven = await bakery.get(bakery.oven(metadata.name, {}, {}, inVersion));
    expect([oven.metadata.uid, oven.spec, oven.status]).toEqual([metadata.uid, spec, { phase: "Hot" }]);
    expect(JSON.stringify(oven.metadata)).not.toMatch(/pawl-migration|pawl.dev\/migrated/);
  }
  const crd = await bakery.get({ ...CRD, name: bakery.crdName });
  expect([crd.status.storedVersions, crd.spec.versions.length]).toEqual([[inVersion], 1]);
}

async function copiesOf(bakery: Bakery): Promise<{ name: string; count: number }[]> {
  return JSON.parse((await bakery.succeeds("saved", "list", "app")).stdout);
}

describe.concurrent("a dropped stored version, with no converter", () => {
  test("is mapped, and its objects keep their UIDs, their children and their field managers", async ({ bakery }) => {
    const ovens = await installWithOvens(bakery, 30, [bakery.service(), bakery.webhook("shipped")]);
    const child = await bakery.create(bakery.settings("child", {}, ownedBy(ovens[0] as KubeObject)));
    await bakery.edit(bakery.operator(), { spec: { replicas: 2 } });
    const source = bakery.source([...second(bakery), bakery.service(), bakery.webhook("shipped")]);

    const seenAtWrites = new Set<string>();
    let hasMeddled = false;
    const upgrade = await bakery.watched(["apply", "app", source, ...bakery.converting(V1_TO_V2)], async (request) => {
      if (request.method !== "PUT" || request.query.dryRun || !request.path.endsWith("/ovens/oven-7")) return;
      const [pods, webhook] = [await bakery.podUids(), await bakery.get(bakery.webhook("shipped"))];
      seenAtWrites.add(`${pods.length} pods, webhook ${webhook !== undefined}`);
      if (!hasMeddled) await bakery.edit(bakery.oven("oven-7"), { metadata: { labels: { late: "yes" } } });
      hasMeddled = true;
    });

    expect(upgrade.finished?.outcome).toBe("succeeded");
    expect((await bakery.get(bakery.oven("oven-7", {}, {}, "v2"))).metadata.labels).toEqual({ late: "yes" });
    expect([...seenAtWrites]).toEqual(["0 pods, webhook false"]);
    await expectMigrated(bakery, ovens);
    const operator = await bakery.get(bakery.operator());
    expect([operator.status.readyReplicas, Object.keys(operator.metadata.annotations).join()]).toEqual([
      2,
      expect.not.stringContaining("pawl"),
    ]);
    expect(await bakery.get(bakery.webhook("shipped"))).toBeDefined();
    const edited = bakery.oven("oven-1", { ...NEW_SPEC, operand: { image: "spelt" } }, {}, "v2");
    expect((await bakery.cluster.apply(edited, { fieldManager: "user" })).object.spec).toEqual(edited.spec);
    expect((await bakery.get(child)).metadata.ownerReferences).toMatchObject([{ apiVersion: `${bakery.group}/v2` }]);
    expect((await bakery.watched(["apply", "app", source, ...bakery.converting(V1_TO_V2)])).writes).toEqual([]);
  });

  test.for([
    { what: "stored", before: [V1], flags: ["--repair"] },
    {
      what: "served",
      before: [
        { ...V1, storage: false },
        { ...V1, name: "v2" },
      ],
      flags: [],
    },
  ])("goes as a $what version only once no owner reference names it", async ({ before, flags }, { bakery }) => {
    await bakery.apply([bakery.crd(before)]);
    const owner = await bakery.create(bakery.oven("one", {}, {}, `v${before.length}`));
    const child = await bakery.create(
      bakery.settings("child", {}, ownedBy({ ...owner, apiVersion: `${bakery.group}/v1` })),
    );
    const source = bakery.source([bakery.crd([{ ...V1, name: "v2" }])]);

    const namedAtDrop = new Set<string>();
    await bakery.watched(["apply", "app", source, ...flags], async ({ path, query, body }) => {
      const isDrop = path.endsWith(bakery.crdName) && !query.dryRun && (body as any)?.spec?.versions.length === 1;
      if (isDrop) namedAtDrop.add((await bakery.get(child)).metadata.ownerReferences[0].apiVersion);
    });

    expect([...namedAtDrop]).toEqual([`${bakery.group}/v2`]);
  });

  test("killed at its writes, loses no field and maps no object twice", MANY_RUNS, async ({ bakery }) => {
    const served = [bakery.service(), bakery.webhook("shipped")];
    const ovens = await installWithOvens(bakery, 2, served);
    const args = ["apply", "app", bakery.source([...second(bakery), ...served]), ...bakery.converting(V1_TO_V2)];
    let round = 0;
    const writeThroughOldVersion = async () => {
      const label = { metadata: { labels: { round: String(++round % 2) } } };
      const { spec } = await bakery.get({ ...CRD, name: bakery.crdName });
      if (spec.versions.length > 1) await bakery.edit(bakery.oven("oven-0"), label);
    };

    const { finished, points } = await bakery.killedAtWrites(args, writeThroughOldVersion);

    expect([finished?.outcome, await bakery.states()]).toEqual(["succeeded", ["succeeded", "succeeded"]]);
    expect(points).toBeGreaterThan(10);
    await expectMigrated(bakery, ovens);
    expect((await bakery.get(bakery.operator())).status.readyReplicas).toBe(1);
    const [copy] = await copiesOf(bakery);
    expect((await bakery.succeeds("saved", "show", "app", copy?.name ?? "")).stdout.match(/"heat": 200/g)).toHaveLength(
      2,
    );
  });

  test("is refused with nothing written, unless every object survives", async ({ bakery }) => {
    await installWithOvens(bakery, 1, [bakery.service()]);
    const source = bakery.source([...second(bakery), bakery.service()]);
    const attempt = async (...flags: string[]) => {
      const { status, findings, stderr, writes } = await bakery.watched(["apply", "app", source, ...flags]);
      expect(writes).toEqual([]);
      const errors = findings.filter(({ severity }) => severity === "error");
      return `${status} ${errors.map(({ rule, object, path }) => `${rule} ${object.name} ${path}`).join()}${stderr}`;
    };

    expect(await attempt()).toMatch(/^1 .*stored-version-dropped/);
    expect(await attempt("--repair")).toBe(
      "1 existing-object-field-pruned oven-0 spec.image,existing-object-invalid oven-0 spec.operand",
    );
    expect(await attempt(...bakery.converting([{ move: "spec.heat", to: "spec.fan" }]))).toMatch(
      /^1 .*oven-0 spec.fan/,
    );
    expect(await attempt(...bakery.converting([{ remove: "spec.imagine" }]))).toMatch(
      /^2 .*change none of its 1 object/,
    );
    expect(await attempt(...bakery.converting(V1_TO_V2, "kilns.example.com"))).toMatch(/^2 .*has no such CRD/);
    expect(await attempt(...bakery.converting(V1_TO_V2).slice(1))).toMatch(/^2 .*needs --repair/);
    await bakery.create(bakery.webhook("made-at-run-time"));
    expect(await attempt(...bakery.converting(V1_TO_V2))).toMatch(/^1 webhook-unsafe \w+-made-at-run-time/);
  });

  test("maps the objects that are stored in the surviving version already, whose schema changes", async ({
    bakery,
  }) => {
    const [early] = await installWithOvens(bakery, 1);
    await bakery.apply([
      bakery.crd([
        { ...V1, storage: false },
        { ...V1, name: "v2" },
      ]),
      ...first(bakery).slice(1),
    ]);
    const late = await bakery.create(bakery.oven("late", OLD_SPEC, {}, "v2"));
    await bakery.edit(late, { status: { phase: "Hot" } }, "status");
    const lenient = version(
      "v2",
      mapOf({ operand: { ...mapOf({ image: TEXT }), default: { image: "x" } }, heat: COUNT, fan: COUNT }),
    );

    await bakery.apply([bakery.crd([lenient]), ...second(bakery).slice(1)], ...bakery.converting(V1_TO_V2));

    await expectMigrated(bakery, [early as KubeObject, late]);
  });

  test("needs no mapping where the schema stays, and moves what the release ships too", async ({ bakery }) => {
    const ovens = await installWithOvens(bakery, 1, [bakery.oven("shipped", { heat: 1 })]);
    const shipped = bakery.oven("shipped", { fan: 2 }, {}, "v2");

    await bakery.apply([bakery.crd([{ ...V1, name: "v2" }]), ...second(bakery).slice(1), shipped], "--repair");

    await expectMigrated(bakery, ovens, "v2", OLD_SPEC);
    expect((await bakery.get(shipped)).spec).toEqual({ fan: 2 });
  });

  test("is not rolled back by itself, not by a later attempt either, but can be on request", async ({ bakery }) => {
    const ovens = await installWithOvens(bakery, 1);
    const failing = ["--rollback-on-failure", ...bakery.converting(V1_TO_V2)];
    const plan = await bakery.plan(second(bakery), ...failing.slice(1));
    expect(plan.steps.find(({ noReturn }) => noReturn)?.action).toBe("move-storage");
    const broken = (name: string) => bakery.source([...second(bakery), bakery.job(name, { annotations: CRASHES })]);

    const attempts = [
      await bakery.pawl("apply", "app", broken("warm"), ...failing),
      await bakery.pawl("apply", "app", broken("heat"), "--rollback-on-failure"),
    ];

    for (const { finished } of attempts) expect(finished?.message).toMatch(/Not rolled back: .*point of no return/);
    expect((await bakery.pawl("rollback", "app")).finished?.message).toMatch(/Refused.*rollback-impossible/);
    const back = V1_TO_V2.map(({ move, to }) => ({ move: to, to: move })).toReversed();
    await bakery.succeeds("rollback", "app", "--crds", ...bakery.converting([...back, { remove: "spec.operand" }]));
    await expectMigrated(bakery, ovens, "v1", OLD_SPEC);
  });

  test("cut short, takes the originals back from the copy and maps them once", async ({ bakery }) => {
    const ovens = await installWithOvens(bakery, 1);
    const args = ["apply", "app", bakery.source(second(bakery)), ...bakery.converting(V1_TO_V2)];
    await bakery.killedAt(args, ({ path }) => path.endsWith("/ovens/oven-0"));
    const restore = ["saved", "restore", "app", (await copiesOf(bakery))[0]?.name ?? "", "--overwrite"];

    expect((await bakery.pawl(...restore, ...args.slice(-2))).stderr).toContain("restore without --convert");
    await bakery.succeeds(...restore);
    expect((await bakery.get(bakery.oven("oven-0"))).spec).toEqual(OLD_SPEC);
    await bakery.succeeds(...args);

    await expectMigrated(bakery, ovens);
  });

  test("given up after the operator was stopped, is undone by a rollback that starts it", async ({ bakery }) => {
    await installWithOvens(bakery, 1);
    await bakery.edit(bakery.operator(), { spec: { replicas: 2 } });
    const args = ["apply", "app", bakery.source(second(bakery)), ...bakery.converting(V1_TO_V2)];
    await bakery.killedAt(args, ({ body }) => body?.spec?.replicas === 0);

    await bakery.succeeds("rollback", "app");

    expect((await bakery.get(bakery.operator())).status.readyReplicas).toBe(2);
  });

  test("leaves a copy that outlives an uninstall, and that restores the objects", async ({ bakery }) => {
    const [oven] = await installWithOvens(bakery, 2);
    const child = await bakery.create(bakery.settings("child", {}, ownedBy(oven as KubeObject)));
    await bakery.apply(second(bakery), ...bakery.converting(V1_TO_V2));
    const { kept } = await bakery.succeeds("uninstall", "app", "--delete-data");
    expect(kept).toContain(`namespace/${bakery.home}`);
    expect(await bakery.get(child)).toBeUndefined();
    const restore = ["saved", "restore", "app", (await copiesOf(bakery))[0]?.name ?? ""];
    expect((await bakery.pawl(...restore)).stderr).toContain("install the operator first");
    await bakery.apply(second(bakery));
    expect((await bakery.pawl(...restore)).stderr).toMatch(/nothing was restored, since 2 objects/);

    const mapping = bakery.converting(V1_TO_V2).slice(1);
    expect(JSON.parse((await bakery.succeeds(...restore, ...mapping)).stdout)).toMatchObject({ created: 2 });

    const restored = await eventually(() => bakery.get(bakery.oven("oven-1", {}, {}, "v2")));
    expect([restored.spec, restored.status]).toEqual([NEW_SPEC, { phase: "Hot" }]);
    expect(JSON.parse((await bakery.succeeds(...restore, ...mapping)).stdout)).toMatchObject({ skipped: 2 });
    await bakery.succeeds("saved", "delete", ...restore.slice(2));
    expect((await bakery.names()).filter((name) => name.includes(".copy"))).toEqual([]);
    expect(await bakery.pawl(...restore)).toMatchObject({
      status: 2,
      stderr: expect.stringContaining("no saved copy"),
    });
  });
});
