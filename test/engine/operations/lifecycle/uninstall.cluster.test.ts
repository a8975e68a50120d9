import { describe, expect } from "vitest";
import { CLUSTER_ROLE, LEASE, NAMESPACE } from "../../../../src/core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../../src/core/k8s/object.js";
import { type Bakery, eventually, MANY_RUNS, test } from "./bakery.js";
import { KEEP, ownedBy, TAKES_CLAIMS, V1 } from "./ovens.js";

const basics = (bakery: Bakery) => [bakery.crd(), ...bakery.permissions(), bakery.operator()];

/** A user's resource, with what an operator would make for it. */
async function bakeSomething(bakery: Bakery, metadata = {}): Promise<KubeObject> {
  const oven = await bakery.create(bakery.oven("mine", { heat: 1 }, metadata));
  await bakery.create(bakery.store({}, ownedBy(oven)));
  await eventually(async () => expect(await bakery.get(bakery.claim("data-store-0"))).toBeDefined());
  return oven;
}

async function expectNames(bakery: Bakery, before: string[], kept: string[] = []) {
  await eventually(async () => expect(await bakery.names()).toEqual([...before, ...kept].sort()));
}

async function expectAlive(bakery: Bakery, object: KubeObject) {
  const { metadata } = await bakery.get(object);
  expect([metadata.uid, metadata.deletionTimestamp]).toEqual([object.metadata.uid, undefined]);
}

