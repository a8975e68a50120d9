import { expect, inject, onTestFinished, test } from "vitest";
import { connect } from "../../src/kube/connect.js";
import { ApiCatalog } from "../../src/model/api-catalog.js";
import { nameOf } from "../../src/model/object.js";
import { takeCensus } from "../../src/rollout/cascade.js";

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
