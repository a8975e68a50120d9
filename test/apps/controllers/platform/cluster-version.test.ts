import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import * as kinds from "../../../../src/core/k8s/kinds.js";
import { Ledger } from "../../../../src/engine/ledger/ledger.js";
import { clusterOperatorRules, connect, rbacObjects, reportClusterOperator } from "../../../../src/io/runtime/index.js";
import { folderOf } from "../../../inputs/sources/fixtures.js";
import {
  CREATE_ONLY,
  component,
  DELETED,
  deployment,
  type Files,
  manifest,
  needing,
  payloadFiles,
  settings,
} from "../../../inputs/sources/payload/fixtures.js";
import { claimFor, Signer } from "../signer.js";
import { eventually, HOME, Platform } from "./platform.js";

// One cluster has one version, so each test goes on from where the one before it ended.
let platform: Platform;
let controller: ReturnType<Platform["pawl"]>;
beforeAll(async () => {
  platform = await Platform.start();
});
afterAll(() => platform.stop());

const configMap = (name: string, namespace = "os-dns") => ({ ...kinds.CONFIG_MAP, namespace, name });
const valueOf = async (name: string, namespace?: string) =>
  ((await platform.cluster.get(configMap(name, namespace))) as any)?.data.value;
const edit = (name: string) =>
  platform.cluster.patch(
    configMap(name),
    { type: "merge", body: { data: { value: "edited" } } },
    { fieldManager: "kubectl-edit" },
  );

const filesOf = (version: string, more: Files = {}): Files => ({
  ...component(10, "dns", version, 2),
  ...component(50, "console", version, 1),
  "0000_50_kilns_00.yaml": settings("os-dns/kilns", version, needing("Kilns")),
  "0000_90_last_00.yaml": settings("os-dns/last", version),
  ...more,
});

test("pawl apply installs, upgrades, rolls back and uninstalls a payload on plain Kubernetes", async () => {
  const volumes = [{ name: "late", configMap: { name: "late" } }];
  const versions = {
    "0.1.0": [
      settings("os-dns/left"),
      settings("os-dns/doomed"),
      settings("os-dns/once", "first", CREATE_ONLY),
      settings("default/theirs", "ours", CREATE_ONLY),
    ],
    "0.2.0": [
      settings("os-dns/doomed", "", DELETED),
      settings("default/foreign", "", DELETED),
      manifest({ apiVersion: "gone.test/v1", kind: "Gone" }, "unserved", {}, DELETED),
      settings("os-dns/once", "second", CREATE_ONLY),
      deployment("os-dns/eager", "1", { volumes }),
      settings("os-dns/late"),
    ],
  };
  const apply = (version: keyof typeof versions) =>
    platform.pawl(
      "apply",
      "os",
      folderOf(payloadFiles(version, filesOf(version, { "0000_20_misc_00.yaml": versions[version] }))),
      "--settle=0",
    ).ended;
  for (const name of ["theirs", "foreign"])
    await platform.cluster.create({
      ...kinds.CONFIG_MAP,
      metadata: { namespace: "default", name },
      data: { value: "theirs" },
    });

  expect(await apply("0.1.0")).toMatchObject({ status: 0, stderr: expect.stringContaining("17 of 17 done") });
  await edit("once");
  const upgrade = await apply("0.2.0");
  expect(upgrade).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("left the release and is kept: a payload deletes only what it marks"),
  });
  expect(upgrade.stdout).toContain("is marked for deletion and is kept: this release did not make it");
  expect(await Promise.all(["left", "doomed", "once", "last"].map((name) => valueOf(name)))).toEqual([
    "1",
    undefined,
    "edited",
    "0.2.0",
  ]);
  expect((await apply("0.2.0")).stdout).toContain("nothing was changed");
  expect(await platform.kubectl("get", "co")).toMatch(
    /^NAME +VERSION +AVAILABLE +PROGRESSING +DEGRADED +SINCE\nconsole +0.2.0 +True +False +\d+s/,
  );

  expect(await platform.pawl("rollback", "os", "--settle=0").ended).toMatchObject({ status: 0 });
  expect(await valueOf("last")).toBe("0.1.0");
  expect(await platform.pawl("uninstall", "os").ended).toMatchObject({ status: 0 });
  expect(await platform.kubectl("get", "crd,namespaces", "-o", "name")).not.toMatch(/os-|openshift/);
  expect([await valueOf("theirs", "default"), await valueOf("foreign", "default")]).toEqual(["theirs", "theirs"]);
});

