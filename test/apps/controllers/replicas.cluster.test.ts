import { afterAll, beforeAll, expect, test } from "vitest";
import { ensureCrds } from "../../../src/apps/controllers/olm/crds.js";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { CSV, OPERATOR_GROUP, SUBSCRIPTION } from "../../../src/core/k8s/kinds.js";
import { line } from "../../inputs/repositories/olm/fixtures.js";
import { folderOf } from "../../inputs/sources/fixtures.js";
import { runPawl } from "../../support/pawl.js";
import { eventually, manifestsOf, Olm, podOf, type Tenant, type Version } from "./olm.js";

let olm: Olm;
beforeAll(async () => {
  olm = await Olm.start();
});
afterAll(() => olm.stop());

const RULES = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];
const withAccount = (csv: any) => {
  podOf(csv).spec.serviceAccountName = "kiln";
  csv.spec.install.spec.permissions = [{ serviceAccountName: "kiln", rules: RULES }];
};

/** Makes the objects that OLM makes for a Subscription, with its labels, owners and field manager. */
async function installAsOlm(tenant: Tenant, version: Version): Promise<void> {
  const { namespace } = tenant;
  const [{ spec }, crd] = manifestsOf(version);
  const annotations = {
    "olm.operatorGroup": "group",
    "olm.operatorNamespace": namespace,
    "olm.targetNamespaces": namespace,
  };
  const csv = await tenant.put(
    CSV,
    "kiln.v1.0.0",
    { metadata: { annotations, finalizers: ["operators.coreos.com/csv-cleanup"] }, spec },
    "catalog",
  );
  await tenant.edit(CSV, "kiln.v1.0.0", { status: { phase: "Succeeded", reason: "InstallSucceeded" } }, "status");
  await olm.cluster.create(
    { ...crd, metadata: { ...crd.metadata, labels: { "olm.managed": "true" } } },
    { fieldManager: "catalog" },
  );
  const labels = { "olm.owner": "kiln.v1.0.0", "olm.owner.kind": CSV.kind, "olm.owner.namespace": namespace };
  const make = (type: any, name: string, fields = {}) => {
    const ownerReferences = [{ ...CSV, name: "kiln.v1.0.0", uid: csv.metadata.uid }];
    return olm.cluster.create(
      { ...type, metadata: { namespace, name, labels, ownerReferences }, ...fields },
      { fieldManager: "olm" },
    );
  };
  await make(kinds.SERVICE_ACCOUNT, "kiln");
  await make(kinds.ROLE, "kiln.v1.0.0-kiln-5f7d", { rules: RULES });
  await olm.cluster.create({ ...kinds.ROLE, metadata: { namespace: "olm", name: "in-a-target", labels } });
  await make(kinds.CONFIG_MAP, "recipe", { data: { heat: "high" } });
  const deployment = structuredClone(spec.install.spec.deployments[0].spec);
  deployment.template.metadata.annotations = { ...annotations, olmcahash: "1f3a" };
  deployment.template.spec.containers[0].env = [
    { name: "HTTP_PROXY", value: "injected" },
    { name: "OPERATOR_CONDITION_NAME", value: "kiln.v1.0.0" },
  ];
  await make(kinds.DEPLOYMENT, "kiln", { spec: deployment });
  await tenant.subscribe();
  await tenant.edit(
    SUBSCRIPTION,
    "kiln",
    { status: { installedCSV: "kiln.v1.0.0", currentCSV: "kiln.v1.0.0", state: "AtLatestKnown" } },
    "status",
  );
  await tenant.kubectl("rollout", "status", "deployment/kiln");
}

test("refuses to start beside OLM, takes over with no pod restarted, resumes after a kill, and yields", async () => {
  await ensureCrds(olm.cluster);
  const [home, tenant] = [await olm.tenant("olm", null), await olm.tenant("shop")];
  const [{ spec }] = manifestsOf({ package: "olm-operator", version: "1.0.0" });
  await home.put(kinds.DEPLOYMENT, "olm-operator", { spec: spec.install.spec.deployments[0].spec });
  const [first, second] = line(["1.0.0", "2.0.0"], { owns: "Pot" }).map(
    (each): Version => ({ ...each, edit: withAccount }),
  ) as [Version, Version];
  await installAsOlm(tenant, first);
  const pods = await tenant.podUids();

  expect(await olm.run().ended).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("kubectl scale deployment olm-operator -n olm --replicas=0"),
  });
  await home.kubectl("scale", "deployment", "olm-operator", "--replicas=0");
  await eventually(async () =>
    expect((await home.get(kinds.DEPLOYMENT, "olm-operator")).status.replicas).toBeUndefined(),
  );

  const leader = olm.run();
  await eventually(async () =>
    expect((await tenant.get(CSV, "kiln.v1.0.0")).metadata.annotations).toHaveProperty(["pawl.dev/installed-with"]),
  );
  const standby = olm.run();
  await tenant.edit(kinds.CONFIG_MAP, "recipe", { data: { heat: "none" } });
  await eventually(async () => expect((await tenant.get(kinds.CONFIG_MAP, "recipe")).data).toEqual({ heat: "high" }));
  await tenant.shows({ "kiln.v1.0.0": "Succeeded" });
  expect([await tenant.podUids(), await tenant.get(kinds.ROLE, "kiln.v1.0.0-kiln-5f7d")]).toEqual([pods, undefined]);
  await tenant.isOwnedBy("ClusterServiceVersion kiln.v1.0.0");
  expect((await tenant.get(OPERATOR_GROUP, "group")).status.namespaces).toEqual(["shop"]);

  const slow = (csv: any) => {
    withAccount(csv);
    podOf(csv).metadata.annotations = { "sandbox.pawl.dev/start-delay": "5s" };
  };
  await tenant.offer([first, { ...second, edit: slow }]);
  await tenant.shows({ "kiln.v1.0.0": "Replacing", "kiln.v2.0.0": "Installing" });
  leader.child.kill("SIGKILL");
  await tenant.shows({ "kiln.v2.0.0": "Succeeded" });
  expect((await tenant.history()).filter((revision) => revision.includes("2.0.0"))).toEqual([
    "upgrade 2.0.0 succeeded",
  ]);

  expect(await home.list(kinds.ROLE)).toEqual([]);

  await home.kubectl("scale", "deployment", "olm-operator", "--replicas=1");
  expect(await standby.ended).toMatchObject({ status: 1, stderr: expect.stringContaining("OLM is running") });
});

test("its manifests install with pawl apply", async () => {
  const { stdout } = await runPawl(["controller", "manifests", "--image", "registry.test/pawl:1", "-n", "own"]);
  const args = ["apply", "pawl", folderOf({ "all.yaml": stdout }), "-n", "own", "--settle=0"];
  expect(await runPawl(args, { KUBECONFIG: olm.kubeconfig })).toMatchObject({ status: 0 });
  const deployment = await olm.cluster.get({ ...kinds.DEPLOYMENT, namespace: "own", name: "pawl-controller" });
  expect(deployment?.status).toMatchObject({ readyReplicas: 2 });
});

test.each([
  [["run"], "--serve"],
  [["run", "--serve", "olm,nonesuch"], "This version serves: olm"],
  [["manifests", "--image", "No Image"], "No Image"],
])("controller %j is bad usage", async (args, message) => {
  expect(await runPawl(["controller", ...args])).toMatchObject({ status: 2, stderr: expect.stringContaining(message) });
});
