import { randomUUID } from "node:crypto";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, test, vi } from "vitest";
import * as kinds from "../../../src/core/k8s/kinds.js";
import { refOf } from "../../../src/core/k8s/object.js";
import type { Cluster } from "../../../src/io/kube/cluster.js";
import { connect } from "../../../src/io/kube/connect.js";

const { PVC, CONFIG_MAP, DAEMON_SET, DEPLOYMENT, EVENT, JOB, NAMESPACE, POD, SECRET, SERVICE, VOLUME } = kinds;
const OUTCOME = "sandbox.pawl.dev/outcome";
const namespace = `node-${randomUUID().slice(0, 8)}`;
let cluster: Cluster;

const eventually = <T>(check: () => Promise<T>) => vi.waitFor(check, { timeout: 90_000, interval: 150 });
const read = (object: any): Promise<any> => cluster.get(refOf(object));
const reaches = (object: any, shape: object) =>
  eventually(async () => {
    const live = await read(object);
    expect(live).toMatchObject(shape);
    return live;
  });
const goes = (object: any) => eventually(async () => expect(await read(object)).toBeUndefined());
const create = (type: object, name: string, fields: object, metadata = {}): Promise<any> =>
  cluster.create({ ...type, metadata: { name, namespace, ...metadata }, ...fields } as any);
const annotate = (object: any, annotations: object) =>
  cluster.patch(refOf(object), { type: "merge", body: { metadata: { annotations } } });

async function list(type: any, options = {}): Promise<any[]> {
  const objects = [];
  for await (const object of cluster.list({ ...type, namespace }, options)) objects.push(object);
  return objects;
}

const eventsOf = (object: any) => list(EVENT, { fieldSelector: `involvedObject.uid=${object.metadata.uid}` });
const podSpec = (spec = {}, container = {}) => ({
  containers: [{ name: "app", image: "app:1", ...container }],
  ...spec,
});
const pod = (name: string, annotations = {}, spec = podSpec()) => create(POD, name, { spec }, { annotations });
const mounting = (volume: object) =>
  podSpec({ volumes: [{ name: "v", ...volume }] }, { volumeMounts: [{ name: "v", mountPath: "/v" }] });
const workload = (app: string, spec = {}) => ({
  spec: { selector: { matchLabels: { app } }, template: { metadata: { labels: { app } }, spec: podSpec() }, ...spec },
});
const job = (name: string, restartPolicy: string, annotations = {}) =>
  create(JOB, name, { spec: { template: { metadata: { annotations }, spec: podSpec({ restartPolicy }) } } });
const claim = (name: string, spec = {}) =>
  create(PVC, name, {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, ...spec },
  });

const has = (condition: object) => ({
  status: { conditions: expect.arrayContaining([expect.objectContaining(condition)]) },
});
const READY = has({ type: "Ready", status: "True" });
const container = (status: object) => ({ status: { containerStatuses: [status] } });
const waitingFor = (reason: string, more = {}) => container({ ready: false, state: { waiting: { reason } }, ...more });

beforeAll(async () => {
  cluster = await connect({ kubeconfig: inject("kubeconfig") });
  await cluster.create({ ...NAMESPACE, metadata: { name: namespace } });
  await reaches({ ...kinds.SERVICE_ACCOUNT, namespace, name: "default" }, {});
});

afterAll(async () => {
  await cluster.delete({ ...NAMESPACE, name: namespace });
  cluster.close();
});

