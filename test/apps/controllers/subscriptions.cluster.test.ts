import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { pullSecretsOf, readCatalog } from "../../../src/apps/controllers/olm/catalog-reading.js";
import { COLLECTOR_POLICY } from "../../../src/apps/controllers/olm/collector-policy.js";
import * as kinds from "../../../src/core/k8s/kinds.js";
import {
  CATALOG_SOURCE,
  CSV,
  INSTALL_PLAN,
  OPERATOR_CONDITION,
  OPERATOR_GROUP,
  SUBSCRIPTION,
} from "../../../src/core/k8s/kinds.js";
import { SANDBOX_MARKER } from "../../../src/core/k8s/sandbox-marker.js";
import { certificateFor } from "../../../src/inputs/sources/bundle/certificates.js";
import { crdWith } from "../../core/checks/kilns.js";
import { object, STRING } from "../../core/schema/schemas.js";
import { line, needsApi, needsPackage } from "../../inputs/repositories/olm/fixtures.js";
import { message, serve } from "../../inputs/repositories/olm/grpc.js";
import { folderOf } from "../../inputs/sources/fixtures.js";
import { type FaultProxy, type ProxiedRequest, startProxy } from "../../support/fault-proxy.js";
import { runPawl } from "../../support/pawl.js";
import {
  crashing,
  eventually,
  expectSafeTeardown,
  manifestsOf,
  Olm,
  podOf,
  potterIn,
  Tenant,
  type Version,
} from "./olm.js";

// They mostly wait for rollouts.
vi.setConfig({ maxConcurrency: 12 });

let olm: Olm;
let recorder: FaultProxy;
beforeAll(async () => {
  olm = await Olm.start();
  recorder = await startProxy(olm.kubeconfig);
  olm.run(recorder.kubeconfig);
  await olm.served();
});
afterAll(() => Promise.all([olm.stop(), recorder.close()]));

const granting =
  (field: string, ...resources: string[]) =>
  (csv: any) => {
    podOf(csv).spec.serviceAccountName = "kiln";
    csv.spec.install.spec[field] = [
      { serviceAccountName: "kiln", rules: [{ apiGroups: [""], resources, verbs: ["get"] }] },
    ];
  };

async function installed(namespace: string, versions: Version[] = line(["1.0.0"]), spec = {}) {
  const tenant = await olm.tenant(namespace);
  await tenant.offer(versions);
  await tenant.subscribe(spec);
  await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
  return tenant;
}