test("the controller refuses to run beside a cluster-version operator", async () => {
  const rival = await platform.cluster.create(deployment("default/cluster-version-operator", "1"));
  const { status, stderr } = await platform.runController().ended;
  expect([status, stderr]).toEqual([1, expect.stringContaining("A cluster-version operator is running")]);
  await platform.cluster.delete({ ...kinds.DEPLOYMENT, ...rival.metadata });
});

test("a ClusterVersion installs a signed payload, with the capabilities that it asks for", async () => {
  const waiting = platform.pawl("wait", "--cluster-version");
  controller = platform.runController("--timeout=8s", `--prometheus=${platform.web}/prometheus`);
  await platform.begin();
  await expect(platform.cluster.create({ ...kinds.CLUSTER_VERSION, metadata: { name: "other" } })).rejects.toThrow(
    '"version"',
  );
  const image = await platform.publish("1.0.0", filesOf("1.0.0"));
  await platform.ask({ desiredUpdate: { image }, capabilities: { baselineCapabilitySet: "None" } });

  expect(await waiting.ended).toMatchObject({
    status: 0,
    stdout: "Cluster version is 1.0.0, and every operator is available.\n",
  });
  expect(await platform.status()).toMatchObject({
    desired: { version: "1.0.0", image },
    history: [{ state: "Completed", version: "1.0.0", verified: true }],
    capabilities: { enabledCapabilities: [], knownCapabilities: ["Kilns"] },
    progress: { done: 11, total: 11, percent: 100 },
  });
  expect(await platform.kubectl("get", "clusterversion")).toMatch(
    /^NAME +VERSION +AVAILABLE +PROGRESSING +SINCE +STATUS\nversion +1.0.0 +True +False +\d+s +Cluster version is 1.0.0/,
  );
  expect((await platform.pawl("status", "cluster-version", "-n", HOME).ended).stdout).toContain("succeeded");

  expect(await valueOf("kilns")).toBeUndefined();
  await platform.ask({ capabilities: { additionalEnabledCapabilities: ["Kilns"] } });
  expect(await platform.pawl("wait", "--cluster-version").ended).toMatchObject({ status: 0 });
  expect(await valueOf("kilns")).toBe("1.0.0");
  await platform.ask({ capabilities: { additionalEnabledCapabilities: [] } });
  expect(await platform.condition("ImplicitlyEnabledCapabilities")).toMatch(/^True .*Kilns/);
});

