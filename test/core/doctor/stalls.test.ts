import { expect, test } from "vitest";
import { ago, briefs, DEPLOYMENT, examine, made, ownedBy, pod, replicaSet, textOf } from "./objects.js";

const CRASHING = { restartCount: 0, state: { waiting: { reason: "CreateContainerConfigError" } } };

function statefulSet(spec = {}) {
  return made("apps/v1", "StatefulSet", "db", {
    spec: { replicas: 2, ...spec },
    status: { currentRevision: "good", updateRevision: "fixed" },
  });
}

function member(index: number, revision: string, more: any = {}) {
  return pod(`db-${index}`, {
    ...more,
    metadata: { ...ownedBy(statefulSet()), labels: { "controller-revision-hash": revision } },
  });
}

const [broken, unready] = [
  { ready: false, container: CRASHING },
  { ready: false, age: 120 },
];

test.for<[string, any[], boolean]>([
  ["a broken pod of an abandoned revision", [statefulSet(), member(0, "good"), member(1, "bad", broken)], true],
  ["an unready pod of an abandoned revision", [statefulSet(), member(0, "good"), member(1, "bad", unready)], true],
  [
    "a pod of the last good revision that may be recovering",
    [statefulSet(), member(0, "good"), member(1, "good", unready)],
    false,
  ],
  ["a broken pod of the new revision", [statefulSet(), member(0, "good"), member(1, "fixed", broken)], false],
  [
    "an old pod that fails beside a broken new one",
    [statefulSet(), member(0, "good", broken), member(1, "fixed", broken)],
    false,
  ],
  [
    "a pod behind the partition",
    [statefulSet({ updateStrategy: { rollingUpdate: { partition: 2 } } }), member(1, "bad", broken)],
    false,
  ],
  ["the strategy OnDelete", [statefulSet({ updateStrategy: { type: "OnDelete" } }), member(1, "bad", broken)], false],
])("a StatefulSet with %s", async ([, objects, isStuck]) => {
  const result = await examine(objects);
  expect(briefs(result).includes("error statefulset-stuck db")).toBe(isStuck);
  expect(textOf(result).includes("delete pod")).toBe(isStuck);
});

test.for<[string, string, boolean]>([
  ["the old pod holds", "Multi-Attach error for volume disk Volume is already used by pod(s) old", true],
  ["another pod holds", "Multi-Attach error for volume disk Volume is already used by pod(s) backup", false],
  ["is slow to attach", "AttachVolume.Attach failed: timed out", false],
])("a new pod whose volume %s", async ([, message, isCycle]) => {
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: "data" } }];
  const waiting = pod("new", {
    revision: 2,
    ready: false,
    age: 60,
    spec: { volumes, nodeName: "n2" },
    status: { phase: "Pending", containerStatuses: [] },
  });
  const event = made("v1", "Event", "attach", {
    type: "Warning",
    reason: "FailedAttachVolume",
    message,
    lastTimestamp: ago(10),
    involvedObject: waiting.metadata,
  });
  const result = await examine([
    DEPLOYMENT,
    replicaSet(1),
    replicaSet(2),
    pod("old", { spec: { volumes } }),
    waiting,
    event,
  ]);
  expect(briefs(result)).toEqual(isCycle ? ["error handover-deadlock kiln"] : []);
});

const OF_HELM = { annotations: { "meta.helm.sh/release-name": "kiln", "meta.helm.sh/release-namespace": "shop" } };
const template = {
  metadata: { labels: { app: "kiln" } },
  spec: { serviceAccountName: "kiln", containers: [{ ports: [{ name: "http" }] }] },
};
const workloads = [
  made("apps/v1", "Deployment", "kiln", { metadata: OF_HELM, spec: { template } }),
  ...["StatefulSet", "DaemonSet"].map((kind) => made("apps/v1", kind, "other")),
  pod("kiln-1"),
];
const service = (selector: object, targetPort = "http") =>
  made("v1", "Service", "kiln", { metadata: OF_HELM, spec: { selector, ports: [{ port: 80, targetPort }] } });
const ingress = (name: string) =>
  made("networking.k8s.io/v1", "Ingress", "kiln", {
    spec: { defaultBackend: { service: { name, port: { number: 80 } } } },
  });
const binding = (namespace: string) =>
  made("rbac.authorization.k8s.io/v1", "RoleBinding", "kiln", {
    metadata: OF_HELM,
    roleRef: { name: "kiln" },
    subjects: [{ kind: "ServiceAccount", name: "kiln", namespace }],
  });
const SOUND = service({ app: "kiln" });

test.for<[string, any[], any[]]>([
  ["a selector", [service({ app: "kiln", tier: "web" })], [service({ component: "kube-scheduler" })]],
  ["a named port", [service({ app: "kiln" }, "https")], [SOUND]],
  ["an Ingress", [SOUND, ingress("gone")], [SOUND, ingress("kiln")]],
  ["a binding", [binding("usual")], [binding("shop")]],
])("%s that leads nowhere is a warning", async ([, objects, harmless]) => {
  expect(briefs(await examine([...workloads, ...objects]))).toEqual(["warning reference-broken kiln"]);
  expect(briefs(await examine([...workloads, ...harmless]))).toEqual([]);
});
