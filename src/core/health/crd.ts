import { conditionOf, explain } from "../k8s/conditions.js";
import type { KubeObject } from "../k8s/object.js";
import { failed, HEALTHY, type Health, waiting } from "./health.js";

export function crdHealth(crd: KubeObject): Health {
  const clash = conditionOf(crd, "NamesAccepted", "False");
  if (clash) return failed(`its names are taken (${explain(clash)})`);
  if (conditionOf(crd, "Established", "True")) return HEALTHY;
  const denial = conditionOf(crd, "Established", "False");
  return waiting(
    denial && denial.reason !== "Installing" ? `not Established (${explain(denial)})` : "not yet Established",
  );
}
