import { expect } from "vitest";
import { usageOf } from "../../../../src/core/checks/pods/usage.js";
import { amountOf } from "../../../../src/core/k8s/quantity.js";
import { messageOf } from "../../../../src/core/primitives/errors.js";
import type { JsonObject } from "../../../../src/core/primitives/json.js";
import { barePod, deployment, object } from "../../../engine/operations/apply/objects.js";
import { eventually, type Scene, test } from "../../../engine/operations/apply/scene.js";

const RULE = "pod-refused";
const ONE_BY_ONE = { strategy: { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } };
const SURGING = { strategy: { rollingUpdate: { maxSurge: "100%", maxUnavailable: 0 } } };
const DEFAULTS = object("v1", "LimitRange", "defaults", {
  spec: { limits: [{ type: "Container", default: { cpu: "400m", memory: "64Mi" }, defaultRequest: { cpu: "100m" } }] },
});

function web(replicas: number, cpu?: string, spec: JsonObject = {}, name = "web"): any {
  return deployment(name, { container: { resources: { requests: { cpu } } }, spec: { replicas, ...spec } });
}

function newer(workload: any): any {
  const copy = structuredClone(workload);
  copy.spec.template.spec.containers[0].image = "registry.test/app:2.0.0";
  return copy;
}

async function limit(scene: Scene, spec: JsonObject): Promise<void> {
  const quota = object("v1", "ResourceQuota", "team", { spec });
  await scene.admin.create(scene.placed(quota));
  await eventually(async () => expect((await scene.live(quota)).status.used).toBeDefined());
}

const CASES: [string, JsonObject, any[], any[], string?][] = [
  ["replicas that fit exactly", { hard: { cpu: "300m" } }, [], [web(3, "100m")]],
  ["one replica too many", { hard: { pods: "2" } }, [], [web(3)], "pods=3"],
  ["a scaling up", { hard: { pods: "2" } }, [web(1)], [web(3)], "pods=3"],
  ["two workloads that fit only alone", { hard: { pods: "1" } }, [], [web(1), web(1, undefined, {}, "db")], "pods=2"],
  ["room for a part of the surge", { hard: { pods: "3" } }, [web(2)], [newer(web(2, undefined, SURGING))]],
  [
    "a first pod that fits, and a last that does not",
    { hard: { cpu: "450m" } },
    [web(2, "100m")],
    [web(2, "200m")],
    "cpu=0.5",
  ],
  [
    "larger pods, where an old one goes first",
    { hard: { cpu: "300m" } },
    [web(2, "100m")],
    [web(2, "150m", ONE_BY_ONE)],
  ],
  [
    "too large, though an old one goes first",
    { hard: { cpu: "300m" } },
    [web(2, "100m")],
    [web(2, "200m", ONE_BY_ONE)],
    "cpu=0.4",
  ],
  [
    "a LimitRange's defaults",
    { hard: { "limits.memory": "100Mi" } },
    [DEFAULTS],
    [DEFAULTS, web(2)],
    "limits.memory=128Mi",
  ],
  ["a quota for other pods", { hard: { pods: "1" }, scopes: ["BestEffort"] }, [], [web(2, "100m")]],
];

test.for(CASES)("quota is checked as the rollout goes: %s", async ([, quota, from, to, needed], { scene }) => {
  await limit(scene, quota);
  if (from.length > 0) await scene.install(from);
  const findings = (await scene.plan(to)).findings.filter(({ rule }) => rule === RULE);
  if (needed === undefined) {
    expect(findings).toEqual([]);
    await scene.install(to);
    return;
  }
  expect(findings[0]).toMatchObject({ severity: "error", message: expect.stringContaining(`needs ${needed},`) });
  const stopWhen = ({ waitingOn }: any) => waitingOn.some(({ reason }: any) => reason.includes("exceeded quota"));
  const forced = await scene.apply(to, { waivers: [{ rule: RULE }], stopWhen });
  if (forced.events.filter(({ type }) => type === "progress").some(stopWhen)) return;
  // The quota controller recounts from its cache when a pod goes, and may so let one too many in. Then it counts that.
  expect(forced.outcome, forced.message).toBe("succeeded");
  const [resource = "", amount] = needed.split("=");
  await eventually(async () => {
    const { used } = (await scene.live(object("v1", "ResourceQuota", "team"))).status;
    expect(amountOf(used[resource])).toBeCloseTo(amountOf(amount) ?? NaN);
  });
});

test("a pod's usage is the server's", async ({ scene }) => {
  const resources = ["requests.cpu", "limits.cpu", "memory", "limits.memory"];
  await scene.admin.create(scene.placed(DEFAULTS));
  await limit(scene, { hard: Object.fromEntries(resources.map((resource) => [resource, "0"])) });
  const sized = (name: string, sizes: JsonObject = {}, more = {}) => ({
    name,
    image: "registry.test/app:1",
    resources: sizes,
    ...more,
  });
  const large = { limits: { cpu: "2", memory: "1Gi" } };
  const specs = [
    { containers: [sized("a"), sized("b", { requests: { cpu: "250m" } })] },
    { containers: [sized("a", large)] },
    { initContainers: [sized("init", large)], containers: [sized("a")] },
    {
      initContainers: [sized("side", {}, { restartPolicy: "Always" }), sized("init", large)],
      containers: [sized("a")],
    },
    { initContainers: [sized("init"), sized("side", large, { restartPolicy: "Always" })], containers: [sized("a")] },
  ];
  for (const spec of specs) {
    const pod = scene.placed({ ...barePod("probe"), spec });
    await eventually(async () => {
      const refusal = await scene.admin.create(pod, { dryRun: true }).then(() => "", messageOf);
      const asked = /requested: (\S+), used/
        .exec(refusal)?.[1]
        ?.split(",")
        .map((pair) => pair.split("="));
      expect(Object.fromEntries(asked?.map(([name, text]) => [name, amountOf(text)]) ?? [])).toEqual(
        Object.fromEntries(resources.map((name) => [name, expect.closeTo(usageOf(pod, name, [DEFAULTS]), 6)])),
      );
    });
  }
});
