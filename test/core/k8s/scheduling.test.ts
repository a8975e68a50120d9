import { expect, test } from "vitest";
import { NODE } from "../../../src/core/k8s/kinds.js";
import { obstacleOn } from "../../../src/core/k8s/scheduling.js";

const node = { ...NODE, metadata: { name: "a", labels: { disk: "ssd", cores: "8" } } };
const affinity = (...nodeSelectorTerms: object[]) => ({
  affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
});
const named = (name: string) => ({ matchFields: [{ key: "metadata.name", operator: "In", values: [name] }] });
const cores = (operator: string) => ({ matchExpressions: [{ key: "cores", operator, values: ["4"] }] });

test.each([
  [{}, true],
  [{ nodeSelector: { disk: "ssd" } }, true],
  [{ nodeSelector: { disk: "hdd" } }, false],
  [affinity(named("b"), named("a")), true],
  [affinity(named("b")), false],
  [affinity(cores("Gt")), true],
  [affinity(cores("Lt")), false],
  [affinity({}), false],
])("%j suits the node: %s", (spec, suits) => {
  expect(obstacleOn(node, spec) === undefined).toBe(suits);
});

test("a taint and a cordon keep off all but the pods that tolerate them", () => {
  for (const spec of [{ taints: [{ key: "gpu", effect: "NoSchedule" }] }, { unschedulable: true }]) {
    expect(obstacleOn({ ...node, spec }, {})).toBeDefined();
    expect(obstacleOn({ ...node, spec }, { tolerations: [{ operator: "Exists" }] })).toBeUndefined();
  }
});
