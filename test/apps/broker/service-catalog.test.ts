import { afterAll, beforeAll, describe, expect, inject } from "vitest";
import { BINDING, BROKER, CLASS, INSTANCE, PLAN } from "../../../src/apps/controllers/service-catalog/api.js";
import { storedCondition } from "../../../src/core/k8s/conditions.js";
import * as kinds from "../../../src/core/k8s/kinds.js";
import type { TypeRef } from "../../../src/core/k8s/object.js";
import { startPawl } from "../../support/pawl.js";
import { eventually, type Market, test as marketTest } from "./market.js";
import { LOGIN } from "./replica.js";
import { type Line, ScriptedBroker } from "./scripted-broker.js";

let controller: ReturnType<typeof startPawl>;
const startController = () => {
  controller = startPawl(["controller", "run", "--serve=service-catalog"], {
    env: { KUBECONFIG: inject("kubeconfig") },
  });
  if (process.env.PAWL_TEST_LOG) controller.child.stderr.pipe(process.stderr);
};
beforeAll(startController);
afterAll(async () => {
  controller.child.kill("SIGTERM");
  await controller.ended;
});

/** What a team does in its namespace. */
function teamAt(market: Market) {
  const { cluster, tenant: namespace, home } = market;
  const ref = (type: TypeRef, name: string) => ({
    ...type,
    name,
    ...(!type.kind.startsWith("Cluster") && { namespace }),
  });
  const get = (type: TypeRef, name: string): Promise<any> => cluster.get(ref(type, name));
  const put = (type: TypeRef, name: string, rest: object) => {
    const { apiVersion, kind, ...metadata } = ref(type, name);
    return eventually(() => cluster.apply({ apiVersion, kind, metadata, ...rest }, { force: true }));
  };
  const shows = (type: TypeRef, name: string, pattern: RegExp, condition = "Ready") =>
    eventually(async () => {
      const { status, reason, message } = storedCondition(await get(type, name), condition) ?? {};
      expect(`${status} ${reason}: ${message}`).toMatch(pattern);
    });
  return {
    get,
    put,
    shows,
    remove: (type: TypeRef, name: string) => cluster.delete(ref(type, name)),
    gone: (type: TypeRef, name: string) => eventually(async () => expect(await get(type, name)).toBeUndefined()),
    entries: async (name: string) =>
      Object.fromEntries(
        Object.entries<string>((await get(kinds.SECRET, name)).data).map(([key, value]) => [key, atob(value)]),
      ),
    async register(url: string, kind: string, stringData: object, more: object = {}) {
      await put(kinds.SECRET, "login", { stringData });
      await put(BROKER, home, {
        spec: { url, authInfo: { [kind]: { secretRef: { namespace, name: "login" } } }, ...more },
      });
      await shows(BROKER, home, /^True FetchedCatalog/);
    },
  };
}

async function scripted(market: Market) {
  const { home } = await market.open({ replicas: 0 });
  const plans = ["one", "two"].map((name) => ({ id: `${home}/${name}`, name, description: name }));
  const service = {
    id: home,
    name: home,
    description: "d",
    bindable: true,
    plan_updateable: true,
    bindings_retrievable: true,
    plans,
  };
  const [broker, team] = [await new ScriptedBroker([service]).start(), teamAt(market)];
  const idOf = (name: string) => `${home}-${name}`;
  const ask = (type: TypeRef, name: string, spec: object, script?: Line[]) => {
    if (script) broker.scripts.set(idOf(name), script);
    return team.put(type, name, { spec: { externalID: idOf(name), ...spec } });
  };
  await team.register(`${broker.url}/base/`, "bearer", { token: "t0ken" });
  return {
    ...team,
    broker,
    calls: (name: string) => broker.callsFor(idOf(name)),
    script: (name: string, ...lines: Line[]) => broker.scripts.set(idOf(name), lines),
    order: (name: string, script?: Line[], more: object = {}) =>
      ask(
        INSTANCE,
        name,
        { clusterServiceClassExternalName: home, clusterServicePlanExternalName: "one", ...more },
        script,
      ),
    bind: (name: string, script?: Line[], more: object = {}) =>
      ask(BINDING, name, { instanceRef: { name: "db" }, ...more }, script),
  };
}

const test = marketTest.extend<{ team: Awaited<ReturnType<typeof scripted>> }>({
  async team({ market }, use) {
    const team = await scripted(market);
    await use(team);
    team.broker.scripts.clear();
    for (const type of [BINDING, INSTANCE])
      for (const { metadata } of await market.list(type, market.tenant)) await team.remove(type, metadata.name);
    await team.remove(BROKER, market.home);
    await team.gone(BROKER, market.home);
    team.broker.stop();
  },
});

