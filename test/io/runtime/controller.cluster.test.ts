import { expect, test } from "vitest";
import {
  type ControllerSpec,
  conditionOf,
  controller,
  kinds,
  markNotReady,
  ownedBy,
  refOf,
  setConditions,
  TerminalError,
} from "../../../src/io/runtime/index.js";
import { eventually, openProxied, unique } from "../kube/fixtures.js";
import { start, useGeese } from "./fixtures.js";

const { place, flock, read, edit } = useGeese("controller");
const run = (spec: ControllerSpec<any>) => start(place.namespace, { tasks: [controller(spec)] });

test("reconciles on a change of the resource, of what it owns and of what it watches", async () => {
  const { selection, hatch, labels } = flock();
  const goose = await hatch({ size: "1" });
  const nest = place.configMap(goose.metadata.name);
  const weather = place.configMap(unique("weather"), { sky: "blue" }, labels);
  await place.admin.create(weather);
  const weathers = { ...kinds.CONFIG_MAP, labelSelector: selection.labelSelector };
  await run({
    resource: selection,
    owns: [kinds.CONFIG_MAP],
    watches: [{ selection: weathers }],
    async reconcile(resource, { cluster, informer }) {
      const [{ data }]: any = await informer(weathers).list();
      await cluster.apply(ownedBy(resource, { ...nest, data: { ...resource.spec, ...data } }));
    },
  });
  const holds = (data: object) => eventually(async () => expect((await read(nest))?.data).toEqual(data));
  await holds({ size: "1", sky: "blue" });
  await edit(goose, { spec: { size: "2" } });
  await holds({ size: "2", sky: "blue" });
  await place.admin.delete(refOf(nest));
  await holds({ size: "2", sky: "blue" });
  await edit(weather, { data: { sky: "grey" } });
  await holds({ size: "2", sky: "grey" });
});

test("a failure is logged, counted, shown on the resource and retried", async () => {
  const { selection, hatch } = flock();
  const goose = await hatch();
  let isBroken = true;
  const { logged, metrics } = await run({
    resource: selection,
    rateLimit: { firstMs: 5, longestMs: 50 },
    onFailure: markNotReady,
    async reconcile(resource, { cluster }) {
      if (isBroken) throw new Error("no water");
      await setConditions(cluster, resource, [{ type: "Ready", status: "True", reason: "Swimming" }]);
    },
  });
  await eventually(() => expect(logged("Reconciler error").length).toBeGreaterThan(2));
  expect(logged("Reconciler error")[0]).toMatchObject({ name: goose.metadata.name, error: "no water" });
  expect(conditionOf(await read(goose), "Ready")).toMatchObject({ status: "False", message: "no water" });
  isBroken = false;
  await eventually(() => expect(metrics.text()).toContain('_total{controller="goose",result="success"} 1'));
  expect(conditionOf(await read(goose), "Ready")?.status).toBe("True");
});

test("waiting is shown on the resource and retried, but is no error in the log or the metrics", async () => {
  const { selection, hatch } = flock();
  const goose = await hatch();
  const { logged, metrics } = await run({
    resource: selection,
    rateLimit: { firstMs: 5, longestMs: 50 },
    onFailure: markNotReady,
    isWaiting: (error: any) => error.message === "not spring yet",
    reconcile: () => Promise.reject(new Error("not spring yet")),
  });
  await eventually(() => expect(logged("Waiting").length).toBeGreaterThan(2));
  expect(logged("Waiting")[0]).toMatchObject({ level: "info", name: goose.metadata.name, reason: "not spring yet" });
  expect(conditionOf(await read(goose), "Ready")).toMatchObject({ status: "False", message: "not spring yet" });
  expect(logged("Reconciler error")).toEqual([]);
  expect(metrics.text().match(/(?<=_total\{controller="goose",result=")\w+/g)).toEqual(["waiting"]);
});

test("neither a terminal failure nor its own report brings another turn, but a change does", async () => {
  const { selection, hatch } = flock();
  const [stuck] = [await hatch({ bad: true }), await hatch()];
  const turns = { bad: 0, good: 0 };
  await run({
    resource: selection,
    rateLimit: { firstMs: 1 },
    onFailure: markNotReady,
    async reconcile({ spec }) {
      if (spec.bad) throw new TerminalError("BadSpec", `turn ${++turns.bad}`);
      return ++turns.good < 20 ? { againInMs: 10 } : undefined;
    },
  });
  const reported = (message: string) =>
    eventually(async () =>
      expect(conditionOf(await read(stuck), "Ready")).toMatchObject({ reason: "BadSpec", message }),
    );
  await eventually(() => expect(turns.good).toBe(20));
  await reported("turn 1");
  await edit(stuck, { metadata: { annotations: { poke: "1" } } });
  await reported("turn 2");
});

test("a finalizer precedes the first reconcile, and holds the resource until the clean-up succeeds", async () => {
  const { selection, hatch } = flock();
  const calls: unknown[] = [];
  const outcomes = [() => Promise.reject(new Error("busy")), async () => ({ againInMs: 1 }), async () => {}];
  await run({
    resource: selection,
    reconcile: async ({ metadata }) => void calls.push(metadata.finalizers),
    finalizer: { name: "pawl.test/nest", cleanUp: () => outcomes.shift()!() },
  });
  const goose = await hatch();
  await eventually(() => expect(calls[0]).toEqual(["pawl.test/nest"]));
  expect(await place.admin.delete(refOf(goose))).toBe("pending");
  await eventually(async () => expect(await read(goose)).toBeUndefined());
  expect(outcomes).toEqual([]);
});

test("keeps to its concurrency, and resyncs without a change", async () => {
  const { selection, hatch } = flock();
  await Promise.all([1, 2, 3].map(() => hatch()));
  const held: (() => void)[] = [];
  let [turns, isHolding] = [0, true];
  const { metrics } = await run({
    resource: selection,
    concurrency: 2,
    resyncMs: 20,
    async reconcile() {
      turns++;
      if (isHolding) await new Promise<void>((resolve) => held.push(resolve));
    },
  });
  await eventually(() => expect(held).toHaveLength(2));
  expect(metrics.text()).toContain('operator_queue_depth{controller="goose"} 1');
  isHolding = false;
  for (const release of held) release();
  await eventually(() => expect(turns).toBeGreaterThan(6));
});

test("an owned kind that may not be watched is logged, and holds nothing up", async () => {
  const { selection, hatch } = flock();
  await hatch();
  const { cluster } = await openProxied(({ path }) => (path.endsWith("/jobs") ? { status: 403 } : "pass"));
  let turns = 0;
  const task = controller({
    resource: selection,
    owns: [kinds.JOB],
    reconcile: async () => {
      turns++;
    },
  });
  const { logged } = await start(place.namespace, { tasks: [task] }, { cluster });
  await eventually(() => expect([turns, logged("Watch failed")[0]]).toMatchObject([1, { kind: "Job" }]));
});
