import { describe, expect, test } from "vitest";
import { allowanceOf, generationsOf, waitCycleIn } from "../../../src/core/health/wait-cycle.js";

const START = Date.parse("2030-01-01T00:00:00Z");
const startedAt = new Date(START).toISOString();

function pod(name: string, { ready = false, status = {}, container = {}, spec = {}, metadata = {} } = {}): any {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name, namespace: "ops", uid: name, labels: { app: "op" }, creationTimestamp: startedAt, ...metadata },
    spec: { nodeName: "a", containers: [{ name: "op", ...container }], ...spec },
    status: {
      phase: "Running",
      conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
      containerStatuses: [{ name: "op", ready, restartCount: 0, state: { running: { startedAt } }, ...status }],
    },
  };
}

const ownedBy = (kind: string, uid: string) => ({ ownerReferences: [{ apiVersion: "v1", kind, name: uid, uid }] });
const lock = (metadata: object, rest = {}): any => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "lock", namespace: "ops", ...metadata },
  ...rest,
});
const lease = (holderIdentity: string): any => ({
  ...lock({}),
  apiVersion: "coordination.k8s.io/v1",
  kind: "Lease",
  spec: { holderIdentity },
});

const old = pod("op-1", { ready: true });
const forLife = lock(ownedBy("Pod", "op-1"));
const probed = (probes: object) => pod("op-2", { container: probes });
const quick = probed({ readinessProbe: { periodSeconds: 1 } });

function cycleAt(seconds: number, newPods: any[], locks: any[], oldPods = [old]) {
  return waitCycleIn({ newPods, oldPods, locks, now: START + seconds * 1000 });
}

test.each([
  [{}, 0],
  [{ readinessProbe: {} }, 30],
  [{ readinessProbe: { initialDelaySeconds: 4, periodSeconds: 10, failureThreshold: 1 } }, 14],
  [{ readinessProbe: { periodSeconds: 2, successThreshold: 5 } }, 10],
  [{ readinessProbe: { periodSeconds: 1 }, startupProbe: { periodSeconds: 5, failureThreshold: 24 } }, 123],
])("the probes %j allow %i s", (probes, seconds) => {
  expect(allowanceOf(probed(probes))).toBe(seconds * 1000);
});

describe("a lock", () => {
  test.each([
    ["held for life", forLife, 10],
    ["a Lease", lease("op-1_5f0c"), 20],
    ["a Lease held under the pod's bare name", lease("op-1"), 20],
    [
      "a ConfigMap that serves as a Lease",
      lock({ annotations: { "control-plane.alpha.kubernetes.io/leader": '{"holderIdentity":"op-1_x"}' } }),
      20,
    ],
  ])("%s makes a cycle only after a while", (_, held, seconds) => {
    expect(cycleAt(seconds, [quick], [held])).toBeUndefined();
    expect(cycleAt(seconds + 1, [quick], [held])).toMatchObject({ newPod: quick, oldPod: old, lock: held });
  });

  test("is no evidence while the probes allow more", () => {
    const slow = probed({
      readinessProbe: { periodSeconds: 1 },
      startupProbe: { periodSeconds: 10, failureThreshold: 30 },
    });
    expect(cycleAt(300, [slow], [forLife])).toBeUndefined();
    expect(cycleAt(304, [slow], [forLife])?.cause).toBe(
      "pod/op-2 runs but stays unready, while the old pod/op-1 holds the lock configmap/lock for life",
    );
  });

  test.each([
    ["the new pod has restarted", [pod("op-2", { status: { restartCount: 1 } })], [forLife]],
    [
      "its image cannot be pulled",
      [pod("op-2", { status: { state: { waiting: { reason: "ImagePullBackOff" } } } })],
      [forLife],
    ],
    ["another new pod is ready", [quick, pod("op-3", { ready: true })], [forLife]],
    ["another new pod crashes", [quick, pod("op-3", { status: { restartCount: 3 } })], [forLife]],
    ["only a readiness gate holds it", [pod("op-2", { status: { ready: true } })], [forLife]],
    ["the ConfigMap holds data", [quick], [lock(ownedBy("Pod", "op-1"), { data: { a: "b" } })]],
    ["the lock is another pod's", [quick], [lock(ownedBy("Pod", "other")), lease("op-10_x")]],
    ["the lock is in another namespace", [quick], [lock({ ...ownedBy("Pod", "op-1"), namespace: "other" })]],
  ])("makes no cycle if %s", (_, newPods, locks) => {
    expect(cycleAt(600, newPods, locks)).toBeUndefined();
  });

  test("makes no cycle once its holder is stopping", () => {
    expect(
      cycleAt(600, [quick], [forLife], [pod("op-1", { metadata: { deletionTimestamp: startedAt } })]),
    ).toBeUndefined();
  });
});

describe("a pod without a node", () => {
  const port = { container: { ports: [{ hostPort: 9100 }] } };
  const term = { labelSelector: { matchLabels: { app: "op" } } };
  const apart = { spec: { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } } } };
  const claim = { spec: { volumes: [{ persistentVolumeClaim: { claimName: "data" } }] } };
  const unplaced = (shape: object, message: string) => ({
    ...pod("op-2", shape),
    status: { phase: "Pending", conditions: [{ type: "PodScheduled", status: "False", message }] },
  });

  test.each([
    [port, port, "1 node(s) didn't have free ports", "holds the host port 9100/TCP"],
    [apart, {}, "1 node(s) didn't match pod anti-affinity rules", "keeps it away by anti-affinity"],
    [{}, apart, "1 node(s) didn't satisfy existing pods anti-affinity rules", "keeps it away by anti-affinity"],
    [claim, claim, "with the same name and ReadWriteOncePod access mode", "holds the PVC data"],
    [port, {}, "1 node(s) didn't have free ports", undefined],
    [port, port, "1 Insufficient memory", undefined],
  ])("%j beside %j, told %s: %s", (shape, oldShape, message, obstacle) => {
    const causeAt = (seconds: number) =>
      cycleAt(seconds, [unplaced(shape, message)], [], [pod("op-1", oldShape)])?.cause;
    expect(causeAt(5)).toBeUndefined();
    expect(causeAt(11)).toBe(obstacle && `pod/op-2 finds no node, since the old pod/op-1 ${obstacle}`);
  });
});

test("a Deployment's pods are told apart by their ReplicaSet's revision", () => {
  const set = (uid: string, revision: string, owner = "op"): any => ({
    metadata: { uid, annotations: { "deployment.kubernetes.io/revision": revision }, ...ownedBy("Deployment", owner) },
  });
  const pods = ["nine", "ten", "foreign"].map((owner) => pod(owner, { metadata: ownedBy("ReplicaSet", owner) }));
  const sets = [set("nine", "9"), set("ten", "10"), set("foreign", "11", "other")];
  expect(generationsOf({ metadata: { uid: "op" } } as any, sets, pods)).toEqual({
    newSet: sets[1],
    oldSets: [sets[0]],
    newPods: [pods[1]],
    oldPods: [pods[0]],
  });
});
