import { isJsonObject, isList, type JsonObject, objectsAt, stringAt, stringsAt } from "../primitives/json.js";
import { CLUSTER_ROLE, CLUSTER_ROLE_BINDING, isKind, ROLE, ROLE_BINDING } from "./kinds.js";
import type { KubeObject, Ref, TypeRef } from "./object.js";

/** One verb on one resource (`pods`, `pods/exec`) or on one URL. Any part may be `*`. */
export type Permission =
  { verb: string; group: string; resource: string; name?: string } | { verb: string; url: string };

export const FULL_AUTHORITY: Permission[] = [
  { verb: "*", group: "*", resource: "*" },
  { verb: "*", url: "*" },
];

export interface ServiceAccountRef {
  namespace: string;
  name: string;
}

export function isRole(type: TypeRef): boolean {
  return isKind(type, ROLE, CLUSTER_ROLE);
}

export function isBinding(type: TypeRef): boolean {
  return isKind(type, ROLE_BINDING, CLUSTER_ROLE_BINDING);
}

/** A PolicyRule, taken apart. */
export function permissionsOfRule(rule: unknown): Permission[] {
  const names = stringsAt(rule, "resourceNames");
  const targets = stringsAt(rule, "apiGroups").flatMap((group) =>
    stringsAt(rule, "resources").flatMap((resource) =>
      names.length === 0 ? [{ group, resource }] : names.map((name) => ({ group, resource, name })),
    ),
  );
  const urls = stringsAt(rule, "nonResourceURLs").map((url) => ({ url }));
  return [...targets, ...urls].flatMap((target) => stringsAt(rule, "verbs").map((verb) => ({ verb, ...target })));
}

export function permissionsOfRole(role: KubeObject): Permission[] {
  return objectsAt(role, "rules").flatMap(permissionsOfRule);
}

function covers(granted: unknown, value: string): boolean {
  return isList(granted) && (granted.includes(value) || granted.includes("*"));
}

/** Whether a PolicyRule grants the permission, by the API server's rules. A `*` is granted only by a `*`. */
export function ruleAllows(rule: unknown, wanted: Permission): boolean {
  if (!isJsonObject(rule)) return false;
  if ("url" in wanted) {
    return (
      covers(rule.verbs, wanted.verb) &&
      stringsAt(rule, "nonResourceURLs").some(
        (url) => url === wanted.url || (url.endsWith("*") && wanted.url.startsWith(url.replace(/\*+$/, ""))),
      )
    );
  }
  const { verb, group, resource, name } = wanted;
  if (!covers(rule.apiGroups, group) || !covers(rule.verbs, verb)) return false;
  if (
    !covers(rule.resources, resource) &&
    !(resource.includes("/") && covers(rule.resources, `*/${resource.split("/")[1]}`))
  )
    return false;
  const names = stringsAt(rule, "resourceNames");
  return names.length === 0 || (name !== undefined && names.includes(name));
}

/** Those of `subjects` whose API group the rules name at all: a cheap sieve before `ruleAllows`. */
export function inGroupsOf<T extends { group: string }>(
  rules: readonly JsonObject[],
  subjects: readonly T[],
): readonly T[] {
  const groups = new Set(rules.flatMap((rule) => stringsAt(rule, "apiGroups")));
  return groups.has("*") ? subjects : subjects.filter(({ group }) => groups.has(group));
}

export function roleAllows(role: KubeObject, wanted: Permission): boolean {
  return objectsAt(role, "rules").some((rule) => ruleAllows(rule, wanted));
}

export function roleRefOf(binding: KubeObject): Ref {
  const name = stringAt(binding, "roleRef", "name") ?? "";
  return stringAt(binding, "roleRef", "kind") === "Role"
    ? { ...ROLE, namespace: binding.metadata.namespace, name }
    : { ...CLUSTER_ROLE, name };
}

export function serviceAccountsBoundBy(binding: KubeObject): ServiceAccountRef[] {
  return objectsAt(binding, "subjects")
    .filter((subject) => subject.kind === "ServiceAccount")
    .map((subject) => ({
      namespace: stringAt(subject, "namespace") || (binding.metadata.namespace ?? ""),
      name: stringAt(subject, "name") ?? "",
    }));
}

/** The user and groups that a ServiceAccount's requests carry. */
export function identityOf({ namespace, name }: ServiceAccountRef): { user: string; groups: string[] } {
  return {
    user: `system:serviceaccount:${namespace}:${name}`,
    groups: ["system:serviceaccounts", `system:serviceaccounts:${namespace}`, "system:authenticated"],
  };
}

/** `create jobs.batch`, `get /metrics`. */
export function describePermission(permission: Permission): string {
  if ("url" in permission) return `${permission.verb} ${permission.url}`;
  const [resource, subresource] = permission.resource.split("/");
  const target = `${resource}${permission.group ? `.${permission.group}` : ""}${subresource ? `/${subresource}` : ""}`;
  return `${permission.verb} ${target}${permission.name === undefined ? "" : ` named ${permission.name}`}`;
}

export interface Grant {
  permission: Permission;
  /** Absent for a cluster-wide grant. */
  namespace?: string;
}
