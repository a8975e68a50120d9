import { CLUSTER_WIDE } from "../checks/permissions/policy.js";
import { roleFor } from "../checks/permissions/requirement-findings.js";
import type { WaitCycle } from "../health/wait-cycle.js";
import { ApiCatalog } from "../k8s/api-catalog.js";
import type { ContainerRun } from "../k8s/container-run.js";
import { hasExited } from "../k8s/container-run.js";
import { NAMESPACE, SERVICE_ACCOUNT } from "../k8s/kinds.js";
import type { KubeObject, Ref } from "../k8s/object.js";
import { fullNameOf, keyOf, nameOf, refOf } from "../k8s/object.js";
import type { Grant } from "../k8s/rbac.js";
import { describePermission } from "../k8s/rbac.js";
import type { Scrubber } from "../k8s/secrets.js";
import { accountOf } from "../k8s/workload.js";
import { counted, groupBy, listed, shortened } from "../primitives/index.js";
import { jsonEqual } from "../primitives/json.js";
import type { Wait } from "../release/events.js";
import type { Finding, NotChecked } from "../release/finding.js";
import type { Rehearsal } from "../release/installation.js";
import { describeGrants, rulesYaml, scopeText, targetOf } from "../release/permission-text.js";
import type { Release } from "../release/release.js";
import type { Writes } from "./activity.js";
import { Activity } from "./activity.js";
import type { Difference, Snapshot } from "./changes.js";
import { reportedChanges, versionGaps } from "./changes.js";
import { dataFindings } from "./data.js";
import type { PodFailure, Relapse } from "./failures.js";
import { describeFailure, lastLinesOf, persistentlyUnreachable, saysUnreachable } from "./failures.js";
import type { LoggedError } from "./logs.js";
import { errorsUnlike, fatalEntryOf, quotes } from "./logs.js";
import { operandFindings } from "./operands.js";
import type { PodRequest, Target } from "./requests.js";
import { deniedByName, targetKey, withoutName } from "./requests.js";
import type { RehearsedPod } from "./timeline.js";
import { timelineOf } from "./timeline.js";

/** What was seen of one version. */
export interface Trial {
  activity: Activity;
  /** At its end. */
  snapshot: Snapshot;
  differences: Difference[];
  /** For the control: the values that it replaced in its own manifests, or when it started again. */
  rewrites: Difference[];
  relapses: Relapse[];
  failures: PodFailure[];
  /** The writes of its last seconds. */
  lastWrites: Writes[];
  /** Those that had not stopped when it was given up. */
  endlessWrites: Writes[];
  deadlocks: { workload: Ref; cycle: WaitCycle; isResolved: boolean }[];
  /** The upgrade's own writes that a webhook denied. */
  vetoes: Wait[];
  runs: ContainerRun[];
  errors: LoggedError[];
  endedAt: number;
  /** Why it did not get to its end, where no pod's failure says so. */
  obstacle?: string;
}

export interface Scene {
  control: Trial;
  /** Absent if the control gave nothing to compare with. */
  upgrade?: Trial;
  release: Release;
  /** The workloads whose pods ran, the new version's first. */
  running: readonly KubeObject[];
  /** Those of both versions. */
  pods?: readonly RehearsedPod[];
  /** What was copied. */
  originals: Snapshot;
  apis: ApiCatalog;
  scrub: Scrubber;
}

const MAX_MESSAGE_LENGTH = 600;
/** A permission that is missing in more namespaces than this is missing in the cluster. */
const MAX_NAMESPACES = 3;
/** One that is missing for more names than this is missing for any. */
const MAX_NAMES = 3;
/** How controller-runtime, client-go's controllers and others log a failed reconcile. */
const FAILED_RECONCILE = /reconcil|\bsync(?:ing)?\b/i;
const CRASH_REMEDY =
  "Look in the release notes for a step that this version needs first. With --keep, the copy and the whole log stay for a closer look.";

function workloadOf({ account }: PodRequest, { running }: Scene): KubeObject | undefined {
  return running.find((workload) => jsonEqual(accountOf(workload), account));
}

function subjectOf(request: PodRequest, scene: Scene): Ref {
  return refOf(workloadOf(request, scene) ?? { ...SERVICE_ACCOUNT, ...request.account });
}

