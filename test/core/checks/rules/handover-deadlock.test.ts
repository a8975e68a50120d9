import { expect, test } from "vitest";
import { briefs, messagesOf } from "../kilns.js";
import { NEWER, operator, RECREATE } from "../running.js";
import { checkInline, findingsOf } from "../support.js";

const RULE = "handover-deadlock";
const probing = (...command: string[]) => ({ readinessProbe: { exec: { command } } });
const READY_FILE = probing("stat", "/tmp/operator-sdk-ready");
const FOR_LIFE = { env: ["POD_NAME", "OPERATOR_NAME"].map((name) => ({ name, value: "kiln" })) };
const rolling = (rollingUpdate: object) => ({ strategy: { rollingUpdate } });
const avoiding = (app: string, more = {}) => {
  const term = { topologyKey: "zone", labelSelector: { matchLabels: { app } }, ...more };
  return { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } };
};

async function upgrading(container = {}, pod = {}, spec = {}, options = {}) {
  return checkInline([operator(container, pod, spec)], [operator({ ...container, ...NEWER }, pod, spec)], options);
}

test.each([
  ["the SDK's ready file", READY_FILE, {}, "leader for life"],
  ["another ready file of a leader for life", { ...probing("cat", "/tmp/ready"), ...FOR_LIFE }, {}, "leader for life"],
  ["a host port", { ports: [{ containerPort: 80, hostPort: 8080 }] }, {}, "host port 8080/TCP"],
  ["a port on the host's network", { ports: [{ containerPort: 80 }] }, { hostNetwork: true }, "host port 80/TCP"],
  ["anti-affinity to itself", {}, avoiding("kiln"), "any zone that has an old pod"],
])("warns of %s", async (_, container, pod, cause) => {
  expect(findingsOf(RULE, await upgrading(container, pod))).toMatchObject([
    { severity: "warning", message: expect.stringContaining(cause) },
  ]);
});

test.each([
  [
    "a Lease and an HTTP probe",
    { args: ["--leader-elect"], readinessProbe: { httpGet: { path: "/readyz", port: 81 } } },
    {},
  ],
  ["a ready file without a leader", probing("cat", "/tmp/ready"), {}],
  ["a leader for life without a probe", FOR_LIFE, {}],
  ["anti-affinity to others", {}, avoiding("oven")],
  ["anti-affinity within a revision", {}, avoiding("kiln", { matchLabelKeys: ["pod-template-hash"] })],
])("passes %s", async (_, container, pod) => {
  expect(briefs(RULE, await upgrading(container, pod))).toEqual([]);
});

test.each([
  [RECREATE, false],
  [rolling({ maxSurge: 0, maxUnavailable: 1 }), false],
  [rolling({ maxSurge: 0 }), false],
  [rolling({ maxUnavailable: "50%" }), true],
  [{ replicas: 3 }, true],
  [{ replicas: 4 }, false],
  [{ replicas: 0 }, false],
])("%j keeps the old pod: %s", async (spec, keeps) => {
  expect(briefs(RULE, await upgrading(READY_FILE, {}, spec))).toHaveLength(keeps ? 1 : 0);
});

test("a new version without the probe is the cure", async () => {
  expect(briefs(RULE, await checkInline([operator(READY_FILE)], [operator(NEWER)]))).toEqual([]);
});

test("no strategy helps a Deployment that is renamed", async () => {
  const renamed = { ...operator(READY_FILE, {}, RECREATE), metadata: { name: "oven" } };
  const [finding] = findingsOf(RULE, await checkInline([operator(READY_FILE)], [renamed]));
  expect(finding).toMatchObject({ severity: "warning", remedy: expect.stringContaining("scale deployment/kiln to 0") });
});

test("it is information while no pod is replaced", async () => {
  const result = await checkInline([operator(READY_FILE)], [operator(READY_FILE)]);
  expect(result.verdict).toBe("pass");
  expect(messagesOf(RULE, result)).toContain("the next rollout");
});

test("it blocks without handover", async () => {
  expect((await upgrading(READY_FILE, {}, {}, { handover: false })).verdict).toBe("block");
});

const node = (name: string) => ({ apiVersion: "v1", kind: "Node", metadata: { name } });
const LOCAL = {
  apiVersion: "v1",
  kind: "PersistentVolume",
  metadata: { name: "disk" },
  spec: { local: { path: "/disk" } },
};

test.for<[string, string, any[] | undefined, object, object, number]>([
  ["ReadWriteOncePod on one node", "ReadWriteOncePod", [node("a")], {}, {}, 1],
  ["ReadWriteOnce on two nodes", "ReadWriteOnce", [node("a"), node("b")], {}, {}, 1],
  ["ReadWriteOnce on unknown nodes", "ReadWriteOnce", undefined, {}, {}, 1],
  ["ReadWriteOnce on one node", "ReadWriteOnce", [node("a")], {}, {}, 0],
  ["ReadWriteOnce on a local volume", "ReadWriteOnce", [node("a"), node("b"), LOCAL], {}, {}, 0],
  ["ReadWriteOnce on a pod that is kept to its node", "ReadWriteOnce", undefined, { nodeName: "a" }, {}, 0],
  ["ReadWriteOnce under Recreate", "ReadWriteOnce", undefined, {}, RECREATE, 0],
  ["ReadWriteMany", "ReadWriteMany", undefined, {}, {}, 0],
])("a PVC that the old pod holds: %s", async ([, mode, objects, pod, spec, count]) => {
  const claim = {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "data" },
    spec: { accessModes: [mode], volumeName: "disk" },
  };
  const withVolume = { ...pod, volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };
  const result = await checkInline(
    [claim, operator({}, withVolume, spec)],
    [claim, operator(NEWER, withVolume, spec)],
    { objects },
  );
  expect(findingsOf(RULE, result).filter(({ message }) => message.includes(`data, which is ${mode}`))).toHaveLength(
    count,
  );
});