test("a bad target is refused with its cause, and the running version is untouched", async () => {
  const publish = (version: string, more: Files = {}, signer?: Signer | null) =>
    platform.publish(version, filesOf(version, more), signer);
  const sound = await publish("1.0.9");
  const cases: [object, RegExp][] = [
    [
      { image: await publish("1.0.1", {}, null) },
      /RetrievePayload: .*unable to verify sha256:\w+ against keyrings: verifier-public-key-test \(no signature was found\)/,
    ],
    [{ image: await publish("1.0.2", {}, await Signer.make()) }, /RetrievePayload: .*a signature is refused/],
    [{ image: `${platform.registry.host}/os:1.0.9` }, /RetrievePayload: .*name the image by its digest/],
    [{ image: `${platform.registry.host}/os:none`, force: true }, /RetrievePayload: .*os:none/],
    [{ image: sound, version: "1.0.8" }, /VerifyPayloadVersion: .*holds the version 1.0.9/],
    [
      { image: await publish("1.0.3", { "release-metadata": "{}" }) },
      /LoadPayload: .*release-metadata:1: kind must be/,
    ],
    [
      { image: await publish("1.0.4", { "0000_10_dns_09.yaml": "a: [" }) },
      /LoadPayload: .*0000_10_dns_09.yaml:1: not valid YAML/,
    ],
    [{ image: await publish("0.9.0") }, /PreconditionChecks: .*downgrade from 1.0.0/],
    [{ image: await publish("1.2.0") }, /PreconditionChecks: .*skips 1.1/],
    [
      {
        image: await publish("1.0.5", {
          "0000_10_dns_02_deployment.yaml": deployment("os-dns/dns", "1.0.5", {}, "app"),
        }),
      },
      /PreconditionChecks: .*immutable-field in deployment\/dns/,
    ],
    [
      { image: await publish("1.0.6", { "0000_00_own_00.yaml": deployment("os-dns/cluster-version-operator", "1") }) },
      /PreconditionChecks: .*beside which this controller ends/,
    ],
  ];
  for (const [target, cause] of cases) {
    await platform.update(target);
    expect(await platform.condition("ReleaseAccepted")).toMatch(new RegExp(`^False ${cause.source}`));
  }
  expect(await platform.pawl("wait", "--cluster-version", "--timeout=3s").ended).toMatchObject({
    status: 1,
    stdout: expect.stringContaining("ReleaseAccepted is False"),
  });
  expect([(await platform.status()).history.length, await valueOf("last")]).toEqual([1, "1.0.0"]);
  await edit("last");
  await eventually(async () => expect(await valueOf("last")).toBe("1.0.0"));
  await platform.update({ version: "7.0.0" });
  expect(await platform.condition("Invalid")).toMatch(/^True .*7.0.0 is neither an available update/);
  await platform.update({});
  expect([await platform.condition("ReleaseAccepted"), await platform.condition("Invalid")]).toEqual([
    expect.stringMatching(/^True/),
    expect.stringMatching(/^False/),
  ]);
});

test("the graph offers updates, and Upgradeable holds a minor one until it is lifted", async () => {
  await platform.ask({ upstream: `${platform.web}/graph`, channel: "stable", clusterID: "c-1" });
  await platform.shows("RetrievedUpdates", /^False ResponseFailed: .*answered 404/);
  const versions = ["1.0.0", "1.0.20", "1.0.21", "1.1.0"];
  const nodes = await Promise.all(
    versions.map(async (version) => ({ version, payload: await platform.publish(version, filesOf(version)) })),
  );
  const risky = (to: string, rule: object) => ({
    edges: [{ from: "1.0.0", to }],
    risks: [{ name: "Cracks", message: "Glaze may crack.", matchingRules: [rule] }],
  });
  const conditionalEdges = [
    risky("1.1.0", { type: "Always" }),
    risky("1.0.21", { type: "PromQL", promql: { promql: "kilns" } }),
  ];
  platform.pages.set("/graph", JSON.stringify({ nodes, edges: [[0, 1]], conditionalEdges }));
  platform.pages.set("/prometheus/api/v1/query", JSON.stringify({ data: { result: [{ value: [1, "0"] }] } }));
  await platform.ask({ channel: "fast" });
  await platform.shows("RetrievedUpdates", /^True/);
  expect(
    Object.fromEntries(platform.asked.findLast(({ pathname }) => pathname === "/graph")!.searchParams),
  ).toMatchObject({ channel: "fast", id: "c-1", version: "1.0.0" });
  expect(await platform.status()).toMatchObject({
    availableUpdates: [{ version: "1.0.21" }, { version: "1.0.20" }],
    conditionalUpdates: [
      { release: { version: "1.1.0" }, conditions: [{ type: "Recommended", status: "False", reason: "Cracks" }] },
      { conditions: [{ status: "True" }] },
    ],
  });

  platform.ailments.set("dns", {
    type: "Upgradeable",
    status: "False",
    reason: "OldZones",
    message: "migrate the zones",
  });
  await platform.shows("Upgradeable", /^False OldZones: .*migrate the zones/);
  await platform.update({ version: "1.1.0" });
  expect(await platform.condition("ReleaseAccepted")).toMatch(/^False PreconditionChecks: .*Upgradeable is False/);
  platform.ailments.clear();
  await platform.reaches("1.1.0");
  expect((await platform.status()).history[0]?.acceptedRisks).toBe("The update is not recommended: Glaze may crack.");
  await platform.ask({ upstream: null });
});