function refOfTarget({ group, resource, namespace, name }: Target, { apis }: Scene): Ref | undefined {
  const type = apis.findByPlural(group, resource);
  return type && name ? refOf({ ...type, namespace, name }) : undefined;
}

function grantsOf(denials: readonly PodRequest[]): Grant[] {
  const distinct = (grants: Grant[]): Grant[] =>
    [...groupBy(grants, (each) => JSON.stringify(each)).values()].map(([first]) => first);
  const byTarget = groupBy(distinct(denials.flatMap(({ denied }) => denied ?? [])), (grant) =>
    describePermission(withoutName(grant).permission),
  );
  const widened = [...byTarget.values()].flatMap((same) => (same.length > MAX_NAMES ? same.map(withoutName) : same));
  const byPermission = groupBy(distinct(widened), ({ permission }) => describePermission(permission));
  return [...byPermission.values()].flatMap((same) => {
    const isWide = same.length > MAX_NAMESPACES || same.some(({ namespace }) => namespace === undefined);
    return isWide ? { permission: same[0].permission } : same;
  });
}

function permissionFindings(upgrade: Trial, scene: Scene): Finding[] {
  const denials = upgrade.activity.denialsUnlike(scene.control.activity);
  return [...groupBy(denials, ({ account }) => JSON.stringify(account)).values()].map((same) => {
    const [grants, workload] = [grantsOf(same), workloadOf(same[0], scene)];
    const roleOf = ({ namespace }: Grant): string =>
      workload ? roleFor({ workload, scope: namespace ?? CLUSTER_WIDE }, scene) : `a role ${scopeText(namespace)}`;
    const rules = [...groupBy(grants, roleOf)].map(([role, ofRole]) => {
      const count = new Set(ofRole.map(({ permission }) => targetOf(permission))).size;
      return `Add ${count > 1 ? "these rules" : "this rule"} to ${role}:\n${rulesYaml(ofRole)}`;
    });
    const message = `the operator was denied: ${describeGrants(grants)}`;
    return {
      rule: "permission-missing",
      severity: "error",
      object: subjectOf(same[0], scene),
      message,
      remedy: rules.join("\n"),
    };
  });
}

function needsWhatCopyLacks({ log }: PodFailure): boolean {
  return saysUnreachable(fatalEntryOf(log));
}

/** It may exist in the cluster, where nothing that was copied names it. */
function isInAbsentNamespace({ status, target: { namespace } }: PodRequest, { snapshot }: Trial): boolean {
  return status === 404 && namespace !== undefined && !snapshot.has(keyOf({ ...NAMESPACE, name: namespace }));
}

function newRefusals(upgrade: Trial, { control }: Scene): PodRequest[] {
  const refusals = upgrade.activity
    .refusalsAt(upgrade.endedAt)
    .filter((request) => !control.activity.hasFailedAlike(request) && !isInAbsentNamespace(request, upgrade));
  const byTarget = new Map(refusals.map((request) => [targetKey(request.target), request]));
  // The order of concurrent requests differs from run to run.
  return [...byTarget.keys()].sort().flatMap((key) => byTarget.get(key) ?? []);
}

/** An operator that stays up, and fails at its work. What another finding explains is left to that. */
function logFindings(upgrade: Trial, scene: Scene): Finding[] {
  const { activity, errors, endedAt, failures, runs } = upgrade;
  const absent = activity.failedWrites.filter((request) => isInAbsentNamespace(request, upgrade));
  const explained = [...activity.denials.values(), ...newRefusals(upgrade, scene), ...absent];
  const crashed = new Set(failures.filter(({ hasRecovered }) => !hasRecovered).map(({ workload }) => keyOf(workload)));
  const fresh = errorsUnlike(errors, endedAt, scene.control).filter(
    ({ line, workload }) =>
      !crashed.has(keyOf(workload)) &&
      !saysUnreachable(line) &&
      !explained.some(({ message }) => quotes(line, message)),
  );
  const mayBeCopys = absent.length > 0 || persistentlyUnreachable(runs, scene.scrub) !== undefined;
  const isGrave = ({ line }: LoggedError): boolean => !mayBeCopys && FAILED_RECONCILE.test(line);
  return [...groupBy(fresh, ({ workload }) => keyOf(workload)).values()].map((same) => {
    const worst = same.find(({ isPanic }) => isPanic) ?? same.find(isGrave) ?? same[0];
    const what = worst.isPanic ? "recovers from a panic" : "keeps logging an error";
    return {
      rule: "operator-crashed",
      severity: worst.isPanic || isGrave(worst) ? "error" : "warning",
      object: worst.workload,
      message: `its container ${worst.container} stays up, but ${what} that the old version did not have (${counted(worst.count, "time")}):\n${lastLinesOf(worst.line, scene.scrub)[0]}`,
      remedy: CRASH_REMEDY,
    };
  });
}

