import { hookPhasesOf, type Operation } from "../../core/k8s/hooks.js";
import type { Ref } from "../../core/k8s/object.js";
import { type KubeObject, keyOf, type ObjectKey } from "../../core/k8s/object.js";
import { intendedInventory, keptBy, withFinishedJobs } from "../../core/plan/intent.js";
import { planRelease, writesNothing } from "../../core/plan/plan-release.js";
import { unfinishedReattachments } from "../../core/plan/recreation.js";
import { digestOf } from "../../core/primitives/digest.js";
import { InputError, withoutValueAt } from "../../core/primitives/index.js";
import type { Facts } from "../../core/release/facts.js";
import type { CheckResult } from "../../core/release/finding.js";
import type { Inventory } from "../../core/release/inventory.js";
import type { Mapping } from "../../core/release/mapping.js";
import type { Manifest, Release } from "../../core/release/release.js";
import type { Plan, Step, Task } from "../../core/release/step.js";
import type { Reader } from "../../io/kube/reading.js";
import type { Ledger } from "../ledger/ledger.js";
import { doneStepsOf, type RevisionRecord, type StoredPlan } from "../ledger/record.js";
import { isAtRest } from "../rollout/at-rest.js";
import { inherit } from "./adoption.js";
import { type Assessment, assess, type RuleOptions } from "./assess.js";
import { withForbiddenSteps } from "./forbidden-steps.js";
import type { Preparation } from "./operation.js";
import { crdsAtRisk, planRepairs, withRepairs } from "./repairs.js";

/** What a user may choose that changes the steps. */
export interface ReleaseOptions extends RuleOptions {
  /** Fixes the findings that pawl can fix. */
  repair?: boolean;
  /** Takes over what another installer made. */
  adopt?: boolean;
  /** Runs no hook. */
  noHooks?: boolean;
  /** How a repair maps custom resources, as `readMapping` gives it. */
  convert?: Mapping;
  /** If the source is another selection from the version that runs, it is applied as drift is corrected. */
  sameVersion?: boolean;
  /** With `adopt`: what the former installer made, where its own record is not in the cluster. */
  inherited?: readonly Ref[];
  /** The channel of a catalog that the source is from. The release remembers it. */
  channel?: string;
}

export interface Intention {
  release: Release;
  operation: Operation;
  sourceDigest: string;
  runsHooks: boolean;
  target?: number;
}

/** A preparation, with what a diff is made of. */
export interface PreparedRelease extends Preparation, Pick<Assessment, "release" | "facts"> {
  /** The steps that an earlier attempt has done. */
  done: ReadonlySet<number>;
}

function releaseOptionsOf({ repair, adopt, noHooks, convert, replacesOlm }: ReleaseOptions): string[] {
  return [
    repair && "repair",
    adopt && "adopt",
    noHooks && "no-hooks",
    replacesOlm && "olm",
    convert && `convert:${digestOf([...convert])}`,
  ].filter((choice) => typeof choice === "string");
}

/** A kind that nothing serves is most often a typing mistake. A bundle's is a missing prerequisite. */
function refuseUnknownKind({ release, facts: { apis }, result }: Assessment): void {
  const unknown = result.findings.find(
    ({ rule, severity, object }) =>
      rule === "api-missing" &&
      severity === "error" &&
      apis?.versionsOf(object).length === 0 &&
      !apis.unavailable.includes(object.apiVersion),
  );
  if (!unknown || release.kind === "bundle") return;
  throw new InputError(`unknown kind: ${unknown.object.name} ${unknown.message}. ${unknown.remedy}`, unknown.origin);
}

function storedPlanOf(plan: Plan, { release, facts, result }: Assessment, adopt: boolean): StoredPlan {
  const waived = result.findings.filter((finding) => finding.waived).map(({ rule, object }) => ({ rule, object }));
  const overruled = adopt
    ? plan.objects.map(({ object }) => keyOf(object))
    : waived.filter(({ rule }) => rule === "owned-elsewhere").map(({ object }) => keyOf(object));
  const bundle = release.bundle && { ...release.bundle, examples: [] };
  const { kind, emptyFiles } = release;
  return { ...plan, kind, bundle, emptyFiles, waived, overruled, kept: keptBy(plan, facts) };
}

/** The inventory, and what else a new revision takes over from one that did not finish. */
async function readCarriedOver(
  ledger: Ledger,
  { manifests }: Release,
  { signal }: Reader,
): Promise<{ inventory: Inventory; reattachments: Task[] }> {
  const inventory = await ledger.inventory({ signal });
  const latest = ledger.revisions.at(-1);
  if (!latest || latest.state === "succeeded") return { inventory, reattachments: [] };
  const [plan, done] = [await ledger.planOf(latest, { signal }), doneStepsOf(latest)];
  const wanted = manifests.map(({ object }) => object);
  return {
    inventory: withFinishedJobs(inventory, plan, done, latest.version),
    reattachments: unfinishedReattachments(plan, done, wanted),
  };
}

/** A rollback goes back to its target's channel too. */
function inheritedChannel({ revisions }: Ledger, target: number | undefined): string | undefined {
  const before = revisions.find(({ revision }) => revision === target) ?? revisions.at(-1);
  return before?.channel;
}

