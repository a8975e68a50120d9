import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { describe, expect, inject } from "vitest";
import { CRD, SECRET } from "../../../../src/core/k8s/kinds.js";
import { type KubeObject, refOf, withMetadata } from "../../../../src/core/k8s/object.js";
import { type Bakery, eventually, MANY_RUNS, test } from "./bakery.js";
import { COUNT, CRASHES, mapOf, ownedBy, version } from "./ovens.js";

async function run(bakery: Bakery, program: string, ...args: string[]): Promise<string> {
  const flags = ["--kubeconfig", inject("kubeconfig"), "-n", bakery.home];
  return (await promisify(execFile)(program, [...args, ...flags])).stdout;
}

const OLD_POD = { container: { env: [{ name: "OLD", value: "1" }], livenessProbe: { httpGet: { port: 80 } } } };
const NEW_POD = { tag: "2.0.0", container: { livenessProbe: { exec: { command: ["true"] } } } };

const first = (bakery: Bakery) => [
  ...bakery.permissions(),
  bakery.service(),
  bakery.operator(OLD_POD),
  bakery.settings("recipe", { salt: "1", sugar: "2" }),
];
const newCrd = (bakery: Bakery) => bakery.crd([version("v1", mapOf({ steam: COUNT }))]);
const second = (bakery: Bakery) => [
  newCrd(bakery),
  ...bakery.permissions(),
  bakery.service(),
  bakery.operator(NEW_POD),
  bakery.settings("recipe", { salt: "1" }),
];

async function runningPods(bakery: Bakery): Promise<string[]> {
  await eventually(async () => expect((await bakery.get(bakery.operator())).status.readyReplicas).toBe(1));
  return bakery.podUids();
}

async function expectUpgraded(bakery: Bakery, data: object = { salt: "1" }) {
  const [container] = (await bakery.get(bakery.operator())).spec.template.spec.containers;
  expect([container.env, container.livenessProbe.httpGet]).toEqual([undefined, undefined]);
  expect((await bakery.get(bakery.settings("recipe"))).data).toEqual(data);
  expect(JSON.stringify((await bakery.get(bakery.crd())).spec)).toContain("steam");
}

async function installByHelm(bakery: Bakery, ...flags: string[]): Promise<void> {
  await bakery.open();
  const chart = bakery.file("apiVersion: v2\nname: ovens\nversion: 1.0.0\n", "chart/Chart.yaml");
  bakery.source([bakery.crd()], "chart/crds/ovens.yaml");
  bakery.source([...first(bakery), bakery.settings("dropped"), bakery.claim("data")], "chart/templates/all.yaml");
  await run(bakery, "helm", "install", "ovens", dirname(chart), ...flags);
}

