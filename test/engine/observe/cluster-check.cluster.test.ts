import { expect, inject, onTestFinished, test } from "vitest";
import { type KubeObject, keyOf, refOf, withMetadata } from "../../../src/core/k8s/object.js";
import { withReleaseLabels } from "../../../src/core/release/ownership/labels.js";
import { Ledger } from "../../../src/engine/ledger/ledger.js";
import {
  briefs,
  crdWith,
  csv,
  deployment,
  gapsOf,
  kiln,
  kilnCrd,
  messagesOf,
  plain,
  SETTINGS,
  SPEC,
  version,
} from "../../core/checks/kilns.js";
import { connectForTest, newScene } from "../../core/checks/scene.js";
import { INTEGER, object } from "../../core/schema/schemas.js";
import { startProxy } from "../../support/fault-proxy.js";

const READ = ["get", "list"];
const CAPPED = object({ heat: { ...INTEGER, maximum: 900 } });

function helmMarked(objects: KubeObject[], name: string, namespace: string): KubeObject[] {
  const annotations = { "meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace };
  return objects.map((each) => withMetadata(each, { annotations }));
}

/** No other test runs this image, so a search of the whole cluster finds only this one. */
const ownDeployment = (namespace: string, app = "kiln") =>
  deployment({ app }, { image: `registry.test/${namespace}:1.0.0` });

test("a reader gets the administrator's findings, and hears that no dry run was made", async () => {
  const { install, check, userWith, group } = await newScene();
  await install([crdWith(SPEC, group), deployment(), kiln({ heat: 1200, glaze: "ash" }, "big", `${group}/v1`)]);
  const next = [crdWith(CAPPED, group), deployment({ app: "oven" }), SETTINGS];
  const reader = await userWith([{ apiGroups: ["*"], resources: ["*"], verbs: READ }]);
  const [full, read] = [await check(next), await check(next, {}, reader)];
  for (const { findings } of [full, read]) {
    expect(findings.filter(({ severity }) => severity === "error").map(({ rule }) => rule)).toEqual([
      "immutable-field",
      "existing-object-invalid",
      "existing-object-field-pruned",
    ]);
  }
  expect(gapsOf(read)).toContain("needs the right to write");
  expect(gapsOf(full)).not.toContain("needs the right to write");
});

test("what may not be read is not checked, and does not block", async () => {
  const { install, check, userWith, group } = await newScene();
  const secret = plain("v1", "Secret");
  await install([crdWith(SPEC, group), secret, kiln({ heat: 1200 }, "big", `${group}/v1`)]);
  const resources = ["namespaces", "customresourcedefinitions"];
  const reader = await userWith([{ apiGroups: ["", "apiextensions.k8s.io"], resources, verbs: READ }]);
  const result = await check([crdWith(CAPPED, group), secret], { release: "kiln" }, reader);
  expect(result.verdict).not.toBe("block");
  expect(gapsOf(result)).toMatch(/the existing objects of kilns\..*forbidden/);
  expect(gapsOf(result)).toMatch(/1 object that cannot be read \(secret\/kiln/);
});

test("writes nothing, and lists custom resources only when their schema changes", async () => {
  const { install, check, group } = await newScene();
  await install([crdWith(SPEC, group), deployment()]);
  const proxy = await startProxy(inject("kubeconfig"));
  onTestFinished(() => proxy.close());
  const watched = await connectForTest({ kubeconfig: proxy.kubeconfig });
  const listings = (): number => proxy.requests.filter(({ path }) => path.endsWith("/kilns")).length;
  await check([crdWith(SPEC, group), deployment()], {}, watched);
  expect(listings()).toBe(0);
  await check([crdWith(CAPPED, group), deployment({ app: "oven" })], {}, watched);
  expect(listings()).toBe(1);
  const writes = proxy.requests.filter(
    ({ method, query, path }) => method !== "GET" && !query.dryRun && !path.endsWith("reviews"),
  );
  expect(writes).toEqual([]);
});

test("reads the stored versions and the writers' versions from the cluster", async () => {
  const { install, check, group } = await newScene();
  const served = (name: string) => version(name, SPEC, { storage: false });
  await install([kilnCrd([version("v1"), served("v2")], {}, group), kiln({ heat: 1 }, "big", `${group}/v2`)]);
  await install([kilnCrd([served("v1"), served("v2"), version("v3")], {}, group)]);
  const result = await check([kilnCrd([version("v3")], {}, group)]);
  expect(messagesOf("stored-version-dropped", result)).toMatch(/^drops v1, which is in status\.storedVersions[^\n]*$/);
  expect(briefs("existing-object-unserved", result)).toEqual(["error big apiVersion"]);
});

test("finds a Helm release in another namespace, and the CRD that it would lose", async () => {
  const { install, check, group, namespace } = await newScene();
  await install(helmMarked([crdWith(SPEC, group), ownDeployment(namespace)], "pottery", namespace), "helm");
  await install([kiln({}, "big", `${group}/v1`)]);
  const result = await check([ownDeployment(namespace, "oven")], { namespace: undefined });
  expect(result.installation).toMatchObject({ name: "pottery", namespace, installer: { tool: "helm" } });
  expect(briefs("immutable-field", result)).toEqual(["error kiln spec.selector"]);
  expect(messagesOf("crd-removed", result)).toContain("It has 1 object");
});

test("asks which is meant when the software runs twice, and takes no namesake for it", async () => {
  const [first, second] = [await newScene(), await newScene()];
  const workload = ownDeployment(first.namespace);
  await Promise.all([first.install([workload]), second.install([workload])]);
  await expect(first.check([workload], { namespace: undefined })).rejects.toThrow(/installed more than once.*-n/);
  const other = await first.check([ownDeployment(second.namespace)], { namespace: undefined });
  expect(other.installation).toEqual({ name: "release", namespace: "default" });
});

test("finds a chart's release under its own name, and doubts a wrong one", async () => {
  const { install, check, group, namespace } = await newScene();
  const charted = (name: string, chart: string) =>
    withMetadata(ownDeployment(namespace), { name, labels: { "helm.sh/chart": chart } });
  await install(
    [crdWith(SPEC, group), ...helmMarked([charted("pottery-kiln", "kiln-1.0.0")], "pottery", namespace)],
    "helm",
  );
  const next = [crdWith(SPEC, group), charted("release-kiln", "kiln-1.1.0")];
  expect((await check(next)).installation?.name).toBe("pottery");
  expect(gapsOf(await check(next, { release: "potery" }))).toContain("no earlier version was found");
});

test("does not guess whose an unmarked CRD is", async () => {
  const { install, check, group } = await newScene();
  const ovens = withMetadata(kilnCrd(undefined, { names: { kind: "Oven", plural: "ovens" } }, group), {
    name: `ovens.${group}`,
  });
  await install([crdWith(SPEC, group), ovens]);
  const result = await check([crdWith(SPEC, group)]);
  expect(briefs("crd-removed", result)).toEqual([]);
  expect(gapsOf(result)).toContain(`whether the old version shipped ovens.${group}`);
});

test("reads pawl's ledger, for a release that is named or inferred", async () => {
  const { install, check, cluster, namespace } = await newScene();
  const id = { name: "pottery", namespace };
  const kept = withMetadata(SETTINGS, { name: "kept", annotations: { "helm.sh/resource-policy": "keep" } });
  const live = await install(
    [SETTINGS, kept].map((each) => withReleaseLabels(each, id)),
    "pawl",
  );
  const ledger = await Ledger.open(cluster, id);
  const inventory = await ledger.storeInventory(new Map(live.map((each) => [keyOf(each), { ref: refOf(each) }])));
  await ledger.commit({ inventory, revisions: [{ revision: 1, doneSteps: "", plan: [] }] } as any);
  for (const release of ["pottery", undefined]) {
    const result = await check([SETTINGS], { release });
    expect(result.installation?.installer).toEqual({ tool: "pawl", ...id });
    expect(result.findings.map(({ rule, object: ref }) => `${rule} ${ref.name}`)).toEqual(["object-kept kept"]);
  }
});

test("blocks on a prerequisite that the cluster lacks, and checks for the version asked", async () => {
  const { check, group } = await newScene();
  const required = [{ name: `issuers.${group}`, version: "v1", kind: "Issuer" }];
  const result = await check([csv([], { customresourcedefinitions: { required }, minKubeVersion: "1.30.0" })], {
    kubeVersion: "1.29",
  });
  expect(messagesOf("api-missing", result)).toMatch(/Issuer.*does not serve it\n.*the target is 1\.29/);
});
