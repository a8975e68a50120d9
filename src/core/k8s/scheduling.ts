import type { JsonObject } from "../primitives/json.js";
import { booleanAt, objectAt, objectsAt, stringAt, stringMapAt } from "../primitives/json.js";
import { selectorMatches } from "./label-selector.js";
import type { KubeObject } from "./object.js";

function tolerates(spec: JsonObject | undefined, taint: JsonObject): boolean {
  return objectsAt(spec, "tolerations").some(
    ({ key, operator, value, effect }) =>
      (!effect || effect === taint.effect) &&
      (operator === "Exists" ? !key || key === taint.key : key === taint.key && (value ?? "") === (taint.value ?? "")),
  );
}

function meets(expression: JsonObject, values: Record<string, string> = {}): boolean {
  const { operator } = expression;
  if (operator !== "Gt" && operator !== "Lt") return selectorMatches({ matchExpressions: [expression] }, values);
  const difference =
    Number(stringAt(values, stringAt(expression, "key") ?? "")) - Number(stringAt(expression, "values", 0));
  return operator === "Gt" ? difference > 0 : difference < 0;
}

/** Unlike a label selector, an empty term selects nothing. */
function termMatches(term: JsonObject, { metadata: { labels, name } }: KubeObject): boolean {
  const verdicts = [
    ...objectsAt(term, "matchExpressions").map((expression) => meets(expression, labels)),
    ...objectsAt(term, "matchFields").map((expression) => meets(expression, { "metadata.name": name })),
  ];
  return verdicts.length > 0 && verdicts.every(Boolean);
}

const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

/** Why a pod with this spec may not go to the node, in the scheduler's words. Other pods are not taken into account. */
export function obstacleOn(node: KubeObject, spec: JsonObject | undefined): string | undefined {
  const { labels, name } = node.metadata;
  if (booleanAt(node, "spec", "unschedulable") && !tolerates(spec, CORDON)) return "were unschedulable";
  if (objectsAt(node, "spec", "taints").some((taint) => taint.effect !== "PreferNoSchedule" && !tolerates(spec, taint)))
    return "had untolerated taint(s)";
  const required = objectAt(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution");
  const terms = objectsAt(required, "nodeSelectorTerms");
  const matches =
    (stringAt(spec, "nodeName") || name) === name &&
    selectorMatches({ matchLabels: stringMapAt(spec, "nodeSelector") }, labels) &&
    (terms.length === 0 || terms.some((term) => termMatches(term, node)));
  return matches ? undefined : "didn't match Pod's node affinity/selector";
}