describe.concurrent("uninstall", () => {
  test("goes in order, and leaves the names that there were, its own namespace's aside", async ({ bakery }) => {
    const shipped = [bakery.service(), bakery.webhook("shipped"), bakery.oven("shipped")];
    await bakery.apply([...basics(bakery), ...shipped]);
    await bakery.create(bakery.webhook("made-at-run-time"));
    const other = await bakery.create(bakery.webhook("of-another", "elsewhere"));

    const { finished, kept, writes } = await bakery.watched(["uninstall", "app"]);

    expect([finished?.outcome, kept]).toEqual(["succeeded", []]);
    const deleted = writes.filter(({ method }) => method === "DELETE").map(({ path }) => path.split("/").at(-2));
    expect([...new Set(deleted)]).toEqual([
      "ovens",
      "validatingwebhookconfigurations",
      "deployments",
      "services",
      "rolebindings",
      expect.stringMatching(/roles|serviceaccounts/),
      expect.stringMatching(/roles|serviceaccounts/),
      "customresourcedefinitions",
      "secrets",
      "namespaces",
    ]);
    expect(await bakery.names()).toEqual([`validatingwebhookconfiguration/${other.metadata.name}`]);
  });

  test(
    "refuses over others' objects, and with consent deletes them, killed at its writes",
    MANY_RUNS,
    async ({ bakery }) => {
      const backup = bakery.claim("data-store-20240101");
      await bakery.open();
      await bakery.create(backup);
      const before = await bakery.names();
      await bakery.apply([...basics(bakery), bakery.oven("shipped")]);
      await bakeSomething(bakery);
      const refusal = await bakery.watched(["uninstall", "app", "--yes"]);
      expect([refusal.status, refusal.writes]).toEqual([1, []]);
      expect(refusal.findings).toMatchObject([
        {
          object: { name: "mine" },
          message: expect.stringMatching(/in persistentvolumeclaim\/data-store-0; .*statefulset\/store/),
        },
      ]);
      const preview = await bakery.watched(["uninstall", "app", "--delete-data", "--dry-run"]);
      expect([preview.status, preview.writes]).toEqual([0, []]);

      const { finished, points } = await bakery.killedAtWrites(["uninstall", "app", "--delete-data"]);

      expect([finished?.outcome, points > 10]).toEqual(["succeeded", true]);
      await expectNames(bakery, before);
    },
  );

  test("deletes an aggregating ClusterRole before its parts, whose going would bring it back", async ({ bakery }) => {
    const labels = { part: bakery.home };
    const role = (name: string, metadata = {}) => ({
      ...CLUSTER_ROLE,
      metadata: { name: `${bakery.home}-${name}`, ...metadata },
    });
    const whole = { ...role("whole"), aggregationRule: { clusterRoleSelectors: [{ matchLabels: labels }] } };
    const part = { ...role("part", { labels }), rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }] };
    await bakery.apply([part, whole]);

    const wholeAtDeletion: unknown[] = [];
    await bakery.watched(["uninstall", "app"], async ({ method, path, query }) => {
      if (method === "DELETE" && !query.dryRun && path.endsWith("-part")) wholeAtDeletion.push(await bakery.get(whole));
      return method === "DELETE" && path.endsWith("-whole") ? { delayMs: 1000 } : "pass";
    });

    expect([wholeAtDeletion, await bakery.get(whole)]).toEqual([[undefined], undefined]);
  });

  test("that was cut short does not delete data on an earlier run's consent", async ({ bakery }) => {
    await bakery.apply(basics(bakery));
    await bakery.killedAt(["uninstall", "app", "--delete-data"], ({ path }) => path.endsWith("/secrets/pawl.app"));
    const oven = await bakery.create(bakery.oven("made-since"));

    expect((await bakery.pawl("uninstall", "app")).finished?.outcome).toBe("refused");
    await expectAlive(bakery, oven);
  });

  test("--keep-data keeps others' objects, also those that the operator's Deployment owns", async ({ bakery }) => {
    const before = await bakery.open();
    await bakery.apply(basics(bakery));
    const metadata = { ...ownedBy(await bakery.get(bakery.operator())), finalizers: ["example.com/cool-down"] };
    const oven = await bakery.create(bakery.oven("default", {}, metadata));

    const { kept, findings } = await bakery.succeeds("uninstall", "app", "--keep-data");

    expect(kept).toEqual([`customresourcedefinition/${bakery.crdName}`, "oven/default"]);
    expect(findings).toMatchObject([
      { severity: "warning", message: expect.stringContaining("example.com/cool-down") },
    ]);
    // The server registers every CRD's version as an APIService of its own.
    await expectNames(bakery, before, [...kept, `apiservice/v1.${bakery.group}`]);
    await expectAlive(bakery, oven);
    await bakery.edit(oven, { metadata: { finalizers: null } });
  });

  test("keeps the claims of its own StatefulSet, whatever its retention policy, and their namespace", async ({
    bakery,
  }) => {
    await bakery.apply([bakery.account(), bakery.store(TAKES_CLAIMS), bakery.claim("shipped")]);
    const claim = await bakery.get(bakery.claim("data-store-0"));

    const { kept } = await bakery.succeeds("uninstall", "app");

    const claims = ["data-store-0", "shipped"].map((name) => `persistentvolumeclaim/${name}`);
    expect(kept).toEqual([`namespace/${bakery.home}`, ...claims]);
    await expectAlive(bakery, claim);
  });

  test("takes a shipped resource for data if it owns a Namespace, and keeps all that it owns", async ({ bakery }) => {
    const names = { kind: "Tray", plural: "trays" };
    const trays = bakery.crd([V1], { names }, { name: `trays.${bakery.group}` });
    const shipped = bakery.oven("shipped", {}, { namespace: undefined });
    await bakery.apply([bakery.crd([V1], { scope: "Cluster" }), trays, shipped]);
    const owner = ownedBy(await bakery.get(shipped));
    const tenant = await bakery.create({ ...NAMESPACE, metadata: { name: `${bakery.home}-tenant`, ...owner } });
    const tray = await bakery.create(bakery.object(`${bakery.group}/v1`, "Tray", "top", {}, owner));
    expect((await bakery.pawl("uninstall", "app")).findings).toMatchObject([
      { severity: "error", message: expect.stringContaining(`its data is in namespace/${tenant.metadata.name}`) },
    ]);

    const { kept } = await bakery.succeeds("uninstall", "app", "--keep-data");

    expect(kept).toEqual(
      expect.arrayContaining(["oven/shipped", "tray/top", `customresourcedefinition/trays.${bakery.group}`]),
    );
    await expectAlive(bakery, tray);
    expect((await bakery.get(tenant)).status.phase).toBe("Active");
  });

  test("--delete-data empties a CRD that asks to be kept, and spares the objects that ask", async ({ bakery }) => {
    await bakery.apply([
      bakery.crd([V1], {}, KEEP),
      bakery.account(),
      bakery.oven("shipped", {}, KEEP),
      bakery.store({}, KEEP),
    ]);
    const [oven, claim] = [await bakery.create(bakery.oven("mine")), await bakery.get(bakery.claim("data-store-0"))];

    const { kept } = await bakery.succeeds("uninstall", "app", "--delete-data");

    expect(kept).toEqual(expect.arrayContaining(["oven/shipped", "statefulset/store"]));
    expect([await bakery.get(oven), await bakery.get(bakery.oven("shipped"))]).toEqual([undefined, expect.anything()]);
    await expectAlive(bakery, claim);
  });

  test("names a stuck finalizer, and removes only the one that it is told to", async ({ bakery }) => {
    await bakery.open();
    await bakery.apply([...basics(bakery), bakery.oven("shipped")]);
    const oven = await bakery.edit(bakery.oven("shipped"), {
      metadata: { finalizers: ["example.com/a", "example.com/b"] },
    });

    const ending = bakery.pawl("uninstall", "app", "--remove-finalizer", "example.com/a");
    await eventually(async () => expect((await bakery.get(oven)).metadata.finalizers).toEqual(["example.com/b"]));
    await eventually(async () => {
      expect((await bakery.pawl("status", "app")).stdout).toMatch(/"shipped".*example\.com\/b/s);
    });

    expect(await bakery.podUids()).toHaveLength(1);
    await bakery.edit(oven, { metadata: { finalizers: null } });
    expect((await ending).status).toBe(0);
  });

  test("leaves a CRD to another release that uses it, which then deletes it", async ({ bakery }) => {
    const before = await bakery.open();
    await bakery.apply([bakery.crd()]);
    await bakery.succeeds("apply", "second", bakery.source([bakery.crd(), bakery.oven("theirs")]));
    const oven = await bakery.get(bakery.oven("theirs"));

    const { kept, findings } = await bakery.succeeds("uninstall", "app", "--delete-data");

    expect(findings).toMatchObject([{ severity: "info", message: "stays for as long as another release uses it" }]);
    expect(kept).toEqual([`customresourcedefinition/${bakery.crdName}`]);
    await expectAlive(bakery, oven);
    await bakery.succeeds("uninstall", "second");
    await expectNames(bakery, before);
  });

  test("removes the namespace of an install that was killed before its ledger existed", async ({ bakery }) => {
    await bakery.killedAt(["apply", "app", bakery.source([bakery.settings("only")])], ({ path }) =>
      path.includes("/leases"),
    );
    const home = { ...NAMESPACE, name: bakery.home };
    await bakery.cluster.delete({ ...LEASE, namespace: bakery.home, name: "pawl.app" });
    expect(await bakery.get(home)).toBeDefined();

    await bakery.succeeds("uninstall", "app");

    expect([await bakery.get(home), (await bakery.pawl("uninstall", "app")).status]).toEqual([undefined, 2]);
  });

  test("leaves an object that someone has replaced", async ({ bakery }) => {
    await bakery.apply([bakery.settings("one")]);
    await bakery.cluster.delete(refOf(bakery.settings("one")));
    const theirs = await bakery.create(bakery.settings("one"));

    expect((await bakery.succeeds("uninstall", "app")).kept).toEqual(["configmap/one", `namespace/${bakery.home}`]);
    await expectAlive(bakery, theirs);
  });
});

