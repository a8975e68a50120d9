import type { KubeObject } from "../../k8s/object.js";
import type { Permission } from "../../k8s/rbac.js";
import { podTemplateOf } from "../../k8s/workload.js";
import type { Origin } from "../../primitives/index.js";
import { objectsAt, stringAt } from "../../primitives/json.js";
import type { NotChecked, Severity } from "../../release/finding.js";
import type { Guard } from "../../release/need.js";
import { mainContainersIn } from "../workloads.js";
import { ANYWHERE, allows, allowsForSomeName, type GrantedRole, type Scope, withoutNames } from "./policy.js";

/** A role or a binding that a workload writes. */
export interface Granting {
  /** `a RoleBinding to clusterrole/view`. */
  what: string;
  /** `task "Bind the account" (FILE:LINE)`. */
  by: string;
  /** `escalate` or `bind`, with which it need not hold what it grants. */
  exemption: Permission;
  /** Of the exemption. */
  anyName?: boolean;
  /** It binds a role that it does not write. */
  isForeign?: boolean;
}

/** A permission that a workload's ServiceAccount should hold. */
export interface RequiredPermission {
  workload: KubeObject;
  permission: Permission;
  scope: Scope;
  /** The call names an object that is chosen at run time, so a rule for some names may well cover it. */
  anyName?: boolean;
  /** Another permission that does as well. */
  or?: Permission[];
  /** Verbs that are not required, but that a new rule should have. */
  alongWith?: string[];
  /** Of its absence. */
  severity: Severity;
  /** The condition under which an image needs it. */
  guard?: Guard;
  /** Custom resources that were not seen, and that could make its absence graver. */
  gaps?: readonly NotChecked[];
  /** A clause: `task "Run the migration" needs it`. With `granting`, only its condition. */
  reason: string;
  origin: Origin;
  /** It is needed only in order to grant it. */
  granting?: Granting;
  /** Why it cannot be told whether the workload can do without it. */
  unknown?: string;
}

export function severityOf(guard: Guard | undefined): Severity {
  if (!guard || guard.kind === "state") return "error";
  return guard.kind === "tolerated" || guard.avoided ? "info" : "warning";
}

export function isMet(
  { permission, or = [], scope, anyName, granting }: RequiredPermission,
  grantedRoles: readonly GrantedRole[],
): boolean {
  if (granting && (granting.anyName ? allowsForSomeName : allows)(grantedRoles, granting.exemption, scope)) return true;
  // A role may grant `create` for some names, which no call could use, and is then covered by a rule that does the same.
  if (granting && anyName) return allows(withoutNames(grantedRoles), permission, scope);
  return [permission, ...or].some((each) => (anyName ? allowsForSomeName : allows)(grantedRoles, each, scope));
}

function watchSetting(workload: KubeObject): string | undefined {
  const variable = mainContainersIn(workload)
    .flatMap(({ spec }) => objectsAt(spec, "env"))
    .find(({ name }) => name === "WATCH_NAMESPACE");
  if (!variable) return undefined;
  if (variable.valueFrom === undefined) return stringAt(variable, "value") ?? "";
  const field = stringAt(variable, "valueFrom", "fieldRef", "fieldPath") ?? "";
  if (field === "metadata.namespace") return workload.metadata.namespace;
  const annotation = /^metadata\.annotations\['(.+)'\]$/.exec(field)?.[1];
  return annotation && stringAt(podTemplateOf(workload), "metadata", "annotations", annotation);
}

/** The namespaces that `WATCH_NAMESPACE` names. Undefined if the manifest does not settle it. */
export function watchedBy(workload: KubeObject): string[] | "all" | undefined {
  const setting = watchSetting(workload)?.trim();
  if (setting === undefined || setting.includes("$(")) return undefined;
  return setting === "" ? "all" : setting.split(/\s*,\s*/).filter(Boolean);
}

/** Where an operator acts on what its custom resources describe. Unless it names them, any namespace will do. */
export function workScopesOf(workload: KubeObject): Scope[] {
  const watched = watchedBy(workload);
  return Array.isArray(watched) ? watched : [ANYWHERE];
}