describe.concurrent("--adopt", () => {
  test("of a client-side apply restarts no pod, and a field that is dropped later really goes", async ({ bakery }) => {
    await bakery.open();
    const source = bakery.source([bakery.crd(), ...first(bakery)]);
    await run(bakery, "kubectl", "apply", "-f", source);
    await bakery.edit(bakery.settings("recipe"), { data: { note: "by hand" } });
    const pods = await runningPods(bakery);
    const refusal = await bakery.watched(["apply", "app", source]);
    expect([refusal.finished?.message, refusal.writes]).toEqual([expect.stringContaining("owned-elsewhere"), []]);

    await bakery.succeeds("apply", "app", source, "--adopt");

    expect(await bakery.podUids()).toEqual(pods);
    await bakery.apply([...second(bakery).slice(0, -1), { ...bakery.settings("recipe"), data: undefined }]);
    await expectUpgraded(bakery, { note: "by hand" });
  });

  test.for([[], ["--server-side"]])(
    "of kubectl apply %s upgrades at once, as its diff says",
    async (flags, { bakery }) => {
      await bakery.open();
      await run(bakery, "kubectl", "apply", ...flags, "-f", bakery.source([bakery.crd(), ...first(bakery)]));

      const { changes } = await bakery.plan(second(bakery), "--adopt");
      await bakery.apply(second(bakery), "--adopt");

      const going = changes.flatMap(({ fields }) =>
        fields.filter(({ after }) => after === undefined).map(({ path }) => path),
      );
      expect(going.filter((path) => !path.includes("last-applied")).sort()).toEqual([
        "data.sugar",
        "spec.template.spec.containers[main].env",
        "spec.template.spec.containers[main].livenessProbe.httpGet",
        ...["fan", "heat", "image"].map(
          (name) => `spec.versions[v1].schema.openAPIV3Schema.properties.spec.properties.${name}`,
        ),
      ]);
      await expectUpgraded(bakery);
    },
  );

  test("of a Helm release prunes by its record, after which helm uninstall deletes nothing", async ({ bakery }) => {
    await installByHelm(bakery);

    const { kept } = await bakery.apply(second(bakery), "--adopt");

    await expectUpgraded(bakery);
    expect([await bakery.get(bakery.settings("dropped")), kept]).toEqual([undefined, ["persistentvolumeclaim/data"]]);
    const names = await bakery.names();
    await expect(run(bakery, "helm", "uninstall", "ovens")).rejects.toThrow(/not found/);
    expect(await bakery.names()).toEqual(names);
    const [{ name }] = JSON.parse((await bakery.succeeds("saved", "list", "app")).stdout);
    expect(await bakery.pawl("saved", "show", "app", name)).toMatchObject({ status: 2, stdout: "" });
    await bakery.succeeds("saved", "restore", "app", name);
    expect(await run(bakery, "helm", "list")).toContain("ovens-1.0.0");
  });

  test("of a Helm release, killed at its writes, reaches the same end", MANY_RUNS, async ({ bakery }) => {
    await bakery.open();
    const chart = bakery.file("apiVersion: v2\nname: ovens\nversion: 1.0.0\n", "chart/Chart.yaml");
    bakery.source([bakery.settings("recipe", { sugar: "2" }), bakery.settings("dropped")], "chart/templates/all.yaml");
    await run(bakery, "helm", "install", "ovens", dirname(chart));
    const source = bakery.source([bakery.settings("recipe", { salt: "1" })]);

    const { finished } = await bakery.killedAtWrites(["apply", "app", source, "--adopt"]);

    expect(finished?.outcome).toBe("succeeded");
    expect((await bakery.get(bakery.settings("recipe"))).data).toEqual({ salt: "1" });
    expect([await bakery.get(bakery.settings("dropped")), await bakery.list(SECRET, "owner=helm")]).toEqual([
      undefined,
      [],
    ]);
    expect(JSON.parse((await bakery.succeeds("saved", "list", "app")).stdout)).toMatchObject([{ count: 1 }]);
  });

  test("takes over what an uninstalled release kept", async ({ bakery }) => {
    await bakery.apply([bakery.crd()]);
    const oven = await bakery.create(bakery.oven("mine"));
    const heir = ["apply", "heir", bakery.source([newCrd(bakery)])];
    expect((await bakery.pawl(...heir, "--adopt")).findings).toContainEqual(
      expect.objectContaining({ rule: "owned-elsewhere", severity: "error" }),
    );
    await bakery.succeeds("uninstall", "app", "--keep-data");
    expect((await bakery.pawl(...heir)).stdout).toContain("was kept by the pawl release app");

    await bakery.succeeds(...heir, "--adopt");

    expect((await bakery.get(bakery.crd())).metadata.labels["pawl.dev/release"]).toBe("heir");
    expect((await bakery.get(oven)).metadata.uid).toBe(oven.metadata.uid);
  });

  test("of OLM's objects waits until OLM has let go, and restarts no pod", async ({ bakery }) => {
    await bakery.open();
    await serveClusterServiceVersions(bakery);
    const csv = await bakery.create(
      bakery.object("operators.coreos.com/v1alpha1", "ClusterServiceVersion", "ovens.v1"),
    );
    const labels = { "olm.owner": "ovens.v1", "olm.owner.kind": csv.kind, "olm.owner.namespace": bakery.home };
    const wanted = [...bakery.permissions(), bakery.operator()];
    const asOlmRunsIt = bakery.operator({
      annotations: { "olm.operatorGroup": "global" },
      container: { env: [{ name: "OPERATOR_CONDITION_NAME", value: "ovens.v1" }] },
    });
    for (const object of [...bakery.permissions(), asOlmRunsIt, bakery.settings("left-over")])
      await bakery.cluster.create(withMetadata(object, { labels, ...ownedBy(csv) }), { fieldManager: "olm" });
    const pods = await runningPods(bakery);
    const refusal = await bakery.watched(["apply", "app", bakery.source(wanted), "--adopt"]);
    const stop = `kubectl delete clusterserviceversion ovens.v1 -n ${bakery.home} --cascade=orphan`;
    expect([refusal.findings.some(({ remedy }) => remedy.includes(stop)), refusal.writes]).toEqual([true, []]);
    await bakery.cluster.delete(refOf(csv), { propagation: "Orphan" });
    await eventually(async () => expect(await bakery.get(csv)).toBeUndefined());

    await bakery.apply(wanted, "--adopt");

    expect(await bakery.podUids()).toEqual(pods);
    const adopted: KubeObject[] = await Promise.all(wanted.map((object) => bakery.get(object)));
    expect(JSON.stringify(adopted.map(({ metadata }) => [metadata.labels, metadata.ownerReferences]))).not.toMatch(
      /olm|ovens.v1/,
    );
    expect(await bakery.get(bakery.settings("left-over"))).toBeUndefined();
  });
});

