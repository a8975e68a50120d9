// Reconcilers' kinds have fixed groups, so they are not registered in the cluster that all tests share.
import { expect, test } from "vitest";
import { runChecks } from "../../../../src/core/checks/run-checks.js";
import { ApiCatalog } from "../../../../src/core/k8s/api-catalog.js";
import { type KubeObject, keyOf, withMetadata } from "../../../../src/core/k8s/object.js";
import { type ClusterReader, ReadError } from "../../../../src/core/release/cluster-reader.js";
import { emptyFacts } from "../../../../src/core/release/facts.js";
import { renderRelease } from "../../../../src/engine/operations/render.js";
import { INSTALLERS } from "../../../../src/inputs/installers/index.js";
import { gapsOf, plain, SETTINGS } from "../kilns.js";
import { findingsOf, sourceOf } from "../support.js";

const id = { name: "kiln", namespace: "shop" };
const inShop = (apiVersion: string, kind: string, fields = {}) =>
  withMetadata(plain(apiVersion, kind, fields, "ops"), { namespace: "shop" });
const CSV = inShop("operators.coreos.com/v1alpha1", "ClusterServiceVersion");
const SUBSCRIPTION = inShop("operators.coreos.com/v1alpha1", "Subscription", { status: { installedCSV: "ops" } });
const EXTENSION = plain("olm.operatorframework.io/v1", "ClusterExtension", {}, "ops");
const KUSTOMIZATION = inShop("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
const HELM_RELEASE = inShop("helm.toolkit.fluxcd.io/v2", "HelmRelease");
const APPLICATION = inShop("argoproj.io/v1alpha1", "Application");
const TYPES = [SETTINGS, CSV, SUBSCRIPTION, EXTENSION, KUSTOMIZATION, HELM_RELEASE, APPLICATION];
const apis = new ApiCatalog(
  TYPES.map(({ apiVersion, kind }) => ({ apiVersion, kind, plural: kind, namespaced: true, verbs: [] })),
);
const byFlux = (tool: string) => ({
  [`${tool}.toolkit.fluxcd.io/name`]: "ops",
  [`${tool}.toolkit.fluxcd.io/namespace`]: "shop",
});

async function adopting(labels: Record<string, string>, objects: KubeObject[] | ReadError, installs = true) {
  const closed = async () => new ReadError("closed");
  const cluster: Partial<ClusterReader> = {
    apis,
    get: async (ref) => (objects instanceof ReadError ? objects : objects.find((each) => keyOf(each) === keyOf(ref))),
    list: async ({ kind }) => (objects instanceof ReadError ? objects : objects.filter((each) => each.kind === kind)),
    callerRules: closed,
    callerMay: closed,
    accountMay: closed,
    objectionTo: async () => undefined,
  };
  const release = await renderRelease(await sourceOf([SETTINGS]), { id, isUpgrade: true });
  const live = withMetadata(SETTINGS, { namespace: "shop", labels });
  const facts = {
    ...emptyFacts(id, INSTALLERS),
    apis,
    cluster: cluster as ClusterReader,
    live: new Map([[keyOf(live), live]]),
  };
  return runChecks({ release, facts, options: { installs, adopt: installs } });
}

test.each([
  [{ "olm.owner": "ops" }, CSV, "kubectl delete clusterserviceversion ops -n shop --cascade=orphan"],
  [{ "olm.owner": "ops" }, SUBSCRIPTION, "kubectl delete subscriptions.operators.coreos.com ops -n shop"],
  [{ "olm.operatorframework.io/owner-name": "ops" }, EXTENSION, "kubectl delete clusterextension ops --cascade=orphan"],
  [byFlux("kustomize"), KUSTOMIZATION, "flux suspend kustomization ops -n shop"],
  [byFlux("helm"), HELM_RELEASE, "flux suspend helmrelease ops -n shop"],
  [{ "argocd.argoproj.io/instance": "ops" }, APPLICATION, "argocd app delete shop/ops --cascade=false"],
])("%j is adopted only once its reconciler has stopped", async (labels, reconciler, command) => {
  expect(findingsOf("owned-elsewhere", await adopting(labels, [reconciler]))).toMatchObject([
    { severity: "error", remedy: expect.stringContaining(command) },
  ]);
  expect((await adopting(labels, [reconciler], false)).verdict).toBe("pass");
  expect((await adopting(labels, [])).verdict).toBe("pass");
  expect(gapsOf(await adopting(labels, new ReadError("forbidden")))).toContain("still manages its objects: forbidden");
});

test("a suspended Flux has stopped", async () => {
  expect((await adopting(byFlux("kustomize"), [{ ...KUSTOMIZATION, spec: { suspend: true } }])).verdict).toBe("pass");
});
