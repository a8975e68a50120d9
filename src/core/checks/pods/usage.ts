import type { KubeObject } from "../../k8s/object.js";
import { amountOf } from "../../k8s/quantity.js";
import { type JsonObject, numberAt, objectAt, objectsAt, stringAt, stringsAt } from "../../primitives/json.js";

/** What one pod takes of a quota's resource, such as `pods`, `cpu` or `limits.memory`. */
export function usageOf(pod: KubeObject, resource: string, limitRanges: readonly KubeObject[] = []): number {
  if (resource === "pods" || resource === "count/pods") return 1;
  const [, side = "requests", name = ""] = /^(?:(requests|limits)\.)?(.*)$/s.exec(resource) ?? [];
  const ranges = limitRanges
    .flatMap((range) => objectsAt(range, "spec", "limits"))
    .filter(({ type }) => type === "Container");
  // The server fills in an absent request from the limit first, and from a LimitRange only then.
  const fallbacks = side === "requests" ? ["defaultRequest", "default", "max", "min"] : ["default", "max"];
  const defaults = fallbacks.flatMap((field) => ranges.map((range) => objectAt(range, field)));
  const amountIn = (...maps: (JsonObject | undefined)[]): number | undefined =>
    maps.map((map) => amountOf(map?.[name])).find((amount) => amount !== undefined);
  const sizeOf = (container: JsonObject): number =>
    amountIn(objectAt(container, "resources", side), objectAt(container, "resources", "limits"), ...defaults) ?? 0;

  let [sidecars, peak] = [0, 0];
  for (const init of objectsAt(pod, "spec", "initContainers")) {
    peak = Math.max(peak, sidecars + sizeOf(init));
    if (init.restartPolicy === "Always") sidecars += sizeOf(init);
  }
  const running = objectsAt(pod, "spec", "containers").reduce((sum, container) => sum + sizeOf(container), sidecars);
  const size = amountIn(objectAt(pod, "spec", "resources", side)) ?? Math.max(peak, running);
  return size + (side === "limits" && size === 0 ? 0 : (amountIn(objectAt(pod, "spec", "overhead")) ?? 0));
}

function hasPriority(pod: KubeObject, term: JsonObject): boolean | undefined {
  const name = stringAt(pod, "spec", "priorityClassName");
  const isNegative = term.operator === "NotIn" || term.operator === "DoesNotExist";
  // A pod that is yet to be made may get the cluster's default class.
  if (!name) return isNegative && pod.metadata.uid === undefined ? undefined : isNegative;
  const isListed =
    term.operator === "In" || term.operator === "NotIn" ? stringsAt(term, "values").includes(name) : true;
  return isListed !== isNegative;
}

function isInScope(pod: KubeObject, term: JsonObject, limitRanges: readonly KubeObject[]): boolean | undefined {
  const scope = stringAt(term, "scopeName") ?? "";
  const isNegated = scope.startsWith("Not");
  if (scope.endsWith("Terminating"))
    return (numberAt(pod, "spec", "activeDeadlineSeconds") !== undefined) !== isNegated;
  if (scope.endsWith("BestEffort")) {
    const resources = ["cpu", "memory", "limits.cpu", "limits.memory"];
    return resources.every((resource) => usageOf(pod, resource, limitRanges) === 0) !== isNegated;
  }
  if (scope === "PriorityClass") return hasPriority(pod, term);
  return scope === "VolumeAttributesClass" || !objectAt(pod, "spec", "affinity") ? false : undefined;
}

/** Whether the quota's scopes take in the pod. Undefined if that cannot be told. */
export function isCountedBy(
  quota: KubeObject,
  pod: KubeObject,
  limitRanges: readonly KubeObject[] = [],
): boolean | undefined {
  const terms = [
    ...stringsAt(quota, "spec", "scopes").map((scopeName) => ({ scopeName, operator: "Exists" })),
    ...objectsAt(quota, "spec", "scopeSelector", "matchExpressions"),
  ];
  const answers = terms.map((term) => isInScope(pod, term, limitRanges));
  return answers.includes(false) ? false : answers.includes(undefined) ? undefined : true;
}
