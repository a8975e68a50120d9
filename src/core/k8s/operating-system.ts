import { type JsonObject, objectsAt, stringAt, stringsAt } from "../primitives/json.js";

export type OperatingSystem = "linux" | "windows";

const SYSTEMS: readonly OperatingSystem[] = ["linux", "windows"];
const OS_LABELS = ["kubernetes.io/os", "beta.kubernetes.io/os"];
const WINDOWS_BUILD_LABEL = "node.kubernetes.io/windows-build";
const REQUIRED_TERMS = [
  "affinity",
  "nodeAffinity",
  "requiredDuringSchedulingIgnoredDuringExecution",
  "nodeSelectorTerms",
];

/** Undefined if the term does not speak of the system. */
function systemsOfTerm(term: JsonObject): OperatingSystem[] | undefined {
  const rules = objectsAt(term, "matchExpressions").filter(
    (rule) => OS_LABELS.includes(stringAt(rule, "key") ?? "") && (rule.operator === "In" || rule.operator === "NotIn"),
  );
  if (rules.length === 0) return undefined;
  return SYSTEMS.filter((system) =>
    rules.every((rule) => stringsAt(rule, "values").includes(system) === (rule.operator === "In")),
  );
}

/** The systems that a pod may be meant for. One that says nothing is for Linux, unless its RuntimeClass may choose. */
export function operatingSystemsOf(spec: JsonObject | undefined): readonly OperatingSystem[] {
  const stated = [stringAt(spec, "os", "name"), ...OS_LABELS.map((label) => stringAt(spec, "nodeSelector", label))];
  const named = SYSTEMS.find((system) => stated.includes(system));
  if (named) return [named];
  if (stringAt(spec, "nodeSelector", WINDOWS_BUILD_LABEL)) return ["windows"];
  const unstated: readonly OperatingSystem[] = stringAt(spec, "runtimeClassName") ? SYSTEMS : ["linux"];
  const admitted = objectsAt(spec, ...REQUIRED_TERMS).flatMap((term) => systemsOfTerm(term) ?? unstated);
  return admitted.length > 0 ? SYSTEMS.filter((system) => admitted.includes(system)) : unstated;
}
