import type { Origin } from "../../model/errors.js";
import type { Severity } from "../../model/finding.js";
import { objectsAt, stringAt } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";
import type { Permission } from "../../model/rbac.js";
import { podTemplateOf } from "../../model/workload.js";
import { mainContainersIn } from "../workloads.js";
import { allows, allowsForSomeName, ANYWHERE, type Holding, type Scope } from "./policy.js";

/** A permission that a workload's ServiceAccount should hold. */
export interface Demand {
  workload: KubeObject;
  permission: Permission;
  scope: Scope;
  /** The call names an object that is chosen at run time, so a rule for some names may well cover it. */
  anyName?: boolean;
  /** Another permission that does as well. */
  or?: Permission[];
  /** Verbs that are not demanded, but that a new rule should have. */
  alongWith?: string[];
  /** Of its absence. */
  severity: Severity;
  /** A clause: `task "Run the migration" needs it`. */
  reason: string;
  origin: Origin;
}

export function isMet({ permission, or = [], scope, anyName }: Demand, holdings: readonly Holding[]): boolean {
  return [permission, ...or].some((each) => (anyName ? allowsForSomeName : allows)(holdings, each, scope));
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
