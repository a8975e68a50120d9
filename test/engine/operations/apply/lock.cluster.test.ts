import { expect } from "vitest";
import { SECRET } from "../../../../src/core/k8s/kinds.js";
import { apply, history, openSource } from "../../../../src/engine/index.js";
import { pause } from "../../../../src/io/http/abort.js";
import { listAll } from "../../../../src/io/kube/reading.js";
import type { ProxiedRequest } from "../../../support/fault-proxy.js";
import { configMap, deployment, inWave } from "./objects.js";
import {
  describeRequest,
  eventsIn,
  eventually,
  expectTrueProgress,
  isObjectWrite,
  isWrite,
  type Scene,
  test,
  waitsFor,
} from "./scene.js";

const STUCK = [configMap(), deployment("web", { script: { outcome: "unready" } })];

const untilWaiting = (scene: Scene) => eventually(async () => expect((await scene.status()).waitingOn).not.toEqual([]));

test("of two first installs at once, one does the work and the other finds it done", async ({ emptyScene: scene }) => {
  const release = [configMap(), deployment("web", { script: { "start-delay": "1s" } })];
  const runs = await Promise.all([scene.install(release), scene.install(release)]);
  expect(runs.map(({ message }) => message).sort()).toEqual([
    "Installed demo 1.0.0 (revision 1).",
    "demo is already at 1.0.0, and nothing was changed.",
  ]);
});

test("two versions at once run one after the other, and the later one prunes the earlier", async ({ scene }) => {
  const version = (name: string) => [
    configMap(name),
    deployment("web", { tag: name, script: { "start-delay": "1s" } }),
  ];
  await Promise.all([scene.install(version("a1")), scene.install(version("b2"))]);
  const [first, second] = await history(scene.admin, scene.id);
  expect(first!.finishedAt! <= second!.startedAt).toBe(true);
  expect(await scene.live(configMap(first!.version))).toBeUndefined();
  expect(await scene.live(configMap(second!.version))).toBeDefined();
});

