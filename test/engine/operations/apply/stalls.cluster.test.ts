import { describe, expect } from "vitest";
import { ENDPOINT_SLICE } from "../../../../src/core/k8s/kinds.js";
import * as pawl from "../../../../src/engine/index.js";
import { listAll } from "../../../../src/io/kube/reading.js";
import { deployment, object, service } from "./objects.js";
import { eventually, type Scene, test, waitsFor } from "./scene.js";

function web(labels: object, tag = "1.0.0", spec = {}) {
  const made = deployment("web", { tag, spec });
  Object.assign(made.spec.template.metadata.labels, labels);
  return made;
}

const front = { ...service(), spec: { ...service().spec, selector: { app: "web", tier: "front" } } };

async function awaitEndpoints(scene: Scene): Promise<void> {
  await eventually(async () => {
    const slices = await listAll({ cluster: scene.admin }, { ...ENDPOINT_SLICE, namespace: scene.home });
    expect(JSON.stringify(slices)).toContain('"ready":true');
  });
}

describe.concurrent("a Service that had endpoints", () => {
  test("blocks an upgrade that takes its pods, also if it is another's, unless that is waived", async ({ scene }) => {
    await scene.install([web({ tier: "front" })]);
    await scene.admin.create(scene.placed(front));
    await awaitEndpoints(scene);
    expect(await scene.apply([web({})])).toMatchObject({
      outcome: "refused",
      writes: [],
      findings: [{ rule: "reference-broken", object: { kind: "Service" } }],
    });
    await scene.install([web({})], { waivers: [{ rule: "reference-broken" }] });
  });

  test("fails an upgrade, and its rerun, after a loss that no manifest shows", async ({ scene }) => {
    await scene.install([web({}), front]);
    // As an operator labels its leader.
    for await (const pod of scene.admin.list({ apiVersion: "v1", kind: "Pod", namespace: scene.home }))
      await scene.edit(
        { ...pod, apiVersion: "v1", kind: "Pod" },
        { metadata: { labels: { tier: "front" } } },
        "operator",
      );
    await awaitEndpoints(scene);
    const failure = {
      outcome: "failed",
      failures: [{ object: { kind: "Service" }, reason: expect.stringContaining("had endpoints before") }],
    };
    expect(await scene.apply([web({}, "2.0.0"), front])).toMatchObject(failure);
    expect(await scene.apply([web({}, "2.0.0"), front])).toMatchObject(failure);
    await scene.install([web({ tier: "front" }, "2.0.1"), front]);
  });

  test("may lose them to a count of 0", async ({ scene }) => {
    await scene.install([web({ tier: "front" }), front]);
    await awaitEndpoints(scene);
    await scene.install([web({ tier: "front" }, "1.0.0", { replicas: 0 }), front]);
  });
});

describe.concurrent("a StatefulSet's broken pod", () => {
  const set = (tag: string, script = {}) => ({
    ...deployment("db", { tag, script, spec: { replicas: 2, serviceName: "db" } }),
    kind: "StatefulSet",
  });
  const uidOf = async (scene: Scene, name: string) => (await scene.live(object("v1", "Pod", name))).metadata.uid;

  async function breakOne(scene: Scene): Promise<void> {
    await scene.install([set("1.0.0")]);
    await scene.apply([set("2.0.0", { outcome: "crash" })], { stopWhen: waitsFor(/db-1.*CrashLoopBackOff/) });
  }

  test("is replaced by a rollback, which leaves the sound pod", async ({ scene }) => {
    await breakOne(scene);
    const sound = await uidOf(scene, "db-0");
    expect(await pawl.rollback(scene.cluster, scene.id, { settleMs: 0, timeoutMs: 120_000 })).toMatchObject({
      outcome: "succeeded",
    });
    expect(await uidOf(scene, "db-0")).toBe(sound);
  });

  test("is only named under --no-handover, as doctor names it, and is replaced by a fix", async ({ scene }) => {
    await breakOne(scene);
    const broken = await uidOf(scene, "db-1");
    await scene.apply([set("2.0.1")], {
      handover: false,
      stopWhen: waitsFor(/does not replace pod\/db-1.*delete that pod/),
    });
    expect(await uidOf(scene, "db-1")).toBe(broken);
    expect((await pawl.doctor(scene.admin, { namespace: scene.home })).findings[0]).toMatchObject({
      rule: "statefulset-stuck",
    });
    await scene.install([set("2.0.1")]);
  });
});