/** Checks a release against the cluster, and plans a new revision. Writes nothing. */
export async function prepareRevision(
  reader: Reader,
  ledger: Ledger,
  intention: Intention,
  choices: ReleaseOptions,
): Promise<PreparedRelease> {
  const { cluster, signal } = reader;
  const { operation, sourceDigest, target } = intention;
  // A payload has no hooks, and tells an upgrade from the correcting of drift by this.
  const runsHooks = intention.runsHooks && (!choices.noHooks || intention.release.kind === "payload");
  const { adopt = false } = choices;
  const { inventory, reattachments } = await readCarriedOver(ledger, intention.release, reader);
  for (const ref of choices.inherited ?? [])
    if (!inventory.has(keyOf(ref))) inventory.set(keyOf(ref), { ref, inherited: true });
  const adoption = adopt
    ? { helmRecords: await inherit(reader, intention.release, ledger.id.namespace, inventory) }
    : undefined;
  const runsHook = (hook: KubeObject): boolean => runsHooks && hookPhasesOf(hook, operation).length > 0;
  const assessed = await assess(cluster, intention.release, {
    ...choices,
    id: ledger.id,
    inventory,
    runsHook,
    operation,
    installs: true,
    signal,
  });
  refuseUnknownKind(assessed);
  const { release, facts } = assessed;
  const { result: checked, repairs } = choices.repair
    ? await planRepairs(reader, assessed, choices)
    : { ...assessed, repairs: undefined };
  const plan = planRelease({
    release,
    facts,
    operation,
    runsHooks,
    adoption,
    repairs,
    reattachments,
    atRisk: crdsAtRisk(checked, facts),
  });
  const result = await withForbiddenSteps({ release, facts, result: checked }, plan, plan.steps, choices.waivers);
  const origin = ledger.revisions.findLast((each) => each.revision === target || each.sourceDigest === sourceDigest);
  const repository = release.repository ?? origin?.repository;
  const work = {
    revision: {
      operation,
      version: release.version,
      sourceDigest,
      repository,
      channel: release.kind === "bundle" ? (choices.channel ?? inheritedChannel(ledger, target)) : undefined,
      choices: releaseOptionsOf(choices),
      target,
    },
    plan: storedPlanOf(plan, { release, facts, result }, adopt),
    inventory: intendedInventory(plan, plan.steps, facts),
    seen: facts,
  };
  return { result, work, release, facts, done: new Set() };
}

/** Whether the plan would write nothing and wait for nothing. */
export async function isNeedless(reader: Reader, { work: { plan, seen } }: Preparation): Promise<boolean> {
  return writesNothing(plan) && isAtRest(reader, plan, seen);
}

export function releaseIn({ kind, bundle, emptyFiles, payload, objects }: StoredPlan, version: string): Release {
  const manifests = objects
    .filter(({ temporary }) => !temporary)
    .map((planned): Manifest => withoutValueAt(planned, ["shared"]));
  return { kind, bundle, emptyFiles, payload, version, manifests, notes: [] };
}

function repairedBy(steps: readonly Step[], result: CheckResult, facts: Facts): CheckResult {
  const keysOf = (test: (step: Step) => boolean): Set<ObjectKey> =>
    new Set(steps.flatMap((step) => (step.object && test(step) ? keyOf(step.object) : [])));
  return withRepairs(result, facts, {
    recreated: keysOf(({ action }) => action === "remove"),
    migrated: keysOf(({ action }) => action === "move-storage"),
    rewritten: keysOf((step) => step.action === "rewrite-resources" && step.index !== undefined),
  });
}

/**
 * Checks the stored plan of an unfinished revision against the cluster as it is now. Undefined if the user's new
 * choices call for another plan.
 */
export async function prepareResumption(
  reader: Reader,
  ledger: Ledger,
  revision: RevisionRecord,
  choices: ReleaseOptions,
): Promise<PreparedRelease | undefined> {
  const { cluster, signal } = reader;
  const added = releaseOptionsOf(choices).filter((choice) => !revision.choices.includes(choice));
  if (added.some((choice) => choice.startsWith("convert:") || choice === "no-hooks")) return undefined;
  const [stored, listed] = await Promise.all([ledger.planOf(revision, { signal }), ledger.inventory({ signal })]);
  const done = doneStepsOf(revision);
  const inventory = withFinishedJobs(listed, stored, done, revision.version);
  const remaining = stored.steps.filter((_, index) => !done.has(index));
  const dueHooks = new Set(
    remaining.flatMap((step) => (step.action === "run-hook" ? (stored.objects[step.index]?.object ?? []) : [])),
  );
  const earlierWaivers = stored.waived.map(({ rule, object: { kind, namespace, name } }) => ({
    rule,
    object: [kind, namespace, name].filter(Boolean).join("/"),
  }));
  const waivers = [...(choices.waivers ?? []), ...earlierWaivers];
  const { release, facts, ...assessed } = await assess(cluster, releaseIn(stored, revision.version), {
    ...choices,
    adopt: revision.choices.includes("adopt"),
    waivers,
    id: ledger.id,
    inventory,
    runsHook: (hook) => dueHooks.has(hook),
    operation: revision.operation,
    installs: true,
    signal,
  });
  const fixed = repairedBy(stored.steps, assessed.result, facts);
  const result = await withForbiddenSteps({ release, facts, result: fixed }, stored, remaining, waivers);
  const wouldFix =
    choices.repair && result.findings.some(({ severity, repairCost }) => severity === "error" && repairCost);
  if (result.verdict === "block" && (added.length > 0 || wouldFix)) return undefined;
  // Another release may have made a Namespace or a CRD since.
  const objects = stored.objects.map((planned) => ({
    ...planned,
    shared: facts.shared.has(keyOf(planned.object)) || undefined,
  }));
  const { waived, overruled } = storedPlanOf(stored, { release, facts, result }, false);
  const plan = {
    ...stored,
    objects,
    waived: [...stored.waived, ...waived],
    overruled: [...stored.overruled, ...overruled],
  };
  return {
    result,
    work: { plan, inventory: intendedInventory(plan, remaining, facts), seen: facts },
    release,
    facts,
    done,
  };
}