function crashFindings({ failures }: Trial, scene: Scene): Finding[] {
  const oldStumbled = scene.control.failures.length > 0;
  return failures
    .filter((failure) => !needsWhatCopyLacks(failure) && !(failure.hasRecovered && oldStumbled))
    .map((failure) => ({
      rule: "operator-crashed",
      severity: "error",
      object: failure.workload,
      message: describeFailure(failure, scene.scrub),
      remedy: CRASH_REMEDY,
    }));
}

function deadlockFindings({ deadlocks }: Trial): Finding[] {
  return deadlocks.map(({ workload, cycle, isResolved }) => ({
    rule: "handover-deadlock",
    severity: isResolved ? "warning" : "error",
    object: workload,
    message: `the rollout deadlocked: ${cycle.cause}. ${isResolved ? "Pawl's handover resolved it, by stopping the old pod" : "It was not resolved"}`,
    remedy: `${isResolved ? 'Upgrade with "pawl apply". With any other tool, let' : "Let"} the old pod go first, with maxSurge: 0 and maxUnavailable: 1 in the rollingUpdate strategy.`,
  }));
}

function refusalFindings(upgrade: Trial, scene: Scene): Finding[] {
  const { relapses, vetoes } = upgrade;
  const common = { rule: "operand-refused", severity: "error" as const };
  const told = (text: string): string => shortened(scene.scrub(text), MAX_MESSAGE_LENGTH);
  return [
    ...vetoes.map(({ object, reason }) => ({
      ...common,
      rule: "server-refused",
      object,
      message: told(reason),
      remedy: "Change the object so that the new version's webhook takes it.",
    })),
    ...newRefusals(upgrade, scene).map((request) => ({
      ...common,
      object: refOfTarget(request.target, scene) ?? subjectOf(request, scene),
      message: `the server refused the operator's ${request.verb} of ${request.target.name ? "it" : request.target.resource}, with status ${request.status}${request.message && `: ${told(request.message)}`}`,
      remedy: "The operator cannot manage it until that is settled. Look in the release notes for a migration step.",
    })),
    ...relapses
      .filter(({ isCopysDoing }) => !isCopysDoing)
      .map(({ object, reason }) => ({
        ...common,
        object,
        message: `under the new version, ${told(reason)}`,
        remedy:
          "Correct the resource as its status says before you upgrade, or look in the release notes for a migration step.",
      })),
  ];
}

function busyFindings({ endlessWrites }: Trial, scene: Scene): Finding[] {
  const byWorkload = groupBy(endlessWrites, ({ request }) => keyOf(subjectOf(request, scene)));
  return [...byWorkload.values()].map((same) => {
    const names = same.map(({ request: { target } }) => {
      const ref = refOfTarget(target, scene);
      return ref ? fullNameOf(ref) : target.resource;
    });
    const count = same.reduce((sum, writes) => sum + writes.count, 0);
    return {
      rule: "operator-busy",
      severity: "warning",
      object: subjectOf(same[0].request, scene),
      message: `it does not stop writing ${listed(names)} (${counted(count, "write")}), which the old version left alone`,
      remedy: "That loads the API server, and may be a fight with another controller. Tell the operator's authors.",
    };
  });
}

/** Why the old version's run is no ground for a comparison at all. */
export function controlFailure({ failures, obstacle }: Trial, scrub: Scrubber): string | undefined {
  const failure = failures.find(({ hasRecovered }) => !hasRecovered);
  if (failure)
    return `the old version does not run in the copy, in ${nameOf(failure.workload)}: ${describeFailure(failure, scrub)}`;
  return obstacle && `the old version does not run in the copy: ${scrub(obstacle)}`;
}

function relapseText({ object, reason }: Relapse, { scrub }: Scene): string {
  return `${fullNameOf(object)}, ${shortened(scrub(reason), MAX_MESSAGE_LENGTH)}`;
}