test("a stuck operator holds the later levels, and a new target has an entry and a count of its own", async () => {
  platform.ailments.set("console", {
    type: "Degraded",
    status: "True",
    reason: "NoRoute",
    message: "the route is down",
  });
  await platform.shows(
    "Failing",
    /^True ClusterOperatorDegraded: clusteroperator\/console: Degraded is True \(NoRoute: the route is down\)/,
  );
  expect(await platform.condition("Progressing")).toMatch(/^False .*Error while reconciling 1.1.0/);
  expect((await platform.status()).progress).toMatchObject({ percent: 100 });

  // An override is what a user reaches for now. It neither hides the failure nor puts later levels behind it.
  await platform.ask({
    overrides: [{ group: "", kind: "ConfigMap", namespace: "os-dns", name: "kilns", unmanaged: true }],
  });
  await edit("last");
  await platform.ask({
    overrides: [{ group: "", kind: "ConfigMap", namespace: "os-dns", name: "part-0", unmanaged: true }],
  });
  await eventually(async () => expect(await valueOf("last")).toBe("1.1.0"));
  await platform.shows("Progressing", /^True Reconfiguring: .*1.1.0, waiting on console$/);
  expect(await platform.condition("Failing")).toMatch(/^True ClusterOperatorDegraded/);
  await platform.ask({ overrides: null });

  await platform.update({ image: await platform.publish("1.1.1", filesOf("1.1.1")) });
  await platform.shows(
    "Progressing",
    /^True Updating: Working towards 1.1.1: 9 of 12 done \(75% complete\), waiting on console$/,
  );
  expect([await valueOf("kilns"), await valueOf("last")]).toEqual(["1.1.1", "1.1.0"]);

  // This signature is in the cluster, and in no store.
  const image = await platform.publish(
    "1.1.2",
    filesOf("1.1.2", { "0000_90_more_00.yaml": settings("os-dns/more") }),
    null,
  );
  const digest = image.split("@")[1]!;
  const binaryData = {
    [`${digest.replace(":", "-")}-1`]: Buffer.from(await platform.signer.sign(claimFor(digest))).toString("base64"),
  };
  await platform.cluster.create({
    ...kinds.CONFIG_MAP,
    metadata: { namespace: HOME, name: "signatures", labels: { "release.openshift.io/verification-signatures": "" } },
    binaryData,
  });
  await platform.update({ image });
  await platform.shows("Progressing", /1.1.2: 9 of 13 done/);

  // The next leader has only the ledger to go on with.
  controller.child.kill("SIGTERM");
  await controller.ended;
  expect(await platform.kubectl("get", "leases", "-n", HOME, "-o", "name")).toBe(
    "lease.coordination.k8s.io/pawl-controller\n",
  );
  platform.registry.intercept = (_, response) => Boolean(response.writeHead(404).end());
  controller = platform.runController("--timeout=8s");
  platform.ailments.clear();
  await platform.reaches("1.1.2");
  await platform.ask({
    overrides: [{ group: "", kind: "ConfigMap", namespace: "os-dns", name: "part-1", unmanaged: true }],
  });
  await platform.reaches("1.1.2");
  for (const name of ["part-1", "last"]) await edit(name);
  await eventually(async () => expect(await valueOf("last")).toBe("1.1.2"));
  expect(await valueOf("part-1")).toBe("edited");
  platform.registry.intercept = undefined;
  expect((await platform.status()).history.map(({ version, state }) => `${version} ${state}`)).toEqual([
    "1.1.2 Completed",
    "1.1.1 Partial",
    "1.1.0 Completed",
    "1.0.0 Completed",
  ]);
});

test("an unmanaged object is left alone and out of the total, and force is recorded", async () => {
  await platform.ask({
    overrides: [{ group: "", kind: "ConfigMap", namespace: "os-dns", name: "last", unmanaged: true }],
  });
  expect(await platform.condition("Upgradeable")).toMatch(/^False ClusterVersionOverridesSet/);
  await edit("last");
  const pinned = await platform.publish("1.3.0", filesOf("1.3.0"), null);
  await platform.update({ image: `${platform.registry.host}/os:1.3.0`, force: true });
  await platform.reaches("1.3.0");
  const { history, progress } = await platform.status();
  expect(history[0]).toMatchObject({ verified: false, digest: pinned.split("@")[1] });
  expect(history[0]?.acceptedRisks).toMatch(
    /^Forced, though the update cannot be verified.*\nForced, though it skips 1.2.*\nForced, though Upgradeable is False/,
  );
  expect([progress?.total, await valueOf("last"), await valueOf("more")]).toEqual([11, "edited", "1"]);
  await platform.ask({ overrides: null });
  await eventually(async () => expect(await valueOf("last")).toBe("1.3.0"));
});

