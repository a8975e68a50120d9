import { type Denial, denialsIn } from "../../../core/doctor/logs/denials.js";
import { reportsFailure } from "../../../core/health/custom-resource.js";
import { healthOf } from "../../../core/health/health-of.js";
import { conditionsOf } from "../../../core/k8s/conditions.js";
import { CRD } from "../../../core/k8s/kinds.js";
import { type KubeObject, type Ref, refOf } from "../../../core/k8s/object.js";
import { ApiError } from "../../../io/kube/api-error.js";
import type { Run } from "../run.js";
import { managedCrds, wholeResourcesOf } from "./subjects.js";

/** A custom resource that was healthy under the old version, and is not under the new. */
export interface Relapse {
  object: Ref;
  reason: string;
  /** It says that something went wrong, and not just that it is being worked on. */
  isFailing: boolean;
  denials: Denial[];
}

const MAX_RELAPSES = 50;

function relapseOf(resource: KubeObject): Relapse | undefined {
  const health = healthOf(resource);
  if (resource.metadata.deletionTimestamp || (health.state !== "waiting" && health.state !== "failed"))
    return undefined;
  const conditions = conditionsOf(resource);
  return {
    object: refOf(resource),
    reason: health.reason,
    isFailing: reportsFailure(resource),
    denials: denialsIn(conditions.map(({ message }) => message).join("\n")),
  };
}

/** The failing ones first. */
export async function relapsesIn(run: Run): Promise<Relapse[]> {
  const wereHealthy = new Set(run.plan.baseline?.healthyResources);
  const [failing, busy]: [Relapse[], Relapse[]] = [[], []];
  for (const crd of run.plan.baseline ? managedCrds(run.plan) : []) {
    try {
      for await (const resource of wholeResourcesOf(run, crd)) {
        const relapse = wereHealthy.has(resource.metadata.uid ?? "") ? relapseOf(resource) : undefined;
        const list = relapse?.isFailing ? failing : busy;
        if (relapse && list.length < MAX_RELAPSES) list.push(relapse);
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      run.cannotVerify(
        { ...CRD, name: crd.name },
        `whether its objects are still healthy is unknown: ${error.message}`,
        "objects",
      );
    }
  }
  return [...failing, ...busy];
}