function absentNamespaceText(trial: Trial): string | undefined {
  const { target } = trial.activity.failedWrites.find((request) => isInAbsentNamespace(request, trial)) ?? {};
  return target && `it writes ${target.resource} in the namespace ${target.namespace}, which is absent`;
}

function doubtAboutWrites({ control, apis, scrub }: Scene): string | undefined {
  const absent = absentNamespaceText(control);
  if (absent) return `the old version needs something that the copy lacks: ${absent}`;
  // An operator may try an optional API, or make sure that an object exists.
  const refused = control.activity
    .refusalsAt(control.endedAt)
    .find(
      ({ target, verb, status }) =>
        apis.findByPlural(target.group, target.resource) && !(verb === "create" && status === 409),
    );
  if (!refused || control.activity.hasWrittenBesidesStatus) return undefined;
  return `no write of the old version succeeds in the copy. Its ${refused.verb} of ${refused.target.resource} gets status ${refused.status}: ${shortened(scrub(refused.message), MAX_MESSAGE_LENGTH)}`;
}

function doubtAboutControl(scene: Scene): string | undefined {
  const { control, originals, scrub } = scene;
  const [relapse] = control.relapses;
  if (relapse)
    return `the old version does not work in the copy as it does in the cluster: for ${relapseText(relapse, scene)}`;
  const [restart] = operandFindings(control.differences, originals);
  if (restart) return `even the old version changes ${fullNameOf(restart.object)} in the copy (${restart.message})`;
  const line = persistentlyUnreachable(control.runs, scrub);
  return line ? `the old version needs something that the copy lacks. Its log says:\n${line}` : doubtAboutWrites(scene);
}

function doubtAboutUpgrade(upgrade: Trial, scene: Scene): string | undefined {
  const { failures, relapses, runs, obstacle } = upgrade;
  const lead = "the new version needs something that the copy lacks";
  const failure = failures.find(needsWhatCopyLacks);
  if (failure) return `${lead}: ${describeFailure(failure, scene.scrub)}`;
  const relapse = relapses.find(({ isCopysDoing }) => isCopysDoing);
  if (relapse) return `${lead}: for ${relapseText(relapse, scene)}`;
  // A run that crashed has been judged by its fatal line.
  const line = persistentlyUnreachable(
    runs.filter((run) => !hasExited(run) || run.exit?.status === 0),
    scene.scrub,
  );
  if (line) return `${lead}. Its log says:\n${line}`;
  const absent = absentNamespaceText(upgrade);
  if (absent) return `${lead}: ${absent}`;
  return obstacle && `the upgrade did not finish in the copy: ${scene.scrub(obstacle)}`;
}

export interface Judgement extends Pick<Rehearsal, "reason" | "changes" | "timeline"> {
  findings: Finding[];
  notChecked: NotChecked[];
}

/** What differs from the control. */
export function judge(scene: Scene): Judgement {
  const { control, upgrade, originals, scrub } = scene;
  const timeline = timelineOf(scene);
  if (!upgrade) return { reason: controlFailure(control, scrub), timeline, changes: [], findings: [], notChecked: [] };
  const findings = [
    ...permissionFindings(upgrade, scene),
    ...crashFindings(upgrade, scene),
    ...logFindings(upgrade, scene),
    ...deadlockFindings(upgrade),
    ...dataFindings(upgrade.differences, [...control.differences, ...control.rewrites]),
    ...refusalFindings(upgrade, scene),
    ...operandFindings(upgrade.differences, originals),
    ...busyFindings(upgrade, scene),
  ];
  const always = grantsOf(
    [...upgrade.activity.denials.values()]
      .filter((denial) => control.activity.wasAlwaysDenied(denial))
      .map(deniedByName),
  );
  const gap = {
    what: `what the operator would do if it might ${describeGrants(always)}`,
    why: "the old version is denied that too",
  };
  return {
    reason: doubtAboutControl(scene) ?? doubtAboutUpgrade(upgrade, scene),
    timeline,
    changes: reportedChanges(upgrade.differences, [...control.snapshot.values(), ...upgrade.snapshot.values()]),
    findings,
    notChecked: [...(always.length > 0 ? [gap] : []), ...versionGaps(control.snapshot, upgrade.snapshot)],
  };
}