test("a ClusterVersion that is recreated finds its version in the ledger", async () => {
  await platform.cluster.delete({ ...kinds.CLUSTER_VERSION, name: "version" });
  await platform.begin();
  await platform.reaches("1.3.0");
  await platform.update({ image: await platform.publish("1.2.9", filesOf("1.2.9")) });
  expect(await platform.condition("ReleaseAccepted")).toMatch(/downgrade from 1.3.0/);
});

test("force waives a kind that is not served yet", async () => {
  const late = manifest({ apiVersion: "late.test/v1", kind: "Late" }, "os-dns/late");
  const image = await platform.publish("1.3.1", filesOf("1.3.1", { "0000_95_late_00.yaml": late }));
  await platform.update({ image });
  expect(await platform.condition("ReleaseAccepted")).toMatch(/^False LoadPayload: .*unknown kind/);
  await platform.update({ image, force: true });
  expect((await platform.status()).history[0]?.acceptedRisks).toMatch(/^Forced, though api-missing in late\/late/);
  const schema = { openAPIV3Schema: { type: "object" } };
  await platform.cluster.create({
    ...kinds.CRD,
    metadata: { name: "lates.late.test" },
    spec: {
      group: "late.test",
      scope: "Namespaced",
      names: { kind: "Late", plural: "lates" },
      versions: [{ name: "v1", served: true, storage: true, schema }],
    },
  });
  await platform.reaches("1.3.1");
});

test("a release that is rolled back by hand is brought forward again, level by level", async () => {
  // While the rollback settles, the controller's pass has begun and waits for the lock.
  expect(await platform.pawl("rollback", "cluster-version", "-n", HOME, "--settle=3s").ended).toMatchObject({
    status: 0,
  });
  await eventually(async () => expect(await valueOf("last")).toBe("1.3.1"));
  const ledger = await Ledger.open(platform.cluster, { name: "cluster-version", namespace: HOME });
  const rolledBack = ledger.revisions.findLastIndex(({ operation }) => operation === "rollback");
  const [back, forward] = ledger.revisions.slice(rolledBack);
  expect([back?.version, forward?.version]).toEqual(["1.3.0", "1.3.1"]);
  const { steps } = await ledger.planOf(forward!);
  expect(steps.find(({ object }) => object?.name === "last")?.after).not.toEqual([]);
});

test("an object that has lost its labels stops drift correction, and the status says how to go on", async () => {
  await platform.kubectl("label", "configmap", "last", "-n", "os-dns", "pawl.dev/release-");
  await platform.shows(
    "Failing",
    /^True .*configmap\/last in os-dns: owned-elsewhere: .*the ClusterVersion.s annotation pawl.dev\/adopt: "true"/,
  );
  await edit("last");
  await platform.kubectl("annotate", "clusterversion", "version", "pawl.dev/adopt=true");
  await eventually(async () => expect(await valueOf("last")).toBe("1.3.1"));
});

test("an operator's declared rules let it report for itself, and for no other", async () => {
  const permissions = { cluster: clusterOperatorRules("glaze") };
  for (const object of rbacObjects("glaze", permissions, { namespace: HOME })) await platform.cluster.create(object);
  const own = await connect({ kubeconfig: platform.sandbox.kubeconfig, as: `system:serviceaccount:${HOME}:glaze` });
  onTestFinished(() => own.close());
  const report = { versions: { operator: "2.0.0" } };
  const reported = await eventually(() => reportClusterOperator(own, "glaze", report));
  expect(reported.status).toMatchObject({ versions: [{ name: "operator", version: "2.0.0" }] });
  await expect(reportClusterOperator(own, "dns", report)).rejects.toMatchObject({ status: 403 });
});