test.concurrent("a namespace's admin can uninstall, and a stranger is refused", async ({ bakery }) => {
  const admin = await bakery.asAdmin();
  await bakery.apply([bakery.settings("recipe")], ...admin);
  const forbidden = { status: 403, body: { kind: "Status", code: 403, reason: "Forbidden", message: "no leases" } };
  const stranger = await bakery.watched(["uninstall", "app"], ({ path }) =>
    path.includes("/leases") ? forbidden : "pass",
  );
  expect([stranger.status, stranger.finished?.outcome]).toEqual([1, "refused"]);

  await bakery.succeeds("uninstall", "app", ...admin);

  expect(await bakery.get(bakery.settings("recipe"))).toBeUndefined();
});

test.concurrent.for([
  ["made", "--keep-data", ["default", "theirs"]],
  ["joined", "--keep-data", ["default", "theirs"]],
  ["joined", "--delete-data", ["theirs"]],
] as const)(
  "a release that %s a shared CRD needs %s for the objects that it owns",
  async ([role, flag, left], { bakery }) => {
    const installs = [
      () => bakery.apply([bakery.crd(), bakery.settings("owner")]),
      () => bakery.succeeds("apply", "other", bakery.source([bakery.crd()])),
    ];
    for (const install of role === "made" ? installs : installs.toReversed()) await install();
    await bakery.create(bakery.oven("default", {}, ownedBy(await bakery.get(bakery.settings("owner")))));
    const theirs = await bakery.create(bakery.oven("theirs", {}, { finalizers: ["example.com/cool-down"] }));
    expect((await bakery.pawl("uninstall", "app")).findings).toMatchObject([
      { severity: "error", object: { name: "default" } },
    ]);

    const { findings } = await bakery.succeeds("uninstall", "app", flag);

    expect(findings.at(-1)).toMatchObject({ severity: "warning", object: { name: "theirs" } });
    const ovens = (await bakery.list(theirs)).map(({ metadata }) => [metadata.name, metadata.ownerReferences]);
    expect(ovens).toEqual(left.map((name) => [name, undefined]));
    await bakery.edit(theirs, { metadata: { finalizers: null } });
  },
);

