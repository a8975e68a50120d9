import { describePermission, type Grant, type Permission } from "../k8s/rbac.js";
import { groupBy, listed } from "../primitives/index.js";

/** `jobs.batch`, `/metrics`. */
export function targetOf(permission: Permission): string {
  return describePermission({ ...permission, verb: "" }).trim();
}

export function verbsOf(items: readonly { permission: Permission }[]): string[] {
  return [...new Set(items.map(({ permission }) => permission.verb))];
}

export function scopeText(namespace: string | undefined): string {
  return namespace === undefined ? "cluster-wide" : `in ${namespace}`;
}

/** `get, create jobs.batch in shop; list nodes cluster-wide`. */
export function describeGrants(grants: readonly Grant[], most = 8): string {
  const targets = [
    ...groupBy(grants, ({ permission, namespace }) => `${targetOf(permission)} ${scopeText(namespace)}`),
  ].map(([target, group]) => `${verbsOf(group).join(", ")} ${target}`);
  return [...targets.slice(0, most), ...(targets.length > most ? [`and ${targets.length - most} more`] : [])].join(
    "; ",
  );
}

/** For a long list, in which resources share their verbs: `get, list on pods and services in shop`. */
export function summarizeGrants(grants: readonly Grant[], max = 8): string {
  const targets = groupBy(grants, ({ permission, namespace }) => `${targetOf(permission)} ${scopeText(namespace)}`);
  const rows = [...targets.values()].map((same) => ({
    verbs: verbsOf(same).map((verb) => (verb === "*" ? "all verbs" : verb)),
    target: targetOf(same[0].permission),
    scope: scopeText(same[0].namespace),
  }));
  const parts = [...groupBy(rows, ({ verbs, scope }) => `${verbs.toSorted().join()} ${scope}`).values()].map(
    (same) =>
      `${same[0].verbs.join(", ")} on ${listed(
        same.map(({ target }) => target),
        max,
      )} ${same[0].scope}`,
  );
  return [...parts.slice(0, max), ...(parts.length > max ? [`and ${parts.length - max} more`] : [])].join("; ");
}

/** The smallest PolicyRule that gives these verbs on the permission's target, as an item of a YAML list. */
export function ruleYaml(permission: Permission, verbs: readonly string[]): string {
  const target: Record<string, readonly string[]> =
    "url" in permission
      ? { nonResourceURLs: [permission.url] }
      : {
          apiGroups: [permission.group],
          resources: [permission.resource],
          ...(permission.name === undefined ? {} : { resourceNames: [permission.name] }),
        };
  const lines = Object.entries({ ...target, verbs }).map(
    ([field, values]) => `${field}: [${values.map((value) => JSON.stringify(value)).join(", ")}]`,
  );
  return `- ${lines.join("\n  ")}`;
}

/** One rule for each target. */
export function rulesYaml(grants: readonly Grant[]): string {
  const targets = groupBy(grants, ({ permission }) => targetOf(permission));
  return [...targets.values()].map((same) => ruleYaml(same[0].permission, verbsOf(same))).join("\n");
}

/** `jobs in batch`, for a message that is about one target. */
export function spelledTarget(permission: Permission): string {
  if ("url" in permission) return permission.url;
  const { resource, group, name } = permission;
  return `${resource}${name === undefined ? "" : ` named ${name}`}${group === "" ? "" : ` in ${group}`}`;
}