describe.concurrent("workloads", () => {
  test("a Deployment becomes available, backs its Service, and is garbage-collected", async () => {
    const deployment = await create(DEPLOYMENT, "web", workload("web", { replicas: 40 }));
    const service = await create(SERVICE, "web", { spec: { selector: { app: "web" }, ports: [{ port: 80 }] } });
    expect(service.spec.clusterIP).toMatch(/^127\./);
    await reaches(deployment, { status: { availableReplicas: 40 } });
    await eventually(async () => {
      const type = { apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice" };
      const slices = await list(type, { labelSelector: "kubernetes.io/service-name=web" });
      const ready = slices.flatMap((slice) => slice.endpoints ?? []).filter((endpoint) => endpoint.conditions.ready);
      expect(new Set(ready.map((endpoint) => endpoint.addresses[0])).size).toBe(40);
    });
    await cluster.delete(refOf(deployment));
    await eventually(async () => expect(await list(POD, { labelSelector: "app=web" })).toEqual([]));
  });

  test("a DaemonSet gets its pod", async () => {
    await reaches(await create(DAEMON_SET, "agent", workload("agent")), { status: { numberAvailable: 1 } });
  });

  test("a StatefulSet's pods get their claims", async () => {
    const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const fields = workload("db", { replicas: 2, volumeClaimTemplates: [{ metadata: { name: "data" }, spec }] });
    await reaches(await create(kinds.STATEFUL_SET, "db", fields), { status: { readyReplicas: 2 } });
  });

  test.for(["Never", "OnFailure"])("a Job with restartPolicy %s completes, or fails if asked", async (policy) => {
    const good = await job(`good-${policy.toLowerCase()}`, policy);
    const bad = await job(`bad-${policy.toLowerCase()}`, policy, { [OUTCOME]: "crash" });
    await reaches(good, has({ type: "Complete", status: "True" }));
    await reaches(bad, has({ type: "Failed", status: "True", reason: "BackoffLimitExceeded" }));
  });

  test("the running pod of a deleted Job goes", async () => {
    const endless = await job("endless", "Never", { "sandbox.pawl.dev/start-delay": "1h" });
    await reaches(endless, { status: { active: 1 } });
    await cluster.delete(refOf(endless), { propagation: "Foreground" });
    await goes(endless);
  });

  test("init containers complete and sidecars run", async () => {
    const initContainers = [
      { name: "migrate", image: "app:1" },
      { name: "proxy", image: "app:1", restartPolicy: "Always" },
    ];
    const live = await reaches(await pod("with-init", {}, podSpec({ initContainers })), READY);
    expect(live.status.initContainerStatuses).toMatchObject([
      { state: { terminated: { exitCode: 0 } } },
      { state: { running: {} }, started: true },
    ]);
  });
});

describe.concurrent("annotations", () => {
  const exited = (exitCode: number, reason: string) => ({ lastState: { terminated: { exitCode, reason } } });

  test.for([
    ["crash", waitingFor("CrashLoopBackOff", exited(1, "Error")), "BackOff"],
    ["crash-later", waitingFor("CrashLoopBackOff", exited(137, "OOMKilled")), "BackOff"],
    ["image-pull", waitingFor("ImagePullBackOff"), "Failed"],
    ["unready", container({ ready: false, state: { running: {} } }), "Unhealthy"],
    ["unschedulable", has({ type: "PodScheduled", status: "False", reason: "Unschedulable" }), "FailedScheduling"],
    ["misspelt", waitingFor("CreateContainerConfigError"), "Failed"],
  ] as const)("%s holds until it is removed", async ([outcome, shape, reason]) => {
    const subject = await pod(outcome, { [OUTCOME]: outcome });
    await reaches(subject, shape);
    expect(await eventsOf(subject)).toMatchObject([{ type: "Warning", reason }]);
    await annotate(subject, { [OUTCOME]: null });
    const live = await reaches(subject, READY);
    expect(live.status.conditions.filter((condition: any) => condition.reason)).toEqual([]);
  });

  test("a ready pod can be made to crash", async () => {
    const subject = await reaches(await pod("turns-bad"), READY);
    await annotate(subject, { [OUTCOME]: "crash" });
    await reaches(subject, waitingFor("CrashLoopBackOff", { restartCount: 1 }));
    await reaches(subject, has({ type: "Ready", status: "False" }));
  });

  test("delays hold a pod back, and then hold it in place", async () => {
    const subject = await pod("slow", { "sandbox.pawl.dev/start-delay": "1h", "sandbox.pawl.dev/stop-delay": "1h" });
    await reaches(subject, container({ ready: false, state: { running: {} } }));
    await annotate(subject, { "sandbox.pawl.dev/start-delay": "1s" });
    await reaches(subject, READY);
    await cluster.delete(refOf(subject));
    await reaches(await pod("after-slow"), READY);
    expect((await read(subject)).metadata.deletionTimestamp).toBeDefined();
    await annotate(subject, { "sandbox.pawl.dev/stop-delay": "1s" });
    await goes(subject);
  });
});

describe.concurrent("what a pod needs", () => {
  test("a mounted Secret", async () => {
    const subject = await pod("needs-secret", {}, mounting({ secret: { secretName: "tls" } }));
    await reaches(subject, waitingFor("ContainerCreating"));
    expect(await eventsOf(subject)).toMatchObject([
      { reason: "FailedMount", message: expect.stringContaining('secret "tls" not found') },
    ]);
    await create(SECRET, "tls", {});
    await reaches(subject, READY);
  });

  test("a ConfigMap, and the key in it", async () => {
    const env = [{ name: "MODE", valueFrom: { configMapKeyRef: { name: "settings", key: "mode" } } }];
    const subject = await pod("needs-key", {}, podSpec({}, { env }));
    const because = (message: string) =>
      container({ state: { waiting: { reason: "CreateContainerConfigError", message } } });
    await reaches(subject, because('configmap "settings" not found'));
    const settings = await create(CONFIG_MAP, "settings", {});
    await reaches(subject, because(`couldn't find key mode in ConfigMap ${namespace}/settings`));
    await cluster.replace({ ...settings, data: { mode: "" } });
    await reaches(subject, READY);
  });

  test("not what is optional, or never mounted", async () => {
    const volumes = [{ name: "unused", secret: { secretName: "absent" } }];
    const spec = podSpec({ volumes }, { envFrom: [{ secretRef: { name: "absent", optional: true } }] });
    await reaches(await pod("needs-nothing", {}, spec), READY);
  });

  test("a claim, whose volume goes when it is released", async () => {
    const subject = await pod("needs-claim", {}, mounting({ persistentVolumeClaim: { claimName: "files" } }));
    await reaches(subject, waitingFor("ContainerCreating"));
    const bound = await reaches(await claim("files"), { status: { phase: "Bound" } });
    const volume = await reaches({ ...VOLUME, name: bound.spec.volumeName }, { status: { phase: "Bound" } });
    await reaches(subject, READY);
    await Promise.all([cluster.delete(refOf(bound)), cluster.delete(refOf(subject))]);
    await goes(volume);
  });
});

describe.concurrent("storage", () => {
  test("a claim waits for its class, and for a consumer if the class says so", async () => {
    const waiting = await claim("late", { storageClassName: namespace });
    await eventually(async () => expect(await eventsOf(waiting)).toMatchObject([{ reason: "ProvisioningFailed" }]));
    const type = { apiVersion: "storage.k8s.io/v1", kind: "StorageClass" };
    const fields = { provisioner: "example.com/disk", volumeBindingMode: "WaitForFirstConsumer" };
    const storageClass = await create(type, namespace, fields, { namespace: undefined });
    await reaches(await claim("after-late"), { status: { phase: "Bound" } });
    expect((await read(waiting)).status.phase).toBe("Pending");
    await reaches(await pod("consumer", {}, mounting({ persistentVolumeClaim: { claimName: "late" } })), READY);
    await cluster.delete(refOf(storageClass));
  });

  test("deleting a hostPath volume leaves the machine's directory alone", async () => {
    const path = mkdtempSync(join(tmpdir(), "pawl-host-path-"));
    const storageClassName = `${namespace}-static`;
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], capacity: { storage: "1Gi" }, hostPath: { path } };
    const fields = { spec: { ...spec, persistentVolumeReclaimPolicy: "Delete" } };
    const volume = await create(VOLUME, namespace, fields, { namespace: undefined });
    const bound = await reaches(await claim("static", { storageClassName }), { status: { phase: "Bound" } });
    expect(bound.spec.volumeName).toBe(namespace);
    await cluster.delete(refOf(bound));
    await goes(volume);
    expect(existsSync(path)).toBe(true);
    rmSync(path, { recursive: true });
  });
});
