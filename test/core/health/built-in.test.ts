import { describe, expect, test } from "vitest";
import { conditions, DELETED, deployment, event, job, kind, pod, type Row, verdict, workload } from "./objects.js";

const STALE = "waiting: its controller has not yet seen generation 2";
const OLD = { observedGeneration: 1 };
const TWO = { replicas: 2 };
const ADDRESS = { loadBalancer: { ingress: [{ ip: "127.0.0.2" }] } };
const ON_DELETE = { updateStrategy: { type: "OnDelete" } };
const AWAITS_DELETION = "unknown: 1 of 2 pods are updated, and with OnDelete the rest wait to be deleted";
const STOPPING = "waiting: 1 old pod still stopping; pod/web: it is being deleted";

const counts = (replicas: number, updatedReplicas: number, availableReplicas: number) => ({
  replicas,
  updatedReplicas,
  availableReplicas,
});
const scheduled = (desiredNumberScheduled: number, updatedNumberScheduled: number, numberAvailable: number) => ({
  desiredNumberScheduled,
  updatedNumberScheduled,
  numberAvailable,
});
const deleted = (phase: string) => ({ pods: [pod({ phase }, {}, DELETED)] });
const partition = (at: number) => ({ ...TWO, updateStrategy: { rollingUpdate: { partition: at } } });
const late = (lastUpdateTime: string, status = {}) =>
  deployment({
    conditions: [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded", lastUpdateTime }],
    ...status,
  });

const statefulSet = workload("StatefulSet");
const daemonSet = workload("DaemonSet");
const claim = kind("v1", "PersistentVolumeClaim");
const volume = kind("v1", "PersistentVolume");
const service = kind("v1", "Service");
const ingress = kind("networking.k8s.io/v1", "Ingress");
const budget = kind("policy/v1", "PodDisruptionBudget");
const autoscaler = kind("autoscaling/v2", "HorizontalPodAutoscaler");
const apiService = kind("apiregistration.k8s.io/v1", "APIService");
const crd = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");

const replicaRows = (set: typeof deployment): Row[] => [
  [set(counts(2, 0, 2), TWO), "healthy"],
  [set({ ...counts(2, 0, 2), ...OLD }, TWO), STALE],
  [set(counts(2, 0, 1), TWO), "waiting: 1 of 2 ready"],
  [set(counts(3, 0, 3), TWO), "waiting: scaling down to 2"],
  [set(conditions("ReplicaFailure=True FailedCreate over quota")), "waiting: 0 of 1 ready: over quota"],
];

const TABLES: Record<string, Row[]> = {
  Deployment: [
    [deployment(counts(2, 2, 2), TWO), "healthy"],
    [deployment({}, { replicas: 0 }), "healthy"],
    [deployment({ ...counts(2, 2, 2), ...OLD }, TWO), STALE],
    [deployment({ observedGeneration: undefined }, { replicas: 0 }), STALE],
    [deployment(), "waiting: 0 of 1 ready"],
    [deployment(counts(2, 2, 1), TWO), "waiting: 1 of 2 ready"],
    [deployment(counts(3, 2, 3), TWO), "waiting: 2 of 2 updated, 1 old pod left"],
    [deployment(counts(3, 3, 3), TWO), "waiting: scaling down to 2"],
    [deployment(counts(1, 1, 1)), STOPPING, deleted("Running")],
    [deployment(counts(1, 1, 1)), "healthy", deleted("Failed")],
    [deployment({ ...counts(1, 1, 1), terminatingReplicas: 2 }), "waiting: 2 old pods still stopping"],
    [deployment(counts(1, 0, 1), { paused: true }), "waiting: its rollout is paused"],
    [deployment({}, { paused: true }), "waiting: its rollout is paused"],
    [deployment(counts(1, 1, 1), { paused: true }), "healthy"],
    [deployment(conditions("ReplicaFailure=True FailedCreate over quota")), "waiting: 0 of 1 ready: over quota"],
    [late("noon"), "failed: past its progress deadline with 0 of 1 ready"],
    [late("noon"), "failed: past its progress deadline with 0 of 1 ready", { baseline: late("dawn") }],
    [late("noon"), "waiting: 0 of 1 ready", { baseline: late("noon") }],
    [late("noon", OLD), STALE],
  ],
  StatefulSet: [
    [statefulSet(counts(2, 2, 2), TWO), "healthy"],
    [statefulSet({ ...counts(2, 2, 2), ...OLD }, TWO), STALE],
    [statefulSet(counts(2, 2, 1), TWO), "waiting: 1 of 2 ready"],
    [statefulSet(counts(2, 1, 2), TWO), "waiting: 1 of 2 updated"],
    [statefulSet(counts(3, 3, 3), TWO), "waiting: scaling down to 2"],
    [statefulSet(counts(2, 1, 2), { ...TWO, ...ON_DELETE }), AWAITS_DELETION],
    [statefulSet(counts(2, 0, 2), partition(1)), "waiting: 0 of 1 updated"],
    [
      statefulSet(counts(2, 1, 2), partition(1)),
      "unknown: 1 of 2 pods are updated, and its partition holds the rest back",
    ],
  ],
  DaemonSet: [
    [daemonSet(scheduled(2, 2, 2)), "healthy"],
    [daemonSet({ ...scheduled(2, 2, 2), ...OLD }), STALE],
    [daemonSet(scheduled(2, 2, 1)), "waiting: 1 of 2 ready"],
    [daemonSet(scheduled(2, 1, 2)), "waiting: 1 of 2 updated"],
    [daemonSet(scheduled(2, 2, 2)), STOPPING, deleted("Running")],
    [daemonSet(scheduled(2, 1, 2), ON_DELETE), AWAITS_DELETION],
    [daemonSet(scheduled(0, 0, 0)), "unknown: no node matches it, so no pod runs"],
  ],
  ReplicaSet: replicaRows(workload("ReplicaSet")),
  ReplicationController: replicaRows(kind("v1", "ReplicationController", { observedGeneration: 2 })),
  Job: [
    [job(conditions("Complete=True")), "healthy"],
    [job(conditions("Complete=True"), {}, DELETED), "healthy"],
    [job({ active: 1, startTime: "noon" }), "waiting: 0 of 1 complete"],
    [job({ succeeded: 1, ...conditions("SuccessCriteriaMet=True") }), "waiting: 1 of 1 complete"],
    [job({ succeeded: 1, failed: 2 }, { completions: 3 }), "waiting: 1 of 3 complete after 2 failed attempts"],
    [job(conditions("Failed=True DeadlineExceeded too slow")), "failed: DeadlineExceeded: too slow"],
    [job({}, { suspend: true }), "unknown: it is suspended, so it has not run"],
  ],
  Pod: [
    [pod(conditions("Ready=True")), "healthy"],
    [pod({ ...conditions("Ready=True"), ...OLD }), STALE],
    [pod(conditions("Ready=False")), "waiting: not ready"],
    [pod(conditions("Ready=True"), { restartPolicy: "Never" }), "waiting: not yet complete"],
    [pod({ phase: "Succeeded" }), "healthy"],
    [pod({ phase: "Failed" }), "failed: it failed"],
  ],
  CustomResourceDefinition: [
    [crd(conditions("NamesAccepted=True", "Established=True")), "healthy"],
    [crd(conditions("Established=False Installing")), "waiting: not yet Established"],
    [crd(conditions("Established=False InvalidCABundle")), "waiting: not Established (InvalidCABundle)"],
    [
      crd(conditions("NamesAccepted=False KindConflict", "Established=True")),
      "failed: its names are taken (KindConflict)",
    ],
  ],
  APIService: [
    [apiService(conditions("Available=True")), "healthy"],
    [apiService(), "waiting: not yet Available"],
    [apiService(conditions("Available=False MissingEndpoints")), "waiting: Available is False (MissingEndpoints)"],
  ],
  PersistentVolumeClaim: [
    [claim({ phase: "Bound" }), "healthy"],
    [claim(), "waiting: not yet bound"],
    [claim({ phase: "Lost" }), "failed: its volume is gone"],
    [
      claim(),
      "unknown: it is bound only once a pod uses it",
      { events: [event(claim(), "Normal", "WaitForFirstConsumer")] },
    ],
    [
      claim(),
      "waiting: not yet bound; ProvisioningFailed",
      { events: [event(claim(), "Warning", "ProvisioningFailed")] },
    ],
  ],
  PersistentVolume: [
    [volume({ phase: "Available" }), "healthy"],
    [volume({ phase: "Bound" }), "healthy"],
    [volume({ phase: "Pending" }), "waiting: not yet Available"],
    [volume({ phase: "Released" }), "unknown: its PVC is gone, and no other can bind it"],
    [volume({ phase: "Failed", message: "no deleter" }), "failed: no deleter"],
  ],
  Service: [
    [service(), "healthy"],
    [service(ADDRESS, { type: "LoadBalancer" }), "healthy"],
    [
      service({}, { type: "LoadBalancer", clusterIP: "127.0.0.3" }),
      "waiting: no load balancer has given it an address",
    ],
  ],
  Ingress: [
    [ingress(ADDRESS), "healthy"],
    [ingress(), "unknown: no ingress controller has given it an address"],
  ],
  HorizontalPodAutoscaler: [
    [autoscaler(conditions("AbleToScale=True", "ScalingActive=True")), "healthy"],
    [autoscaler(), "unknown: it has not yet read its metrics"],
    [autoscaler(conditions("ScalingActive=False NoMetrics")), "unknown: ScalingActive is False (NoMetrics)"],
    [autoscaler(conditions("AbleToScale=False", "ScalingActive=True")), "unknown: AbleToScale is False"],
  ],
  PodDisruptionBudget: [
    [budget({ observedGeneration: 2, disruptionsAllowed: 0 }), "healthy"],
    [budget(OLD), STALE],
  ],
  "other built-in kinds": [
    [kind("v1", "ConfigMap")(), "healthy"],
    [kind("batch/v1", "CronJob")(), "healthy"],
    [kind("rbac.authorization.k8s.io/v1", "Role")(), "healthy"],
    [kind("v1", "Namespace")({}, {}, DELETED), "waiting: it is being deleted"],
    [
      kind("v1", "Secret")({}, {}, { ...DELETED, finalizers: ["a", "b"] }),
      "waiting: its deletion waits for the finalizers a and b",
    ],
  ],
};

describe.each(Object.entries(TABLES))("%s", (_, rows) => {
  test.for(rows)("%#: $1", ([object, expected, evidence]) => {
    expect(verdict(object, evidence)).toBe(expected);
  });
});
