import type { KubeObject } from "../k8s/object.js";
import { eventsAbout } from "./cause.js";
import { type Evidence, failed, HEALTHY, type Health, unknown, waiting } from "./health.js";
import { phaseOf } from "./pod.js";

export function pvcHealth(claim: KubeObject, { events = [] }: Evidence): Health {
  if (phaseOf(claim) === "Bound") return HEALTHY;
  if (phaseOf(claim) === "Lost") return failed("its volume is gone");
  // Such a PVC may stay Pending for good, as a CronJob's does. A pod that needs it has a wait of its own.
  const awaitsPod = eventsAbout(claim, events).at(0)?.reason === "WaitForFirstConsumer";
  return awaitsPod ? unknown("it is bound only once a pod uses it") : waiting("not yet bound");
}
