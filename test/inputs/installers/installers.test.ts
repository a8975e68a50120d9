import { expect, test } from "vitest";
import { INSTALLERS } from "../../../src/inputs/installers/index.js";

const HELM = { "meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "web" };
const FLUX = { "helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "flux" };

test.each<[object, string]>([
  [{}, "an unknown installer"],
  [{ labels: { "app.kubernetes.io/managed-by": "Helm" } }, "an unknown installer"],
  [{ annotations: HELM }, "the Helm release shop in web"],
  [{ managedFields: [{ manager: "helm" }] }, "Helm"],
  [{ annotations: HELM, labels: FLUX }, "Flux's HelmRelease shop in flux"],
  [{ labels: { "argocd.argoproj.io/instance": "team_shop" } }, "the Argo CD Application shop in team"],
  [{ labels: { "olm.owner": "shop.v1" } }, "OLM's ClusterServiceVersion shop.v1 in web"],
  [{ annotations: HELM, labels: { "olm.operatorframework.io/owner-name": "shop" } }, "OLM's ClusterExtension shop"],
  [{ labels: { "kapp.k14s.io/app": "17" } }, "the kapp app with the label 17"],
  [{ managedFields: [{ manager: "kubectl-client-side-apply" }] }, "kubectl"],
  [{ managedFields: [{ manager: "kubectl-edit" }] }, "an unknown installer"],
])("an object with %j was installed by %s", (marks, description) => {
  const live = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a", namespace: "web", ...marks } };
  expect(INSTALLERS.describe(INSTALLERS.of(live))).toBe(description);
});
