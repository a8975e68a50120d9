import { SERVICE_ACCOUNT } from "../../k8s/kinds.js";
import { fullNameOf, keyOf, nameOf, refOf } from "../../k8s/object.js";
import { describePermission, FULL_AUTHORITY } from "../../k8s/rbac.js";
import { accountOf } from "../../k8s/workload.js";
import { groupBy, listed } from "../../primitives/index.js";
import { jsonEqual } from "../../primitives/json.js";
import type { NotChecked, Severity } from "../../release/finding.js";
import { ruleYaml, spelledTarget, targetOf, verbsOf } from "../../release/permission-text.js";
import type { Found, Upgrade } from "../rule.js";
import { ANYWHERE, CLUSTER_WIDE, Policy, reaches, type Scope } from "./policy.js";
import type { Granting, RequiredPermission } from "./requirement.js";

const GRAVEST_FIRST: readonly Severity[] = ["error", "warning", "info"];

type Group = [RequiredPermission, ...RequiredPermission[]];

function gravestFirst(requirements: readonly RequiredPermission[]): RequiredPermission[] {
  return GRAVEST_FIRST.flatMap((severity) => requirements.filter((each) => each.severity === severity));
}

function scopeText(scope: Scope): string {
  return scope === ANYWHERE ? "any namespace" : scope === CLUSTER_WIDE ? "cluster-wide" : `namespace ${scope}`;
}

function accountText({ workload }: RequiredPermission): string {
  return nameOf({ ...SERVICE_ACCOUNT, ...accountOf(workload) });
}

/** The role that a missing rule fits best. */
export function roleFor(
  { workload, scope }: Pick<RequiredPermission, "workload" | "scope">,
  { release }: Pick<Upgrade, "release">,
): string {
  const own = new Set(release.manifests.map(({ object }) => keyOf(object)));
  const [fullest] = Policy.of(release)
    .rolesGrantedTo(accountOf(workload))
    .filter((granted) => own.has(keyOf(granted.role)) && reaches(granted, scope))
    .sort(
      (a, b) =>
        Number(b.namespace === scope) - Number(a.namespace === scope) ||
        (b.rules?.length ?? 0) - (a.rules?.length ?? 0),
    );
  const { bundle } = release;
  const origin = fullest && release.manifests.find(({ object }) => keyOf(object) === keyOf(fullest.role))?.origin;
  // A bundle's roles are generated from its CSV, unless it ships them as files of their own.
  if (bundle && (!origin || origin.file === bundle.origin.file)) {
    const isLocal = scope === ANYWHERE || scope === workload.metadata.namespace || fullest?.namespace !== undefined;
    return `the ${isLocal ? "permissions" : "clusterPermissions"} of ${accountOf(workload).name} in the CSV ${bundle.csvName}`;
  }
  if (fullest) return fullNameOf(fullest.role);
  if (scope === CLUSTER_WIDE) return "a ClusterRole that a ClusterRoleBinding gives to the account";
  return `a Role${scope === ANYWHERE ? "" : ` in ${scope}`} that is bound to the account`;
}

function findingForCalls(group: Group, upgrade: Upgrade): Found {
  const [gravest = group[0]] = gravestFirst(group);
  const { workload, permission, scope, severity, reason, origin, alongWith = [] } = gravest;
  const verbs = verbsOf(group.filter((each) => each.severity === severity));
  const lesser = verbsOf(group).filter((verb) => !verbs.includes(verb));
  return {
    severity,
    object: refOf(workload),
    origin,
    message:
      `its ${accountText(gravest)} may not ${verbs.join(", ")} ${spelledTarget(permission)} (${scopeText(scope)}): ${reason}` +
      (lesser.length > 0 ? `. It may also need ${listed(lesser, 8)}` : ""),
    remedy: `Add this rule to ${roleFor(gravest, upgrade)}:\n${ruleYaml(permission, [...new Set([...verbs, ...lesser, ...alongWith])])}`,
  };
}

function byTarget(requirements: readonly RequiredPermission[]): Group[] {
  return [...groupBy(requirements, ({ permission }) => targetOf(permission)).values()];
}

function listOf(requirements: readonly RequiredPermission[]): string {
  return listed(
    byTarget(requirements).map((group) => `${verbsOf(group).join(", ")} ${spelledTarget(group[0].permission)}`),
    5,
  );
}

/** `bind` on one name is less than all that a built-in role holds, and `escalate` is less than everything. */
function findingForGrant(group: Group, { what, by, exemption, isForeign }: Granting, upgrade: Upgrade): Found {
  const [first] = group;
  const { workload, scope, severity, reason, origin } = first;
  const lesser = group.filter((each) => each.severity !== severity);
  const wantsAll = group.some(({ permission }) => jsonEqual(permission, FULL_AUTHORITY[0]));
  const rules =
    isForeign || wantsAll
      ? [ruleYaml(exemption, [exemption.verb])]
      : byTarget(group).map((same) => ruleYaml(same[0].permission, verbsOf(same)));
  return {
    severity,
    object: refOf(workload),
    origin,
    message:
      `its ${accountText(first)} may grant only what it holds, and lacks ` +
      `${listOf(group.filter((each) => each.severity === severity))} (${scopeText(scope)}): ` +
      `${by} writes ${what} that grants this${reason && ` ${reason}`}` +
      (lesser.length > 0 ? `. It may also need ${listOf(lesser)}` : ""),
    remedy: `Add ${rules.length > 1 ? "these rules" : "this rule"} to ${roleFor(first, upgrade)}:\n${rules.join("\n")}`,
  };
}

/** One finding for each resource that is called, and one for each role or binding that is written. */
export function* findingsOn(unmet: readonly RequiredPermission[], upgrade: Upgrade): Iterable<Found> {
  const placeOf = ({ workload, scope }: RequiredPermission): string => `${keyOf(workload)} ${scope}`;
  const calls = unmet.filter(({ granting }) => !granting);
  for (const group of groupBy(calls, (each) => `${placeOf(each)} ${targetOf(each.permission)}`).values())
    yield findingForCalls(group, upgrade);
  // A binding would repeat what its role lacks.
  const distinct = groupBy(
    gravestFirst(unmet.filter(({ granting }) => granting)),
    (each) =>
      `${placeOf(each)} ${describePermission(each.permission)} ${each.granting?.isForeign ? each.granting.what : ""}`,
  );
  for (const [granting, group] of groupBy(
    [...distinct.values()].map(([first]) => first),
    (each) => each.granting,
  ))
    if (granting) yield findingForGrant(group, granting, upgrade);
}

/** What is left open about requirements that may be met in a way that cannot be seen. */
export function* gapsOn(requirements: readonly RequiredPermission[], why: string): Iterable<NotChecked> {
  for (const [granting, group] of groupBy(requirements, (each) => each.granting)) {
    const targets = [...new Set(group.map(({ permission }) => targetOf(permission)))];
    const act = granting ? `write ${granting.what}, as ${granting.by} does` : `use ${listed(targets)}`;
    yield { what: `whether the account of ${nameOf(group[0].workload)} may ${act}`, why };
  }
}