test("an apply whose time runs out while another holds the lock is refused, and names the holder", async ({
  scene,
}) => {
  const stop = new AbortController();
  const holder = scene.apply(STUCK, { signal: stop.signal });
  await untilWaiting(scene);
  const second = await scene.apply([configMap("other")], { timeoutMs: 5000 });
  stop.abort(new Error("stopped"));
  await holder;
  expect(second).toMatchObject({
    outcome: "refused",
    writes: [],
    message: expect.stringMatching(/timed out after 5s while \S+ held the release's lock/),
  });
});

test("a resume that another writer overtakes while it reads the ledger is planned anew", async ({ scene }) => {
  const release = [configMap("mine"), inWave(configMap("late"), 1)];
  scene.proxy.intercept = (request) => (isWrite(request) && request.path.endsWith("/late") ? { status: 403 } : "pass");
  await scene.apply(release);
  const theirs = await openSource(await scene.file([configMap("mine"), configMap("theirs")]));
  let overtaking: Promise<unknown> | undefined;
  scene.proxy.intercept = async ({ path }) => {
    if (path.includes("pawl.demo.chunk.")) await (overtaking ??= apply(scene.admin, scene.id, theirs));
  };
  expect((await scene.install(release)).message).toContain("revision 3");
  expect(await scene.live(configMap("theirs"))).toBeUndefined();
});

test.for(["SIGINT", "SIGTERM"] as const)(
  "%s stops cleanly with status 130 and frees the Lease",
  async (signal, { scene }) => {
    const { child, ended } = scene.start(["apply", "demo", await scene.file(STUCK), "-o", "json"]);
    await untilWaiting(scene);
    child.kill(signal);
    const { status, stdout, stderr } = await ended;
    expect({ status, stderr }).toEqual({ status: 130, stderr: "pawl: interrupted\n" });
    expect(eventsIn(stdout).at(-1).message).toMatch(/^Interrupted, at deployment\/web: /);
    expectTrueProgress(eventsIn(stdout));
    expect(await scene.live(scene.lease)).toBeUndefined();
    expect(await scene.status()).toMatchObject({ state: "interrupted", done: 1 });
  },
);

test("a holder whose Lease is taken stops, and leaves the ledger and the Lease alone", async ({ scene }) => {
  const outcome = scene.apply([...STUCK, inWave(configMap("late"), 1)]).catch((error: unknown) => error);
  await untilWaiting(scene);
  await scene.edit(scene.lease, { spec: { holderIdentity: "rival" } }, "rival");
  expect(await outcome).toMatchObject({
    exitStatus: 1,
    message: expect.stringMatching(/^lost the lock .*rival holds it now/),
  });
  expect((await scene.live(scene.lease)).spec.holderIdentity).toBe("rival");
  expect((await scene.status()).finishedAt).toBeUndefined();
});

test("a process that was paused past its Lease writes nothing when it wakes", async ({ scene, onTestFinished }) => {
  const { child, ended } = scene.start([
    "apply",
    "demo",
    await scene.file([configMap(), inWave(configMap("late"), 1)]),
  ]);
  scene.proxy.intercept = (request) => {
    if (isObjectWrite(request)) child.kill("SIGSTOP");
  };
  onTestFinished(() => void child.kill("SIGKILL"));
  await eventually(async () => expect((await scene.status()).state).toBe("interrupted"));
  scene.proxy.intercept = undefined;
  const from = scene.proxy.requests.length;
  child.kill("SIGCONT");
  expect(await ended).toMatchObject({ status: 1, stderr: expect.stringContaining("lost the lock") });
  const writes = scene.proxy.requests.slice(from).filter(isWrite).map(describeRequest);
  expect(writes.filter((write) => !write.includes("leases"))).toEqual([]);
});

test("a run that loses the cluster halfway resumes once it is back", async ({ scene }) => {
  const release = [configMap(), deployment("web", { script: { "start-delay": "3s" } })];
  const refuseCredentials = (): boolean => ((scene.proxy.intercept = () => ({ status: 401 })), false);
  const broken = scene.apply(release, { stopWhen: (progress) => waitsFor(/./)(progress) && refuseCredentials() });
  await expect(broken).rejects.toMatchObject({ exitStatus: 3 });
  scene.proxy.intercept = undefined;
  await scene.remove(scene.lease);
  expect((await scene.install(release)).message).toBe("Installed demo 1.0.0 (revision 1).");
});

test("an update that arrives after its object was deleted is refused, and does not bring it back", async ({
  scene,
}) => {
  await scene.install([configMap()]);
  const stop = new AbortController();
  let late: ProxiedRequest | undefined;
  scene.proxy.intercept = async (request) => {
    if (!isObjectWrite(request)) return;
    late = request;
    await scene.remove(configMap());
    stop.abort(new Error("stopped"));
  };
  await scene.apply([configMap("settings", { level: "2" })], { signal: stop.signal });
  await eventually(() => expect(late?.status).toBeDefined());
  expect([late?.status, await scene.live(configMap())]).toEqual([409, undefined]);
});

test("a holder that has lost its Lease removes a chunk of its own that landed after the successor's sweep", async ({
  scene,
}) => {
  const theirs = await openSource(await scene.file([configMap("theirs")]));
  const chunks = () => listAll({ cluster: scene.admin }, { ...SECRET, namespace: scene.home });
  const isChunk = ({ method, path }: ProxiedRequest) => method === "POST" && path.endsWith("/secrets");
  let overtaking: Promise<unknown[]> | undefined;
  const overtake = async () => {
    await scene.remove(scene.lease);
    await apply(scene.admin, scene.id, theirs, { settleMs: 0 });
    return chunks();
  };
  // The order is forced: the successor's sweep, the holder's noticing, its chunk's landing, and the holder's sweep.
  let isNoticed = false;
  scene.proxy.intercept = async (request) => {
    if (isChunk(request)) {
      await (overtaking ??= overtake());
      await eventually(() => expect(isNoticed).toBe(true));
      return;
    }
    await overtaking;
    if (isNoticed) await eventually(() => expect(scene.proxy.requests.find(isChunk)?.status).toBe(201));
    else if (overtaking && request.method === "GET" && request.path.includes("/leases/"))
      void eventually(() => expect(request.status).toBe(404))
        .then(() => pause(100))
        .then(() => (isNoticed = true));
  };
  await expect(scene.apply([configMap("mine")])).rejects.toMatchObject({ exitStatus: 1 });
  const theirChunks = await overtaking;
  await eventually(() => expect(scene.proxy.requests.filter(isWrite).filter(({ status }) => !status)).toEqual([]));
  expect([await chunks(), await scene.live(scene.lease)]).toEqual([theirChunks, undefined]);
});

test("a timeout that finds no object unready names the release, and not its ledger", async ({ scene }) => {
  await scene.install([configMap()]);
  let isWritten = false;
  scene.proxy.intercept = async (request: ProxiedRequest) => {
    if (isWritten && request.method === "GET" && request.path.includes("configmaps")) await pause(8000);
    isWritten ||= isObjectWrite(request);
  };
  const { message } = await scene.apply([configMap(), configMap("other")], { timeoutMs: 6000 });
  expect(message).toMatch(/^Timed out after 6s, at release\/demo: its objects were still being verified/);
});