describe.concurrent("the Service Catalog's API", () => {
  test("mitigates an orphan where the specification says so, and only there", async ({ team }) => {
    const polled = (state: string): Line => [200, { state, description: `it is ${state}` }];
    const cases: [string, Line[], string[], RegExp][] = [
      ["error", [[500], [500], [200], [201]], ["PUT", "DELETE", "DELETE", "PUT"], /^True/],
      ["silent", ["hang-up", [410], [201]], ["PUT", "DELETE", "PUT"], /^True/],
      ["garbled", [[201, "<html>"], [202], [410], [201]], ["PUT", "DELETE", "POLL", "PUT"], /^True/],
      ["busy", [[422, { error: "ConcurrencyError" }], [408], [200]], ["PUT", "PUT", "PUT"], /^True/],
      [
        "slow",
        [[202, { operation: "a b&c" }], [410], [503], polled("in progress"), polled("succeeded")],
        ["PUT", "POLL", "POLL", "POLL", "POLL"],
        /^True/,
      ],
      [
        "refused",
        [[400, { description: "no such size" }]],
        ["PUT"],
        /ProvisionCallFailed: The broker answered 400: no such size/,
      ],
      [
        "failed",
        [[202], polled("failed"), [200]],
        ["PUT", "POLL", "DELETE"],
        /ProvisionCallFailed: The broker failed: it is failed/,
      ],
    ];
    await Promise.all(
      cases.map(async ([name, script, calls, ready]) => {
        await team.order(name, script);
        await eventually(() => expect([name, team.calls(name)]).toEqual([name, calls]));
        await team.shows(INSTANCE, name, ready);
      }),
    );
    expect(
      team.broker.heard.find(({ id, call }) => id.endsWith("slow") && call === "POLL")!.query.get("operation"),
    ).toBe("a b&c");
    await team.remove(INSTANCE, "refused");
    await team.gone(INSTANCE, "refused");
    expect(team.calls("refused")).toEqual(["PUT"]);
    team.script("failed", [201]);
    await team.order("failed", undefined, { updateRequests: 1 });
    await team.shows(INSTANCE, "failed", /^True/);
    expect(storedCondition(await team.get(INSTANCE, "failed"), "Failed")).toBeUndefined();
  });

  test("keeps an instance, with the reason, until the broker confirms that it is gone", async ({ team }) => {
    await team.order("db");
    await team.shows(INSTANCE, "db", /^True/);
    await team.remove(INSTANCE, "db");
    for (const status of [400, 404, 500]) {
      team.script("db", [status, { description: "it has bindings" }]);
      await team.shows(
        INSTANCE,
        "db",
        new RegExp(`DeprovisionCallFailed: The broker answered ${status}: it has bindings`),
      );
    }
    team.script("db", [202], [200, { state: "failed" }], [202], [404], [410]);
    await team.gone(INSTANCE, "db");
    expect(team.calls("db").slice(-5)).toEqual(["DELETE", "POLL", "DELETE", "POLL", "DELETE"]);
  });

  test("a failed update is not mitigated, and its secret parameters stay hidden", async ({ team }) => {
    await team.order("db");
    await team.shows(INSTANCE, "db", /^True/);
    await team.put(kinds.SECRET, "private", { stringData: { json: '{"password":"hunter2-hunter2"}' } });
    const parametersFrom = [{ secretKeyRef: { name: "private", key: "json" } }];
    const script: Line[] = [[500], [202], [200, { state: "failed", description: "hunter2-hunter2 is weak" }]];
    await team.order("db", script, { clusterServicePlanExternalName: "two", parametersFrom });

    await team.shows(INSTANCE, "db", /^True UpdateInstanceCallFailed: The broker failed: \(hidden\) is weak/, "Failed");
    expect(team.calls("db")).toEqual(["PUT", "PATCH", "PATCH", "POLL"]);
    expect(team.broker.heard[1]!.body).toMatchObject({
      plan_id: expect.stringMatching(/two$/),
      previous_values: { plan_id: expect.stringMatching(/one$/) },
    });
  });

  test("unbinds under the plan that the instance has by then", async ({ team, market }) => {
    await team.order("db");
    await team.bind("app");
    await team.shows(BINDING, "app", /^True/);
    await team.order("db", undefined, { clusterServicePlanExternalName: "two" });
    await team.shows(INSTANCE, "db", /^True InstanceUpdatedSuccessfully/);

    await team.remove(BINDING, "app");
    await team.gone(BINDING, "app");
    expect(team.broker.heard.find(({ call }) => call === "DELETE")!.query.get("plan_id")).toBe(`${market.home}/two`);
  });

  test("lays out and transforms credentials, and takes nobody's Secret or ID", async ({ team, market }) => {
    await team.order("db");
    await team.put(kinds.SECRET, "extra", { stringData: { region: "north" } });
    const credentials = { hostname: "h", user: "u", port: 1, "odd key": { a: ["x"] }, drop: "me" };
    const secretTransforms = [
      { renameKey: { from: "port", to: "PORT" } },
      { addKey: { key: "first", jsonPathExpression: '{.hostname}/{["odd key"].a[0]}' } },
      { addKeysFrom: { secretRef: { name: "extra" } } },
      ...["drop", "hostname", "user"].map((key) => ({ removeKey: { key } })),
    ];
    await team.bind("app", [[500], [200], [202], [200, { state: "succeeded" }], [200, { credentials }]], {
      secretName: "creds",
      secretTransforms,
    });
    await team.bind("thief", undefined, { secretName: "extra" });
    await team.bind("spy", undefined, {
      secretTransforms: [{ addKeysFrom: { secretRef: { namespace: "kube-system", name: "x" } } }],
    });

    await team.shows(BINDING, "app", /^True/);
    expect(team.calls("app")).toEqual(["PUT", "DELETE", "PUT", "POLL", "GET"]);
    const identity = { type: market.home, provider: market.home };
    expect(await team.entries("creds")).toEqual({
      ...identity,
      host: "h",
      username: "u",
      PORT: "1",
      odd_key: '{"a":["x"]}',
      first: "h/x",
      region: "north",
    });
    await team.shows(BINDING, "thief", /secret\/extra exists, and does not belong to this binding/);
    await team.shows(BINDING, "spy", /only a Secret in the binding's own namespace/);
    await team.order("twin", undefined, { externalID: `${market.home}-db` });
    await team.shows(INSTANCE, "twin", /ExternalIDInUse/);
    await Promise.all([team.remove(INSTANCE, "twin"), team.remove(BINDING, "thief")]);
    await Promise.all([team.gone(INSTANCE, "twin"), team.gone(BINDING, "thief")]);
    expect([team.calls("db"), await team.entries("extra")]).toEqual([["PUT"], { region: "north" }]);
  });

  test("keeps a withdrawn plan only while it is used, and says what is on offer", async ({ team, market }) => {
    await team.order("db");
    await team.shows(INSTANCE, "db", /^True/);
    team.broker.services[0].plans = [{ id: `${market.home}-three`, name: "three", description: "d" }];
    await market.cluster.patch(
      { ...BROKER, name: market.home },
      { type: "merge", body: { spec: { relistRequests: 1 } } },
    );

    await eventually(async () => {
      const plans = (await market.list(PLAN)).filter(({ spec }) => spec.clusterServiceBrokerName === market.home);
      expect(
        Object.fromEntries(plans.map(({ spec, status }) => [spec.externalName, status?.removedFromBrokerCatalog])),
      ).toEqual({ one: true, three: false });
    });
    await Promise.all([team.order("late"), team.order("wrong", undefined, { clusterServicePlanExternalName: "two" })]);
    await team.shows(INSTANCE, "late", /no longer offers/);
    await team.shows(INSTANCE, "wrong", /There is no plan two; on offer: three/);
  });

  test("takes over what the Service Catalog made, and asks the broker only to delete it", async ({ team, market }) => {
    // An object that the controller fails to resolve stands still, which gives the time to write its old status.
    const { home } = market;
    const planName = { clusterServicePlanExternalName: "later" };
    await team.order("db", undefined, planName);
    await team.bind("app", undefined, { secretName: "app" });
    await Promise.all([team.shows(INSTANCE, "db", /no plan later/), team.shows(BINDING, "app", /not ready/)]);
    const { metadata } = await team.get(BINDING, "app");
    const owner = { ...BINDING, name: "app", uid: metadata.uid, controller: true };
    await market.cluster.create({
      ...kinds.SECRET,
      metadata: { namespace: market.tenant, name: "app", ownerReferences: [owner] },
    });
    const inherited = async (type: TypeRef, name: string, fields: object) => {
      const conditions = [{ type: "Ready", status: "True", reason: "Old", message: "" }];
      const body = {
        status: { conditions, reconciledGeneration: (await team.get(type, name)).metadata.generation, ...fields },
      };
      await market.cluster.patch(
        { ...type, namespace: market.tenant, name },
        { type: "merge", body },
        { subresource: "status" },
      );
    };
    await inherited(BINDING, "app", { unbindStatus: "Required" });
    await inherited(INSTANCE, "db", { provisionStatus: "Provisioned", deprovisionStatus: "Required" });
    await Promise.all([team.remove(INSTANCE, "db"), team.remove(BINDING, "app")]);
    team.broker.services[0].plans.push({ id: `${home}-later`, name: "later", description: "d" });
    await market.cluster.patch({ ...BROKER, name: home }, { type: "merge", body: { spec: { relistRequests: 1 } } });

    await team.gone(INSTANCE, "db");
    expect([team.calls("app"), team.calls("db"), await team.get(kinds.SECRET, "app")]).toEqual([
      ["DELETE"],
      ["DELETE"],
      undefined,
    ]);
  });
});

// It restarts the controller, which would repeat a call in the scripts above.
marketTest(
  "orders from pawl's broker, through a restart, and the instance waits for its bindings",
  async ({ market }) => {
    const team = teamAt(await market.open());
    const [username, ...password] = LOGIN.split(":");
    const catalogRestrictions = { serviceClass: ["spec.externalName in (server, note)"] };
    await team.register(
      market.replicas[0]!.url,
      "basic",
      { username, password: password.join(":") },
      { catalogRestrictions },
    );
    expect([await team.get(CLASS, "route"), (await team.get(PLAN, "server-large")).spec.externalName]).toEqual([
      undefined,
      "large",
    ]);
    await team.put(kinds.SECRET, "private", { stringData: { json: '{"token":"t0ken-of-mine"}' } });
    const spec = {
      clusterServiceClassExternalName: "server",
      parametersFrom: [{ secretKeyRef: { name: "private", key: "json" } }],
    };
    for (const name of ["a", "b"]) await team.put(BINDING, name, { spec: { instanceRef: { name: "db" } } });
    await team.shows(BINDING, "a", /^False ReferencesNonexistentInstance/);
    await team.put(INSTANCE, "db", {
      spec: { ...spec, clusterServicePlanExternalName: "small", parameters: { delay: "4s" } },
    });
    await team.shows(INSTANCE, "db", /^False Provisioning/);
    controller.child.kill("SIGTERM");
    const log = (await controller.ended).stderr.split("\n").filter((line) => line.includes(market.tenant));
    expect(log).toContainEqual(expect.stringMatching(/"level":"info".*"msg":"Waiting".*ServiceInstance db/));
    expect(log).not.toContainEqual(expect.stringMatching(/"level":"error".*ServiceInstance db/));
    startController();

    for (const name of ["a", "b"]) await team.shows(BINDING, name, /^True InjectedBindResult/);
    const entries = await team.entries("a");
    expect(entries).toEqual({ type: "server", provider: market.home, key: expect.stringMatching(/^\w{32}$/) });
    expect([(await team.get(kinds.SECRET, "a")).type, (await team.get(BINDING, "a")).status.binding]).toEqual([
      "servicebinding.io/server",
      { name: "a" },
    ]);
    await team.remove(kinds.SECRET, "a");
    await eventually(async () => expect(await team.entries("a")).toEqual(entries));
    await team.put(INSTANCE, "db", { spec: { ...spec, clusterServicePlanExternalName: "large" } });
    await team.shows(INSTANCE, "db", /^True InstanceUpdatedSuccessfully/);
    expect(JSON.stringify(await team.get(INSTANCE, "db"))).not.toContain("t0ken-of-mine");

    await Promise.all([
      team.remove(BROKER, market.home),
      team.remove(INSTANCE, "db"),
      team.remove(kinds.SECRET, "private"),
    ]);
    await team.shows(INSTANCE, "db", /DeprovisionBlockedByExistingCredentials: .* a and b/);
    await team.shows(BROKER, market.home, /DeletionBlockedByExistingInstances/);
    await Promise.all(["a", "b"].map((name) => team.remove(BINDING, name)));
    await team.gone(BROKER, market.home);
    await team.gone(INSTANCE, "db");
    await team.remove(kinds.SECRET, "login");
    expect(await team.get(CLASS, "server")).toBeUndefined();
    await market.expectNothingLeft();
  },
);