describe.concurrent("a Subscription", () => {
  test("walks its channel from startingCSV, follows a newer catalog, and switches channels", async () => {
    const tenant = await olm.tenant("walk");
    const versions = line(["1.0.0", "1.1.0", "1.2.0"]);
    await tenant.offer(versions.slice(0, 2));
    await tenant.subscribe({ startingCSV: "kiln.v1.0.0" });
    await tenant.shows({ "kiln.v1.1.0": "Succeeded" });
    const deprecation = {
      schema: "olm.deprecations",
      package: "kiln",
      entries: [{ reference: { schema: "olm.channel", name: "stable" }, message: "use fast" }],
    };
    await tenant.offer([...versions, { version: "2.0.0", skipRange: "<2.0.0", channels: "fast" }], [deprecation]);
    await tenant.shows({ "kiln.v1.2.0": "Succeeded" });
    expect((await tenant.condition("Deprecated")).message).toContain("use fast");
    await tenant.subscribe({ channel: "fast" });
    await tenant.shows({ "kiln.v2.0.0": "Succeeded" });

    await tenant.plan("kiln.v2.0.0", "Complete");
    await tenant.isOwnedBy("ClusterServiceVersion kiln.v2.0.0");
    const status = { state: "AtLatestKnown", installedCSV: "kiln.v2.0.0", currentCSV: "kiln.v2.0.0" };
    await eventually(async () => expect((await tenant.get(SUBSCRIPTION, "kiln")).status).toMatchObject(status));
    expect(await tenant.history()).toEqual(
      ["install 1.0.0", "upgrade 1.1.0", "upgrade 1.2.0", "upgrade 2.0.0"].map((step) => `${step} succeeded`),
    );
    expect(await tenant.kubectl("get", "csv,sub,ip.operators.coreos.com")).toMatch(
      /DISPLAY +VERSION +REPLACES +PHASE\n\S+ +2.0.0 +kiln.v1.2.0 +Succeeded[^]*PACKAGE +SOURCE +CHANNEL\n\S+ +kiln +hub +fast[^]*CSV +APPROVAL +APPROVED/,
    );
  });

  test("that is Manual shows the approver the permissions, and holds up no other", async () => {
    const tenant = await olm.tenant("manual");
    await tenant.offer([
      { version: "1.0.0", edit: granting("permissions", "pods") },
      { package: "wheel", version: "1.0.0" },
    ]);
    await Promise.all([
      tenant.subscribe({ installPlanApproval: "Manual" }),
      tenant.subscribe({}, "wheel"),
      tenant.subscribe({}, "nonesuch"),
    ]);
    const plan = await tenant.plan("kiln.v1.0.0", "RequiresApproval");
    await tenant.shows({ "wheel.v1.0.0": "Succeeded" });
    expect((await tenant.condition("ResolutionFailed", "nonesuch")).message).toContain("no package nonesuch");
    expect(plan.status.conditions).toContainEqual(
      expect.objectContaining({ type: "PermissionsChanged", message: expect.stringContaining("gains get on pods") }),
    );
    expect(plan.status.findings).toContainEqual(expect.objectContaining({ rule: "permission-changed" }));

    await tenant.edit(INSTALL_PLAN, plan.metadata.name, { spec: { approved: true } });

    await tenant.shows({ "kiln.v1.0.0": "Succeeded", "wheel.v1.0.0": "Succeeded" });
  });

  test("that turns Automatic approves the plan that was waiting", async () => {
    const tenant = await olm.tenant("turning");
    await tenant.offer([{ version: "1.0.0" }]);
    await tenant.subscribe({ installPlanApproval: "Manual" });
    const { name } = (await tenant.plan("kiln.v1.0.0", "RequiresApproval")).metadata;

    await tenant.subscribe({ installPlanApproval: "Automatic" });

    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
    expect((await tenant.get(INSTALL_PLAN, name)).spec).toMatchObject({ approval: "Automatic", approved: true });
  });

  test("whose upgrade is blocked keeps the old version, until an annotation allows the repair", async () => {
    const tenant = await installed("blocked");
    const pods = await tenant.podUids();
    await tenant.offer([{ version: "1.0.0" }, { version: "2.0.0", replaces: "1.0.0", selector: "two" }]);

    expect((await tenant.condition("InstallPlanFailed")).message).toMatch(
      /immutable-field[^]*pawl.dev\/repair: "true"/,
    );
    await eventually(async () =>
      expect(await tenant.warnings()).toMatch(/^Subscription: kiln.v2.0.0 is blocked.*immutable-field/m),
    );
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
    expect(await tenant.podUids()).toEqual(pods);

    await tenant.edit(SUBSCRIPTION, "kiln", { metadata: { annotations: { "pawl.dev/allow": "no-such-rule" } } });
    await eventually(async () =>
      expect((await tenant.condition("InstallPlanFailed")).message).toContain('there is no rule "no-such-rule"'),
    );
    await tenant.edit(SUBSCRIPTION, "kiln", {
      metadata: { annotations: { "pawl.dev/allow": null, "pawl.dev/repair": "true" } },
    });
    await tenant.shows({ "kiln.v2.0.0": "Succeeded" });
  });

  test("that is blocked by another namespace's object names it, and quotes only its own namespace's", async () => {
    const group = "discreet.test";
    const version = (number: string, glaze: object): Version => ({
      version: number,
      replaces: number === "2.0.0" ? "1.0.0" : undefined,
      extra: [crdWith(object({ glaze }), group)],
    });
    const tenant = await installed("discreet", [version("1.0.0", STRING)]);
    const neighbour = await olm.tenant("neighbour", null);
    for (const each of [tenant, neighbour]) {
      const spec = { glaze: `${each.namespace}-recipe` };
      await eventually(() => each.put({ apiVersion: `${group}/v1`, kind: "Kiln" }, "big", { spec }));
    }

    await tenant.offer([version("1.0.0", STRING), version("2.0.0", { ...STRING, maxLength: 3 })]);

    const { message } = await tenant.condition("InstallPlanFailed");
    expect(message).toContain("kiln/big in neighbour spec.glaze");
    expect(message).toContain("discreet-recipe");
    await eventually(async () => expect(await tenant.warnings()).toContain("in neighbour"));
    const written = await Promise.all([SUBSCRIPTION, INSTALL_PLAN, CSV, kinds.EVENT].map((type) => tenant.list(type)));
    expect(JSON.stringify(written)).not.toContain("neighbour-recipe");
  });

  test.for([
    { how: "replaces", fix: { replaces: "2.0.0" } },
    { how: "skips", fix: { replaces: "1.0.0", skips: ["2.0.0"] } },
  ])("goes back from a failed upgrade, and on to a fix that $how it", async ({ how, fix }) => {
    const tenant = await installed(`failed-${how}`);
    const versions = [{ version: "1.0.0" }, { version: "2.0.0", replaces: "1.0.0", edit: crashing }];
    await tenant.offer(versions);
    await tenant.shows({ "kiln.v1.0.0": "Succeeded", "kiln.v2.0.0": "Failed" });
    expect((await tenant.condition("InstallPlanFailed")).message).toContain("CrashLoopBackOff");
    await tenant.isOwnedBy("ClusterServiceVersion kiln.v1.0.0");

    await tenant.offer([...versions, { version: "2.0.1", ...fix }]);

    await tenant.shows({ "kiln.v2.0.1": "Succeeded" });
    expect(await tenant.history()).toEqual([
      "install 1.0.0 succeeded",
      "upgrade 2.0.0 failed",
      "rollback 1.0.0 succeeded",
      "upgrade 2.0.1 succeeded",
    ]);
  });

  test("waits while the operator says Upgradeable=False, unless that is overridden", async () => {
    const tenant = await installed("held");
    const condition = (status: string) => [{ type: "Upgradeable", status, reason: "Firing", message: "too hot" }];
    const patch = JSON.stringify({ spec: { conditions: condition("False") } });
    await eventually(() =>
      tenant.kubectl(
        "--as=system:serviceaccount:held:default",
        "patch",
        "operatorcondition",
        "kiln.v1.0.0",
        "--type=merge",
        "-p",
        patch,
      ),
    );
    await tenant.offer(line(["1.0.0", "2.0.0"]));

    await eventually(async () => expect((await tenant.condition("InstallPlanPending")).message).toContain("too hot"));
    await tenant.shows({ "kiln.v1.0.0": "Succeeded", "kiln.v2.0.0": "Pending" });
    expect((await tenant.get(OPERATOR_CONDITION, "kiln.v1.0.0")).status.conditions).toMatchObject(condition("False"));
    expect((await tenant.pod()).spec.containers[0].env).toEqual([
      { name: "OPERATOR_CONDITION_NAME", value: "kiln.v1.0.0" },
    ]);

    await tenant.edit(OPERATOR_CONDITION, "kiln.v1.0.0", { spec: { overrides: condition("True") } });
    await tenant.shows({ "kiln.v2.0.0": "Succeeded" });
  });

  test("gets its dependencies first, by Subscriptions of their own", async () => {
    const tenant = await olm.tenant("needy");
    await tenant.offer([
      { version: "1.0.0", properties: [needsApi("Wheel"), needsPackage("clay", ">=1.0.0")] },
      { package: "wheel", version: "1.0.0", owns: "Wheel" },
      { package: "clay", version: "1.0.0" },
    ]);
    await tenant.subscribe();

    await tenant.shows({ "clay.v1.0.0": "Succeeded", "kiln.v1.0.0": "Succeeded", "wheel.v1.0.0": "Succeeded" });
    expect((await tenant.list(SUBSCRIPTION)).map(({ metadata }) => metadata.name)).toEqual([
      "clay-stable-hub-needy",
      "kiln",
      "wheel-stable-hub-needy",
    ]);
  });

  test("is limited to what the OperatorGroup's account may do", async () => {
    const tenant = await olm.tenant("limited", null);
    await tenant.offer([
      { version: "1.0.0", edit: granting("permissions", "pods") },
      { package: "greedy", version: "1.0.0", edit: granting("clusterPermissions", "nodes") },
    ]);
    await tenant.subscribe();
    await eventually(async () => expect((await tenant.condition("InstallPlanPending")).reason).toBe("NoOperatorGroup"));
    const roleRef = { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "admin" };
    await tenant.put(kinds.ROLE_BINDING, "installer", {
      roleRef,
      subjects: [{ kind: "ServiceAccount", name: "installer", namespace: "limited" }],
    });
    await tenant.put(OPERATOR_GROUP, "group", {
      spec: { targetNamespaces: ["limited"], serviceAccountName: "installer" },
    });
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });

    await tenant.subscribe({}, "greedy");

    expect((await tenant.condition("InstallPlanFailed", "greedy")).message).toMatch(/installer-forbidden.*clusterrole/);
    await tenant.delete(CSV, "kiln.v1.0.0");
    await tenant.shows({});
    expect(await tenant.list(kinds.DEPLOYMENT)).toEqual([]);
  });

  test("withdraws an approval if the bundle is not the one that was shown", async () => {
    const tenant = await olm.tenant("swapped");
    await tenant.offer([{ version: "1.0.0" }]);
    await tenant.subscribe({ installPlanApproval: "Manual" });
    const { name } = (await tenant.plan("kiln.v1.0.0", "RequiresApproval")).metadata;
    await tenant.offer([{ version: "1.0.0", edit: granting("clusterPermissions", "secrets") }]);

    await tenant.edit(INSTALL_PLAN, name, { spec: { approved: true } });

    await eventually(async () =>
      expect(JSON.stringify((await tenant.get(INSTALL_PLAN, name)).status)).toContain("secrets"),
    );
    expect([(await tenant.get(INSTALL_PLAN, name)).spec.approved, await tenant.list(CSV)]).toEqual([false, []]);
  });

  test("that leaves a channel leaves its failed or held version behind", async () => {
    const tenant = await installed("switch");
    await tenant.offer([
      { version: "1.0.0", channels: "stable,fast,calm" },
      { version: "2.0.0", replaces: "1.0.0", channels: "fast", edit: crashing },
      { version: "1.0.1", replaces: "1.0.0", channels: "calm" },
    ]);
    await tenant.subscribe({ channel: "fast" });
    await tenant.shows({ "kiln.v1.0.0": "Succeeded", "kiln.v2.0.0": "Failed" });
    await tenant.edit(OPERATOR_CONDITION, "kiln.v1.0.0", {
      spec: { overrides: [{ type: "Upgradeable", status: "False" }] },
    });

    await tenant.subscribe({ channel: "calm" });
    await tenant.shows({ "kiln.v1.0.0": "Succeeded", "kiln.v1.0.1": "Pending" });
    await tenant.subscribe({ channel: "stable" });
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
  });

  test("takes nothing that is another's: a release, an account, a Role or a catalog", async () => {
    const tenant = await olm.tenant("others");
    const settings = { ...kinds.CONFIG_MAP, metadata: { name: "mine" } };
    await runPawl(["apply", "kiln", folderOf({ "a.json": JSON.stringify(settings) }), "-n", "others"], {
      KUBECONFIG: olm.kubeconfig,
    });
    const [account, role] = [
      await tenant.put(kinds.SERVICE_ACCOUNT, "kiln"),
      await tenant.put(kinds.ROLE, "wheel.v1.0.0"),
    ];
    const [{ spec }] = manifestsOf({ package: "wheel", version: "1.0.0" });
    await tenant.put(CSV, "wheel.v1.0.0", { metadata: { labels: { "olm.copiedFrom": "gone" } }, spec });
    await tenant.offer([
      { version: "1.0.0" },
      { package: "wheel", version: "1.0.0", edit: granting("permissions", "pods") },
    ]);
    await Promise.all([tenant.subscribe(), tenant.subscribe({}, "wheel")]);
    expect((await tenant.condition("InstallPlanFailed")).message).toMatch(
      /release kiln that no CSV made.*pawl.dev\/adopt/,
    );
    await tenant.put(CSV, "kiln.v0.1.0", { spec: manifestsOf({ version: "0.1.0" })[0].spec });
    await tenant.shows({ "kiln.v0.1.0": "Pending", "wheel.v1.0.0": "Succeeded" });
    const neighbour = await olm.tenant("others-2");
    await neighbour.subscribe({ sourceNamespace: "others" }, "wheel");
    expect((await neighbour.condition("CatalogSourcesUnhealthy", "wheel")).message).toContain("in a global one");

    await tenant.kubectl("delete", "subscriptions,csv", "--all");

    const left = [
      tenant.get(kinds.SERVICE_ACCOUNT, "kiln"),
      tenant.get(kinds.ROLE, "wheel.v1.0.0"),
      tenant.get(kinds.CONFIG_MAP, "mine"),
      neighbour.list(CSV),
    ];
    expect(await Promise.all(left)).toEqual([account, role, expect.anything(), []]);
  });

  test("goes on once a missing API is served", async () => {
    const tenant = await olm.tenant("lacking");
    const [, crd] = manifestsOf({ version: "1.0.0", owns: "Shelf", group: "lacking.test" });
    const edit = (csv: any) => (csv.spec.nativeAPIs = [{ group: "lacking.test", version: "v1", kind: "Shelf" }]);
    await tenant.offer([{ version: "1.0.0", edit }]);
    await tenant.subscribe();
    expect((await tenant.condition("InstallPlanFailed")).message).toContain("api-missing");

    await olm.cluster.create(crd);

    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
  });

  test("reads a ConfigMap's catalog, and follows its changes", async () => {
    const tenant = await olm.tenant("plain");
    const offer = (versions: Version[]) => {
      const channels = [{ name: "stable", currentCSV: `kiln.v${versions.at(-1)?.version}` }];
      const lists = {
        customResourceDefinitions: [],
        clusterServiceVersions: versions.map((each) => manifestsOf(each)[0]),
        packages: [{ packageName: "kiln", channels }],
      };
      return tenant.put(kinds.CONFIG_MAP, "hub", {
        data: Object.fromEntries(Object.entries(lists).map(([key, list]) => [key, JSON.stringify(list)])),
      });
    };
    await tenant.put(CATALOG_SOURCE, "hub", { spec: { sourceType: "configmap", configMap: "hub" } });
    await tenant.subscribe();
    await eventually(async () =>
      expect((await tenant.condition("CatalogSourcesUnhealthy")).message).toContain("no configmap/hub"),
    );
    await offer(line(["1.0.0"]));
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
    await offer(line(["1.0.0", "1.1.0"]));
    await tenant.shows({ "kiln.v1.1.0": "Succeeded" });
  });
});

