import { conditionOf, describeCondition, explain } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { listAt, stringAt } from "../primitives/json.js";
import { eventsAbout } from "./cause.js";
import { type Evidence, failed, HEALTHY, type Health, unknown, waiting } from "./health.js";
import { phaseOf } from "./pod.js";

export function apiServiceHealth(apiService: KubeObject): Health {
  const available = conditionOf(apiService, "Available");
  if (!available) return waiting("not yet Available");
  return available.status === "True" ? HEALTHY : waiting(describeCondition(available));
}

/** An autoscaler lacks its target and metrics for a while after an install, and the workload runs regardless. */
export function autoscalerHealth(autoscaler: KubeObject): Health {
  const problem = conditionOf(autoscaler, "AbleToScale", "False") ?? conditionOf(autoscaler, "ScalingActive", "False");
  if (problem) return unknown(describeCondition(problem));
  return conditionOf(autoscaler, "ScalingActive", "True") ? HEALTHY : unknown("it has not yet read its metrics");
}

export function crdHealth(crd: KubeObject): Health {
  const clash = conditionOf(crd, "NamesAccepted", "False");
  if (clash) return failed(`its names are taken (${explain(clash)})`);
  if (conditionOf(crd, "Established", "True")) return HEALTHY;
  const denial = conditionOf(crd, "Established", "False");
  return waiting(
    denial && denial.reason !== "Installing" ? `not Established (${explain(denial)})` : "not yet Established",
  );
}

function hasAddress(object: KubeObject): boolean {
  return listAt(object, "status", "loadBalancer", "ingress").length > 0;
}

export function serviceHealth(service: KubeObject): Health {
  const needsAddress = stringAt(service, "spec", "type") === "LoadBalancer";
  return needsAddress && !hasAddress(service) ? waiting("no load balancer has given it an address") : HEALTHY;
}

/** Some ingress controllers never publish an address, so its absence proves nothing. */
export function ingressHealth(ingress: KubeObject): Health {
  return hasAddress(ingress) ? HEALTHY : unknown("no ingress controller has given it an address");
}

export function pvcHealth(claim: KubeObject, { events = [] }: Evidence): Health {
  if (phaseOf(claim) === "Bound") return HEALTHY;
  if (phaseOf(claim) === "Lost") return failed("its volume is gone");
  // Such a PVC may stay Pending for good, as a CronJob's does. A pod that needs it has a wait of its own.
  const awaitsPod = eventsAbout(claim, events).at(0)?.reason === "WaitForFirstConsumer";
  return awaitsPod ? unknown("it is bound only once a pod uses it") : waiting("not yet bound");
}

export function volumeHealth(volume: KubeObject): Health {
  switch (phaseOf(volume)) {
    case "Pending":
      return waiting("not yet Available");
    case "Released":
      return unknown("its PVC is gone, and no other can bind it");
    case "Failed":
      return failed(stringAt(volume, "status", "message") ?? "it could not be reclaimed");
    default:
      return HEALTHY;
  }
}
