import { isBuiltIn, isKind, JOB } from "../k8s/kinds.js";
import { groupKindOf, type KubeObject, type TypeRef } from "../k8s/object.js";
import { shortened } from "../primitives/index.js";
import { deepestCause } from "./cause.js";
import { clusterOperatorHealth } from "./cluster-operator.js";
import { customResourceHealth } from "./custom-resource.js";
import { describeDeletion, type Evidence, HEALTHY, type Health, staleStatus, waiting } from "./health.js";
import {
  apiServiceHealth,
  autoscalerHealth,
  crdHealth,
  ingressHealth,
  pvcHealth,
  serviceHealth,
  volumeHealth,
} from "./other-kinds.js";
import { mayBelongTo, podHealth } from "./pod.js";
import { daemonSetHealth, deploymentHealth, jobHealth, replicaSetHealth, statefulSetHealth } from "./workloads.js";

export { describeDeletion };

type HealthRule = (object: KubeObject, evidence: Evidence) => Health;

const RULES: Record<string, HealthRule> = {
  "APIService.apiregistration.k8s.io": apiServiceHealth,
  "ClusterOperator.config.openshift.io": clusterOperatorHealth,
  "CustomResourceDefinition.apiextensions.k8s.io": crdHealth,
  "DaemonSet.apps": daemonSetHealth,
  "Deployment.apps": deploymentHealth,
  "HorizontalPodAutoscaler.autoscaling": autoscalerHealth,
  "Ingress.networking.k8s.io": ingressHealth,
  "Job.batch": jobHealth,
  PersistentVolume: volumeHealth,
  PersistentVolumeClaim: pvcHealth,
  Pod: podHealth,
  "PodDisruptionBudget.policy": (budget) => staleStatus(budget) ?? HEALTHY,
  "ReplicaSet.apps": replicaSetHealth,
  ReplicationController: replicaSetHealth,
  Service: serviceHealth,
  "StatefulSet.apps": statefulSetHealth,
};

const MAX_REASON_LENGTH = 600;

/** The other built-in kinds are data: once stored, they are all that they can be. */
function ruleFor(type: TypeRef): HealthRule {
  return RULES[groupKindOf(type)] ?? (isBuiltIn(type) ? () => HEALTHY : customResourceHealth);
}

export function healthOf(object: KubeObject, given: Evidence = {}): Health {
  // A Job's result stands even while its time to live removes it.
  if (object.metadata.deletionTimestamp && !isKind(object, JOB)) return waiting(describeDeletion(object));
  const evidence = { ...given, pods: given.pods?.filter((pod) => mayBelongTo(object, pod)) };
  const health = ruleFor(object)(object, evidence);
  if (health.state === "healthy") return health;
  const cause = health.state === "unknown" ? undefined : deepestCause(object, evidence);
  const reason = cause && !health.reason.includes(cause) ? `${health.reason}; ${cause}` : health.reason;
  return { ...health, reason: shortened(reason.replace(/\s+/g, " ").trim(), MAX_REASON_LENGTH) };
}