/** Other tests need it too, so it is left in place. */
async function serveClusterServiceVersions(bakery: Bakery): Promise<void> {
  const name = "clusterserviceversions.operators.coreos.com";
  if (await bakery.get({ ...CRD, name })) return;
  const open = version(
    "v1alpha1",
    {},
    { schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } } },
  );
  const names = { kind: "ClusterServiceVersion", plural: "clusterserviceversions" };
  await bakery.cluster.apply(bakery.crd([open], { group: "operators.coreos.com", names }, { name }), { force: true });
}

test.concurrent("--adopt leaves alone a Helm release elsewhere that only has a CRD in common", async ({ bakery }) => {
  const namespace = `${bakery.home}-theirs`;
  const chart = bakery.file("apiVersion: v2\nname: ovens\nversion: 1.0.0\n", "chart/Chart.yaml");
  bakery.source([bakery.crd(), bakery.settings("theirs", {}, { namespace })], "chart/templates/all.yaml");
  const flags = ["--kubeconfig", inject("kubeconfig"), "-n", namespace, "--create-namespace"];
  await promisify(execFile)("helm", ["install", "theirs", dirname(chart), ...flags]);

  const { findings, writes } = await bakery.watched(["apply", "app", bakery.source([bakery.crd()]), "--adopt"]);

  expect([findings[0]?.message, writes]).toEqual([expect.stringContaining("an adoption does not replace it"), []]);
  const { steps } = await bakery.plan([bakery.crd()], "--adopt", "--allow", "owned-elsewhere");
  expect(new Set(steps.flatMap(({ object }) => object?.name ?? []))).toEqual(new Set([bakery.crdName]));
});

test.concurrent("a failed adoption announces no rollback, having no revision to go back to", async ({ bakery }) => {
  await bakery.open();
  await bakery.create(bakery.settings("recipe"));
  const source = bakery.source([
    bakery.settings("recipe"),
    bakery.account(),
    bakery.job("seed", { annotations: CRASHES }),
  ]);

  const { finished, stderr } = await bakery.pawl("apply", "app", source, "--adopt", "--rollback-on-failure");

  expect(finished?.message).toContain("Not rolled back");
  expect(stderr).not.toContain("Rolling back");
});
