import type { KubeObject } from "../k8s/object.js";
import { listAt, stringAt } from "../primitives/json.js";
import { HEALTHY, type Health, unknown, waiting } from "./health.js";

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
