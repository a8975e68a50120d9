import { expect, inject, onTestFinished, test } from "vitest";
import { ApiCatalog } from "../../../src/core/k8s/api-catalog.js";
import { nameOf } from "../../../src/core/k8s/object.js";
import { takeCensus } from "../../../src/engine/rollout/cascade.js";
import { connect } from "../../../src/io/kube/connect.js";

test("a kind whose CRD goes between the discovery and the list holds nothing, and is no gap", async () => {
  const cluster = await connect({ kubeconfig: inject("kubeconfig") });
  onTestFinished(() => cluster.close());
  const gone = { apiVersion: "census.example.com/v1", kind: "Ghost", plural: "ghosts", namespaced: true };
  const configMaps = (await cluster.discover()).resources.filter(({ kind }) => kind === "ConfigMap");
  cluster.discover = async () => new ApiCatalog([{ ...gone, verbs: ["list", "delete"] }, ...configMaps]);

  const { objects, gaps } = await takeCensus({ cluster }, "kube-public");
  expect(objects.map(nameOf)).toContain("configmap/pawl-sandbox");
  expect(gaps).toEqual([]);
});