test.concurrent("a resumed --keep-data keeps the objects that were made meanwhile", async ({ bakery }) => {
  await bakery.apply([bakery.crd(), bakery.settings("owner")]);
  await bakery.killedAt(["uninstall", "app", "--keep-data"], ({ path }) => path.endsWith("/secrets/pawl.app"));
  const oven = await bakery.create(bakery.oven("since", {}, ownedBy(await bakery.get(bakery.settings("owner")))));

  const { kept } = await bakery.succeeds("uninstall", "app", "--keep-data");

  expect(kept).toEqual(expect.arrayContaining([`customresourcedefinition/${bakery.crdName}`, "oven/since"]));
  expect((await bakery.get(oven)).metadata).not.toHaveProperty("ownerReferences");
});

test.concurrent("a plain uninstall keeps the claims that an aborted --delete-data was to delete", async ({
  bakery,
}) => {
  await bakery.apply([bakery.claim("data")]);
  const claim = await bakery.get(bakery.claim("data"));
  await bakery.killedAt(["uninstall", "app", "--delete-data"], ({ path }) => path.endsWith("/secrets/pawl.app"));

  expect((await bakery.succeeds("uninstall", "app")).kept).toContain("persistentvolumeclaim/data");
  await expectAlive(bakery, claim);
});

test.concurrent("a caller who cannot see claims deletes no workload that may own one", async ({ bakery }) => {
  await bakery.apply([bakery.account(), bakery.operator({}, { replicas: 0 })]);
  const { finished } = await bakery.watched(["uninstall", "app"], ({ path }) =>
    path.endsWith("/persistentvolumeclaims") ? { status: 403 } : "pass",
  );
  expect(finished?.message).toContain("you may not list persistentvolumeclaims");
  expect(await bakery.get(bakery.operator())).toBeDefined();
});
