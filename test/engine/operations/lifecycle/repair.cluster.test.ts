import { describe, expect } from "vitest";
import { JOB, POD, ROLE_BINDING } from "../../../../src/core/k8s/kinds.js";
import type { KubeObject } from "../../../../src/core/k8s/object.js";
import { MANY_RUNS, test } from "./bakery.js";
import { ownedBy, TAKES_CLAIMS, V2 } from "./ovens.js";

const SLOW_TO_STOP = { "sandbox.pawl.dev/stop-delay": "2s" };

describe.concurrent("--repair of an immutable field", () => {
  test("never runs two versions at once, and never lets a permission lapse", async ({ bakery }) => {
    await bakery.apply([...bakery.permissions("old"), bakery.operator({ annotations: SLOW_TO_STOP })]);
    const child = await bakery.create(bakery.settings("metrics", {}, ownedBy(await bakery.get(bakery.operator()))));
    const source = bakery.source([...bakery.permissions("new"), bakery.operator({ app: "cook" })]);
    const refusal = await bakery.watched(["apply", "app", source]);
    expect([refusal.status, refusal.writes]).toEqual([1, []]);
    expect(refusal.findings.filter(({ repairCost }) => repairCost)).toHaveLength(2);

    const states = new Set<string>();
    const { finished } = await bakery.watched(["apply", "app", source, "--repair"], async ({ method, query, path }) => {
      if (method === "GET" || query.dryRun || !/deployments|role/.test(path)) return;
      const [old, bindings] = [await bakery.podUids(), await bakery.list(ROLE_BINDING)];
      if (old.length > 0) states.add(`old runs, may: ${bindings.some(({ roleRef }) => roleRef.name === "old")}`);
      if (method === "PATCH" && path.includes("deployments")) states.add(`new starts beside ${old.length}`);
    });

    expect(finished?.outcome).toBe("succeeded");
    expect([...states]).toEqual(["old runs, may: true", "new starts beside 0"]);
    expect((await bakery.list(ROLE_BINDING)).map(({ roleRef }) => roleRef.name)).toEqual(["new"]);
    expect((await bakery.get(child)).metadata).toMatchObject(ownedBy(await bakery.get(bakery.operator())));
  });

  test("keeps a StatefulSet's pods where they still fit", async ({ bakery }) => {
    await bakery.apply([bakery.account(), bakery.store()]);
    const pods = await bakery.podUids("store");

    await bakery.apply([bakery.account(), bakery.store({ podManagementPolicy: "Parallel" })], "--repair");

    expect((await bakery.get(bakery.store())).spec.podManagementPolicy).toBe("Parallel");
    expect(await bakery.podUids("store")).toEqual(pods);
  });

  test("killed at its writes, reaches the same end with the same claim", MANY_RUNS, async ({ bakery }) => {
    await bakery.apply([
      ...bakery.permissions("old"),
      bakery.operator(),
      bakery.store(TAKES_CLAIMS),
      bakery.job("warm"),
    ]);
    const claim = await bakery.get(bakery.claim("data-store-0"));
    expect(claim.metadata.ownerReferences).toHaveLength(1);
    const source = bakery.source([
      ...bakery.permissions("new"),
      bakery.operator({ app: "cook" }),
      bakery.store({}, {}, "depot"),
      bakery.job("warm", { tag: "2.0.0" }),
    ]);

    const { finished, points } = await bakery.killedAtWrites(["apply", "app", source, "--repair"]);

    expect([finished?.outcome, await bakery.states()]).toEqual(["succeeded", ["succeeded", "succeeded"]]);
    expect(points).toBeGreaterThan(10);
    const { uid, deletionTimestamp, ownerReferences } = (await bakery.get(claim)).metadata;
    expect([uid, deletionTimestamp, ownerReferences]).toEqual([claim.metadata.uid, undefined, undefined]);
    expect((await bakery.list(POD)).map(({ metadata }) => String(metadata.labels.app)).sort()).toEqual([
      "cook",
      "depot",
      "warm",
    ]);
    expect((await bakery.list(JOB))[0].spec.template.spec.containers[0].image).toMatch(/2\.0\.0$/);
    expect((await bakery.list(ROLE_BINDING)).map(({ roleRef }) => roleRef.name)).toEqual(["new"]);
  });

  test("never recreates a claim", async ({ bakery }) => {
    const claim = bakery.claim("data");
    await bakery.apply([claim]);
    const changed = { ...claim, spec: { ...(claim.spec as object), accessModes: ["ReadWriteMany"] } };

    const { finished, writes } = await bakery.watched(["apply", "app", bakery.source([changed]), "--repair"]);

    expect([finished?.message, writes]).toEqual([expect.stringMatching(/^Refused.*immutable-field/), []]);
  });
});

test.concurrent("--repair migrates no CRD that another release uses", async ({ bakery }) => {
  await bakery.apply([bakery.crd()]);
  await bakery.succeeds("apply", "other", bakery.source([bakery.crd()]));

  const { findings, writes } = await bakery.watched(["apply", "app", bakery.source([bakery.crd([V2])]), "--repair"]);

  expect([findings[0], writes]).toMatchObject([{ rule: "owned-elsewhere", severity: "error" }, []]);
});

test.concurrent("a namespace's admin can repair a StatefulSet", async ({ bakery }) => {
  const admin = await bakery.asAdmin();
  await bakery.apply([bakery.account(), bakery.store()], ...admin);

  const { finished } = await bakery.apply(
    [bakery.account(), bakery.store({ serviceName: "depot" })],
    "--repair",
    ...admin,
  );

  expect(finished?.notVerified).toContainEqual(
    expect.objectContaining({ reason: expect.stringContaining("ControllerRevisions") }),
  );
  expect((await bakery.list(POD)).map(({ spec }) => spec.subdomain)).toEqual(["depot"]);
});

function controlledBy(owner: KubeObject) {
  const terms = { controller: true, blockOwnerDeletion: true };
  return { ownerReferences: ownedBy(owner).ownerReferences.map((reference) => ({ ...reference, ...terms })) };
}

test.concurrent("a replaced object owns its dependents on the old terms, even if the repair is given up", async ({
  bakery,
}) => {
  await bakery.apply([bakery.account(), bakery.operator()]);
  const child = await bakery.create(bakery.settings("metrics", {}, controlledBy(await bakery.get(bakery.operator()))));

  const next = bakery.source([bakery.account(), bakery.operator({ app: "cook" })]);
  await bakery.killedAt(["apply", "app", next, "--repair"], ({ method }) => method === "DELETE");
  expect((await bakery.get(child)).metadata.ownerReferences).toBeUndefined();

  await bakery.succeeds("rollback", "app");

  expect((await bakery.get(child)).metadata).toMatchObject(controlledBy(await bakery.get(bakery.operator())));
});

test.concurrent("a replaced workload keeps the count that its manifest leaves to an autoscaler", async ({ bakery }) => {
  await bakery.apply([bakery.account(), bakery.operator()]);
  await bakery.edit(bakery.operator(), { spec: { replicas: 2 } }, "scale");

  await bakery.apply([bakery.account(), bakery.operator({ app: "cook" })], "--repair");

  expect(await bakery.podUids("cook")).toHaveLength(2);
});
