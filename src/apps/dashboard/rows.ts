import { conditionOf, explain, type ObservedCondition } from "../../core/k8s/conditions.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { objectsAt, stringAt } from "../../core/primitives/json.js";
import { versionStatusOf } from "../../core/release/cluster-version.js";
import type {
  ClusterVersionRow,
  InstanceRow,
  Standing,
  SubscriptionRow,
} from "../../core/release/reports/dashboard.js";

const SUBSCRIPTION_PROBLEMS = ["ResolutionFailed", "InstallPlanFailed", "InstallPlanMissing", "BundleUnpackFailed"];

function placeOf({ metadata: { name, namespace = "" } }: KubeObject): { name: string; namespace: string } {
  return { name, namespace };
}

function firstTrue(object: KubeObject, types: string[]): ObservedCondition | undefined {
  return types.flatMap((type) => conditionOf(object, type, "True") ?? [])[0];
}

function standing(tone: Standing["tone"], label: string, condition?: ObservedCondition): Standing {
  return { tone, label, detail: (condition && explain(condition)) || undefined };
}

function subscriptionStanding(object: KubeObject): Standing {
  const problem = firstTrue(object, SUBSCRIPTION_PROBLEMS);
  if (problem) return standing("bad", problem.type, problem);
  const state = stringAt(object, "status", "state");
  const why = firstTrue(object, ["InstallPlanPending", "CatalogSourcesUnhealthy"]);
  if (state === undefined) return standing("unknown", "No status yet", why);
  return standing(state === "AtLatestKnown" ? "good" : state === "UpgradeFailed" ? "bad" : "busy", state, why);
}

export function subscriptionRow(object: KubeObject): SubscriptionRow {
  return {
    ...placeOf(object),
    package: stringAt(object, "spec", "name"),
    channel: stringAt(object, "spec", "channel"),
    source: stringAt(object, "spec", "source"),
    installed: stringAt(object, "status", "installedCSV"),
    standing: subscriptionStanding(object),
  };
}

function versionStanding(object: KubeObject): Standing {
  const failing = conditionOf(object, "Failing", "True");
  if (failing) return standing("bad", "Failing", failing);
  const refused = conditionOf(object, "ReleaseAccepted", "False");
  if (refused) return standing("bad", "Update refused", refused);
  const progressing = conditionOf(object, "Progressing", "True");
  if (progressing) return standing("busy", "Progressing", progressing);
  const available = conditionOf(object, "Available", "True");
  return available ? standing("good", "Available", available) : standing("unknown", "Not available");
}

export function clusterVersionRow(object: KubeObject): ClusterVersionRow {
  const { history, desired, progress } = versionStatusOf(object);
  return {
    version: history.find(({ state }) => state === "Completed")?.version,
    desired: desired?.version,
    channel: stringAt(object, "spec", "channel"),
    standing: versionStanding(object),
    progress,
    updates: objectsAt(object, "status", "availableUpdates").flatMap((each) => stringAt(each, "version") ?? []),
    history: history.map(({ version, state, startedTime, completionTime }) => ({
      version,
      state,
      startedAt: startedTime,
      finishedAt: completionTime,
    })),
  };
}

function instanceStanding(object: KubeObject, isBusy: boolean): Standing {
  const failed = conditionOf(object, "Failed", "True");
  if (failed) return standing("bad", "Failed", failed);
  const ready = conditionOf(object, "Ready", "True");
  if (ready) return standing("good", "Ready", ready);
  return standing(isBusy ? "busy" : "unknown", "Not ready", conditionOf(object, "Ready", "False"));
}

/** Its parameters may hold passwords, and are never read. */
export function instanceRow(object: KubeObject): InstanceRow {
  const operation = stringAt(object, "status", "currentOperation");
  return {
    ...placeOf(object),
    serviceClass: stringAt(object, "spec", "clusterServiceClassExternalName"),
    plan: stringAt(object, "spec", "clusterServicePlanExternalName"),
    operation,
    standing: instanceStanding(object, Boolean(operation)),
  };
}

/** The instance that a ServiceBinding binds, as `namespace/name`. */
export function boundInstance(binding: KubeObject): string {
  return `${binding.metadata.namespace}/${stringAt(binding, "spec", "instanceRef", "name")}`;
}
