import type { KubeObject } from "../../k8s/object.js";
import { ruleAllows, serviceAccountsBoundBy } from "../../k8s/rbac.js";
import { accountOf, podTemplateOf } from "../../k8s/workload.js";
import { objectsAt, stringAt, stringsAt } from "../../primitives/json.js";
import type { GrantedRole, Policy } from "../permissions/policy.js";
import { watchedBy } from "../permissions/requirement.js";
import { mainContainersIn } from "../workloads.js";

/** The namespaces in which an operator acts on its custom resources. */
export type Namespaces = readonly string[] | "all";

export interface CustomResource {
  group: string;
  plural: string;
  namespaced: boolean;
}

const WATCH_SETTING = /^(?:namespaces|(?:.*-)?watch(?:ed)?-namespaces?)$/;
/** Copies that differ in one of these divide the objects between them. */
const DIVIDING_SETTING = /(?:^|-)(?:class|class-name|selector|shard|filter|(?:owner|instance|controller)-id)$/;

/** Flags and literal variables, by names such as `watch-namespace`. */
function settingsOf(workload: KubeObject): Map<string, string> {
  const entries = mainContainersIn(workload).flatMap(({ spec }) => {
    const words = [...stringsAt(spec, "command"), ...stringsAt(spec, "args")];
    const variables = new Map(
      objectsAt(spec, "env").map((variable) => {
        const isReleaseNamespace = stringAt(variable, "valueFrom", "fieldRef", "fieldPath") === "metadata.namespace";
        return [String(variable.name), isReleaseNamespace ? workload.metadata.namespace : stringAt(variable, "value")];
      }),
    );
    const flags = words.map((word, at) => {
      const [, name, value = words[at + 1]] = /^--?([\w.-]+)(?:=(.*))?$/.exec(word) ?? [];
      return [name, value?.replace(/\$\((\w+)\)/g, (whole, variable: string) => variables.get(variable) ?? whole)];
    });
    return [...variables, ...flags];
  });
  return new Map(
    entries.flatMap(([name, value]) =>
      name === undefined || value === undefined ? [] : [[name.toLowerCase().replace(/[_.]/g, "-"), value] as const],
    ),
  );
}

/** What its settings confine it to: `WATCH_NAMESPACE`, a flag of that meaning, or OLM's targets. */
export function configuredNamespaces(workload: KubeObject): Namespaces {
  const setting =
    [...settingsOf(workload)].find(([name, value]) => WATCH_SETTING.test(name) && !value.includes("$("))?.[1] ??
    stringAt(podTemplateOf(workload), "metadata", "annotations", "olm.targetNamespaces");
  const names = setting?.split(/[\s,]+/).filter(Boolean) ?? [];
  return watchedBy(workload) ?? (names.length === 0 || names.includes("*") ? "all" : names);
}

export function divideObjects(a: KubeObject, b: KubeObject): boolean {
  const others = settingsOf(b);
  return [...settingsOf(a)].some(
    ([name, value]) => DIVIDING_SETTING.test(name) && (others.get(name) ?? value) !== value,
  );
}

export function commonNamespaces(a: Namespaces, b: Namespaces): Namespaces {
  if (a === "all" || b === "all") return a === "all" ? b : a;
  return a.filter((name) => b.includes(name));
}

export function isNone(namespaces: Namespaces): boolean {
  return namespaces !== "all" && namespaces.length === 0;
}

export function namesAccountOf(workload: KubeObject): (binding: KubeObject) => boolean {
  const { namespace, name } = accountOf(workload);
  return (binding) =>
    serviceAccountsBoundBy(binding).some((each) => each.namespace === namespace && each.name === name);
}

/** Where RBAC lets it work on these resources. Undefined if no binding names its account, which settles nothing. */
export function permittedNamespaces(
  workload: KubeObject,
  resources: readonly CustomResource[],
  policy: Policy,
): Namespaces | undefined {
  if (!policy.bindings.some(namesAccountOf(workload))) return undefined;
  const reaches = ({ rules }: GrantedRole, { group, plural: resource }: CustomResource): boolean =>
    rules?.some((rule) =>
      ["list", "watch", "update", "patch"].some((verb) => ruleAllows(rule, { verb, group, resource })),
    ) ?? false;
  const grantedRoles = policy.rolesGrantedTo(accountOf(workload));
  const reaching = (some: readonly CustomResource[]): GrantedRole[] =>
    grantedRoles.filter((holding) => some.some((resource) => reaches(holding, resource)));
  // An operator that is confined to a namespace still needs a ClusterRole for its cluster-scoped resources.
  const [deciding = []] = [
    reaching(resources.filter(({ namespaced }) => namespaced)),
    reaching(resources),
    grantedRoles.filter(({ rules }) => !rules),
  ].filter((each) => each.length > 0);
  const names = deciding.flatMap(({ namespace }) => namespace ?? []);
  return names.length < deciding.length ? "all" : [...new Set(names)];
}