describe.concurrent("an installed CSV", () => {
  test("takes a new config, has drift corrected and its certificate renewed, with its catalog down", async () => {
    const edit = (csv: any) => {
      csv.spec.webhookdefinitions = [
        {
          type: "ValidatingAdmissionWebhook",
          generateName: "v.drift.test",
          deploymentName: "kiln",
          sideEffects: "None",
          admissionReviewVersions: ["v1"],
          rules: [],
        },
      ];
    };
    const extra = [{ ...kinds.CONFIG_MAP, metadata: { name: "recipe" }, data: { heat: "high" } }];
    const tenant = await installed("drift", [{ version: "1.0.0", edit, extra }]);
    await tenant.edit(CATALOG_SOURCE, "hub", { spec: { image: `${olm.registry.host}/absent:1` } });
    expect((await tenant.condition("CatalogSourcesUnhealthy")).message).toContain("absent");

    await tenant.subscribe({ config: { env: [{ name: "HEAT", value: "low" }] } });
    await eventually(async () =>
      expect((await tenant.pod()).spec.containers[0].env[0]).toEqual({ name: "HEAT", value: "low" }),
    );
    await tenant.delete(SUBSCRIPTION, "kiln");
    await tenant.edit(kinds.CONFIG_MAP, "recipe", { data: { heat: "none" } });
    await tenant.delete(kinds.DEPLOYMENT, "kiln");
    await eventually(async () => expect((await tenant.get(kinds.CONFIG_MAP, "recipe")).data).toEqual({ heat: "high" }));
    await eventually(async () => expect((await tenant.pod()).spec.containers[0].env[0].name).toBe("HEAT"));
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });

    const hosts = ["", ".svc", ".svc.cluster.local"].map((suffix) => `kiln-service.drift${suffix}`);
    const data = await certificateFor(hosts, undefined, Date.now() - 720 * 86_400_000);
    await tenant.edit(kinds.SECRET, "kiln-service-cert", { data });
    await eventually(async () =>
      expect((await tenant.get(kinds.SECRET, "kiln-service-cert")).data["tls.crt"]).not.toBe(data["tls.crt"]),
    );
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
  });

  test("that is deleted takes the operator along, and leaves CRDs and data for a later install elsewhere", async () => {
    const owner = (version: string, more = {}): Version => ({ version, owns: "Pot", group: "removal.test", ...more });
    const tenant = await installed("removal", [owner("1.0.0")]);
    const pot = { apiVersion: "removal.test/v1", kind: "Pot" };
    await eventually(() => tenant.put(pot, "mine"));

    await tenant.delete(CSV, "kiln.v1.0.0");

    await tenant.shows({});
    expect((await tenant.condition("InstalledCSVMissing")).message).toContain("create it anew");
    expect([await tenant.list(kinds.DEPLOYMENT), await tenant.get(pot, "mine")]).toEqual([[], expect.anything()]);
    const other = await olm.tenant("removal-2");
    const [, crd] = manifestsOf(owner("2.0.0"));
    crd.spec.names.shortNames = ["pt"];
    await other.offer([{ version: "2.0.0", extra: [crd] }]);
    await other.subscribe();
    await other.shows({ "kiln.v2.0.0": "Succeeded" });
  });

  test.for(["background", "foreground", "orphan"])(
    "that is deleted in the %s way is torn down by pawl",
    async (how) => {
      const tenant = await installed(how, [potterIn(how)]);
      await tenant.isOwnedBy("ClusterServiceVersion kiln.v1.0.0");
      await expectSafeTeardown(tenant, how);
    },
  );

  test("owns its Deployment before the pods are ready, and leaves it to the next if it goes first", async () => {
    const tenant = await installed("overlap");
    const slow = (csv: any) => (podOf(csv).metadata.annotations = { "sandbox.pawl.dev/start-delay": "5s" });
    const { uid } = (await tenant.get(kinds.DEPLOYMENT, "kiln")).metadata;
    await tenant.offer([{ version: "1.0.0" }, { version: "2.0.0", replaces: "1.0.0", edit: slow }]);
    await tenant.isOwnedBy("ClusterServiceVersion kiln.v2.0.0");
    await tenant.shows({ "kiln.v1.0.0": "Replacing", "kiln.v2.0.0": "Installing" });

    await tenant.kubectl("delete", "csv", "kiln.v1.0.0", "--cascade=foreground", "--wait=false");

    await tenant.shows({ "kiln.v2.0.0": "Succeeded" });
    expect((await tenant.get(kinds.DEPLOYMENT, "kiln")).metadata.uid).toBe(uid);
  });

  test("has OLM's label, owner and accounts, and gets them where they are missing", async () => {
    const edit = (csv: any) => {
      granting("permissions", "pods")(csv);
      csv.spec.install.spec.permissions[0].rules.push({ apiGroups: ["marked.test"], resources: ["*"], verbs: ["*"] });
      csv.spec.install.spec.clusterPermissions = [
        { ...csv.spec.install.spec.permissions[0], serviceAccountName: "aide" },
      ];
    };
    const tenant = await installed("marked", [{ ...potterIn("marked"), edit }]);
    await tenant.put(kinds.CONFIG_MAP, "unrelated");
    const label = "operators.coreos.com/kiln.marked";
    const types = "csv,sub,installplans,operatorconditions,deploy,sa,clusterroles,crd,cm";
    const isMarked = async () => {
      const found = await tenant.kubectl("get", types, "-l", label, "-o", "jsonpath={.items[*].kind}");
      expect(found).toBe(
        "ClusterServiceVersion Subscription InstallPlan OperatorCondition Deployment ServiceAccount ServiceAccount ClusterRole CustomResourceDefinition",
      );
    };
    await eventually(isMarked);
    expect((await tenant.get(OPERATOR_CONDITION, "kiln.v1.0.0")).spec.serviceAccounts).toEqual(["kiln", "aide"]);
    const pods = await tenant.podUids();

    await tenant.kubectl("label", types, "-l", label, `${label}-`);
    await tenant.edit(kinds.DEPLOYMENT, "kiln", { metadata: { ownerReferences: null } });
    await tenant.edit(kinds.SERVICE_ACCOUNT, "kiln", { metadata: { annotations: { touched: "true" } } });

    await eventually(isMarked);
    await tenant.isOwnedBy("ClusterServiceVersion kiln.v1.0.0");
    expect(await tenant.podUids()).toEqual(pods);
  });

  test("is kept to its last good config after another is rolled back", async () => {
    const tenant = await installed("bad-config");
    await tenant.subscribe({ config: { annotations: { "sandbox.pawl.dev/outcome": "crash" } } });
    expect((await tenant.condition("CSVDegraded")).message).toContain("CrashLoopBackOff");

    await tenant.delete(kinds.DEPLOYMENT, "kiln");

    await eventually(async () => expect((await tenant.get(kinds.DEPLOYMENT, "kiln")).status.readyReplicas).toBe(1));
    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
    expect((await tenant.condition("CSVDegraded")).reason).toBe("InstallCheckFailed");
  });

  test("lets its namespace go, and leaves no cluster role behind", async () => {
    await installed("doomed", [{ version: "1.0.0", edit: granting("clusterPermissions", "nodes") }]);
    const roles = () =>
      new Tenant(olm, "default").kubectl(
        "get",
        "clusterroles,clusterrolebindings",
        "-l",
        "pawl.dev/release-namespace=doomed",
        "-o",
        "name",
      );
    expect(await roles()).toContain("kiln");

    await olm.cluster.delete({ ...kinds.NAMESPACE, name: "doomed" });

    await eventually(async () => expect(await olm.cluster.get({ ...kinds.NAMESPACE, name: "doomed" })).toBeUndefined());
    expect(await roles()).toBe("");
  });

  test("follows an OperatorGroup's selector, also when it was made by hand", async () => {
    const tenant = await olm.tenant("by-hand", { selector: { matchLabels: { served: "by-hand" } } });
    const [{ spec }] = manifestsOf({ version: "1.0.0", edit: granting("permissions", "pods") });
    await tenant.put(CSV, "kiln.v1.0.0", {
      spec: { ...spec, installModes: [{ type: "SingleNamespace", supported: true }] },
    });
    await tenant.shows({ "kiln.v1.0.0": "Pending" });

    await olm.cluster.create({ ...kinds.NAMESPACE, metadata: { name: "served", labels: { served: "by-hand" } } });

    await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
    expect((await tenant.pod()).metadata.annotations["olm.targetNamespaces"]).toBe("served");
    expect(await new Tenant(olm, "served").list(kinds.ROLE_BINDING)).toHaveLength(1);
  });
});

