import type { KubeObject } from "../k8s/object.js";
import { stringAt } from "../primitives/json.js";
import { failed, HEALTHY, type Health, unknown, waiting } from "./health.js";
import { phaseOf } from "./pod.js";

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