test("a catalog is read at a gRPC address, and an SQLite image in a pod", async () => {
  const tenant = await olm.tenant("served-by-grpc");
  const [csv] = manifestsOf({ version: "1.0.0" });
  const host = "127.50.0.51";
  const handlers: Parameters<typeof serve>[0] = {
    ListBundles(call) {
      call.write(message({ 1: csv.metadata.name, 2: "kiln", 3: "stable", 9: "1.0.0" }));
      call.end();
    },
    GetPackage: (_, answer) =>
      answer(null, message({ 1: "kiln", 2: message({ 1: "stable", 2: csv.metadata.name }), 3: "stable" })),
    GetBundle: (_, answer) => answer(null, message({ 5: JSON.stringify(csv) })),
  };
  await serve(handlers, host, 50051);
  await tenant.offer([]);
  await tenant.edit(CATALOG_SOURCE, "hub", { spec: { image: null, address: `${host}:50051` } });
  await tenant.subscribe();
  await tenant.shows({ "kiln.v1.0.0": "Succeeded" });

  const config = { Labels: { "operators.operatorframework.io.index.database.v1": "/database/index.db" } };
  const { image, digest } = await olm.registry.push("sqlite/index:1", { layers: [{}], config });
  const source = await tenant.put(CATALOG_SOURCE, "old", { spec: { sourceType: "grpc", image, secrets: ["pull"] } });
  await eventually(async () =>
    expect((await tenant.get(CATALOG_SOURCE, "old")).status.message).toContain("no container runs"),
  );
  const pod = (await tenant.list(kinds.POD)).find(({ metadata }) => metadata.name.startsWith("old-"));
  expect(pod.spec).toMatchObject({
    containers: [{ image: `${image}@${digest}` }],
    imagePullSecrets: [{ name: "pull" }],
  });

  // As on a real node, where the pod has an address that answers.
  const get = async (ref: any) => {
    const found: any = ref.name === SANDBOX_MARKER.name ? undefined : await olm.cluster.get(ref);
    return ref.kind === "Pod" ? { ...found, status: { ...found.status, podIP: host } } : found;
  };
  const context: any = { cluster: { get }, informer: () => ({ list: async () => [pod] }) };
  const options = { dockerConfigs: await pullSecretsOf(source, context), env: { PAWL_CACHE_DIR: folderOf({}) } };
  expect([...(await readCatalog(source, undefined, options, context)).catalog.packages.keys()]).toEqual(["kiln"]);
});

test("the policy that holds the garbage collector off comes back if it is deleted", async () => {
  const binding = { ...COLLECTOR_POLICY[1]!, name: "pawl-csv-deployments" };
  expect(await olm.cluster.get(binding)).toBeDefined();
  await olm.cluster.delete(binding);
  await eventually(async () => expect(await olm.cluster.get(binding)).toBeDefined());
});

// A leader that was paused may send its last write after another has taken over.
test("each update and delete of the tests above named the object as it had been read", () => {
  const changes = recorder.requests.filter(
    ({ method, query, status }) => ["PUT", "PATCH", "DELETE"].includes(method) && !query.dryRun && status === 200,
  );
  const isConditional = ({ body }: ProxiedRequest) =>
    Array.isArray(body)
      ? body.some(({ path }) => path === "/metadata/resourceVersion")
      : (body?.preconditions?.uid ?? body?.metadata?.resourceVersion);
  expect(changes.length).toBeGreaterThan(0);
  expect(changes.filter((each) => !isConditional(each)).map(({ method, path }) => `${method} ${path}`)).toEqual([]);
});
