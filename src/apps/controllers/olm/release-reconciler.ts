import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { canonicalJson, InputError } from "../../../core/primitives/index.js";
import { stringAt } from "../../../core/primitives/json.js";
import type { ApplyResult } from "../../../engine/operations/apply.js";
import type { Context } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { outageIn } from "../drift.js";
import { recordEvent } from "../events.js";
import { deleteByUid } from "../guarded-apply.js";
import { withAnnotations } from "../options.js";
import type { ControllerSettings } from "../program.js";
import { annotate } from "../status.js";
import { backoffSince, NOTES, noteOn, RESYNC_MS } from "./api.js";
import { loadBundleObjects, saveBundleObjects } from "./bundle-store.js";
import { type CsvChain, hasRun } from "./csv-chain.js";
import { rollOutCsv } from "./csv-rollout.js";
import { setPhase } from "./csv-status.js";
import { type DesiredSpec, desiredSpecFor } from "./desired-spec.js";
import { describeFindings, errorsIn } from "./installer.js";
import { ensureCondition, holdBy } from "./operator-condition.js";
import { type Obstacle, type Scope, scopeIn } from "./operator-group.js";
import type { BundleObjects } from "./operator-source.js";
import { addLabels, labelOwnedCrds, packageLabel } from "./package-label.js";
import { findBundleObjects } from "./takeover.js";
import { phaseOf } from "./views.js";

/** What this process knows of a release between reconciles. A new leader starts without it, and looks at everything once. */
export interface Memory {
  /** The last success, unless one of the release's objects has been edited since. */
  verified?: { inputs: string; at: number };
  /** The inputs that were refused or that failed, and when to try them again. */
  backoffs: Map<string, { since: string; notBefore: number }>;
}

export interface ReconcilerSetup {
  csvChain: CsvChain;
  memory: Memory;
  settings: ControllerSettings;
  context: Context;
  /** Aborts when a user changes what is asked for. */
  signal: AbortSignal;
}

interface Candidate {
  csv: KubeObject;
  older: KubeObject[];
  scope: Scope;
  desired: DesiredSpec;
  inputs: string;
  /** Present if these are the last inputs that worked, and newer ones do not: why that is. */
  fallback?: Obstacle;
}

function candidateOf(csv: KubeObject, older: KubeObject[], scope: Scope, desired: DesiredSpec): Candidate {
  return {
    csv,
    older,
    scope,
    desired,
    inputs: digestOf([csv.metadata.uid, csv.metadata.generation, scope, desired]).slice(0, 32),
  };
}

/** Undefined if there is none, or if the CSV itself has been edited since. */
function lastGoodOf({ csv, older, inputs, scope: { account } }: Candidate): Candidate | undefined {
  const [stored, installed] = [noteOn(csv, "lastGood"), noteOn(csv, "installedWith")];
  if (stored === undefined || installed === inputs) return undefined;
  const { scope, wishes: desired } = JSON.parse(stored) as { scope: Scope; wishes: DesiredSpec };
  const candidate = candidateOf(csv, older, scope, desired);
  const [reason = "", message = ""] = ["reason", "message"].map((field) => stringAt(csv, "status", field));
  const isExplained = phaseOf(csv) === "Succeeded" && reason !== "InstallSucceeded";
  const fallback = isExplained
    ? { reason, message }
    : { reason: "InstallCheckFailed", message: "The last change could not be applied. The CSV's events say why." };
  // Whoever may edit a CSV must not choose the account that installs it.
  return candidate.inputs === installed ? { ...candidate, scope: { ...scope, account }, fallback } : undefined;
}

/** `isActive` is true if this CSV now owns the release, and false if the CSV it replaces still does. */
type Outcome = { isActive: boolean } & Partial<Again>;

/** Brings one release to its newest CSV that can be installed, and keeps it there. */
export class ReleaseReconciler {
  readonly #setup: ReconcilerSetup;
  readonly #context: Context;

  constructor(setup: ReconcilerSetup) {
    this.#setup = setup;
    this.#context = setup.context;
  }

  async keep(): Promise<Again | undefined> {
    const { cluster } = this.#context;
    const { csvChain } = this.#setup;
    const fresh = await Promise.all(csvChain.csvs.map((csv) => cluster.get(refOf(csv))));
    const csvs = fresh.filter((csv) => csv !== undefined).filter(({ metadata }) => !metadata.deletionTimestamp);
    const scope = await scopeIn(csvChain.id.namespace, this.#context);
    const delays: number[] = [];
    for (const [index, csv] of csvs.entries()) {
      await annotate(cluster, csv, { [NOTES.package]: csvChain.packageName });
      await addLabels(cluster, csv, packageLabel(csvChain.packageName, csvChain.id.namespace));
      if ("reason" in scope) await this.#setAside(csv, scope);
      // One that failed and has a successor is only waiting to be deleted.
      if ("reason" in scope || (index > 0 && !hasRun(csv))) continue;
      const { isActive, againInMs } = await this.#reconcileCsv(csv, csvs.slice(index + 1), scope);
      if (againInMs !== undefined) delays.push(againInMs);
      if (isActive) break;
    }
    return delays.length > 0 ? { againInMs: Math.min(...delays) } : undefined;
  }

  /** What runs goes on running, and so stays Succeeded. */
  async #setAside(csv: KubeObject, { reason, message }: Obstacle): Promise<void> {
    if (stringAt(csv, "status", "message") === message) return;
    await setPhase(this.#context.cluster, csv, hasRun(csv) ? "Succeeded" : "Pending", reason, message);
    await recordEvent(this.#context, csv, { type: "Warning", reason, message });
  }

  async #reconcileCsv(csv: KubeObject, older: KubeObject[], scope: Scope): Promise<Outcome> {
    const { csvChain } = this.#setup;
    const { cluster } = this.#context;
    const desired = desiredSpecFor(csv, csvChain.subscription);
    await annotate(cluster, csv, {
      ...(csvChain.subscription && { [NOTES.desired]: canonicalJson(desired) }),
      "olm.operatorGroup": scope.group,
      "olm.operatorNamespace": csvChain.id.namespace,
      "olm.targetNamespaces": scope.targets.join(","),
    });
    if (phaseOf(csv) === undefined)
      await setPhase(cluster, csv, "Pending", "RequirementsUnknown", "It is being checked.");
    await ensureCondition(csv, this.#context);
    const candidate = candidateOf(csv, older, scope, desired);
    const outcome = await this.#pursue(candidate);
    const lastGood = phaseOf(csv) === "Failed" && outcome.againInMs !== undefined ? undefined : lastGoodOf(candidate);
    if (!lastGood) return outcome;
    const { againInMs } = await this.#pursue(lastGood);
    return { isActive: true, againInMs: outcome.againInMs ?? againInMs };
  }

  async #pursue(candidate: Candidate): Promise<Outcome> {
    const [{ csv, inputs }, { memory }] = [candidate, this.#setup];
    if (noteOn(csv, "failedWith") === inputs) return { isActive: hasRun(csv) };
    if (memory.verified?.inputs === inputs && Date.now() - memory.verified.at < RESYNC_MS / 2)
      return this.#standBy(candidate);
    const waitMs = (memory.backoffs.get(inputs)?.notBefore ?? 0) - Date.now();
    if (waitMs > 0) return { isActive: phaseOf(csv) !== "Pending", againInMs: waitMs };
    return (await this.#isHeld(candidate)) ? { isActive: false } : this.#attempt(candidate);
  }

  async #isHeld({ csv, older }: Candidate): Promise<boolean> {
    const running = older.find(hasRun);
    const hasBegun = hasRun(csv) || phaseOf(csv) === "Installing" || phaseOf(csv) === "InstallReady";
    const message = running && !hasBegun ? await holdBy(running, this.#context) : undefined;
    if (message) await this.#setAside(csv, { reason: "OperatorConditionNotUpgradeable", message });
    return message !== undefined;
  }

  async #bundleObjectsOf({ csv, scope, desired }: Candidate): Promise<BundleObjects | undefined> {
    const { cluster } = this.#context;
    const stored = await loadBundleObjects(cluster, csv);
    if (stored || noteOn(csv, "fromCatalog")) return stored;
    const found = await findBundleObjects(cluster, this.#setup.csvChain.id, { csv, scope, config: desired.config });
    await saveBundleObjects(cluster, csv, found);
    return found;
  }

  async #attempt(candidate: Candidate): Promise<Outcome> {
    const { csv, older, scope, desired, inputs } = candidate;
    const { csvChain, memory, settings, signal } = this.#setup;
    try {
      const bundleObjects = await this.#bundleObjectsOf(candidate);
      if (!bundleObjects) {
        const message = "Waiting for its InstallPlan to store the bundle.";
        await setPhase(
          this.#context.cluster,
          csv,
          hasRun(csv) ? "Succeeded" : "Pending",
          "RequirementsUnknown",
          message,
        );
        return { isActive: hasRun(csv) };
      }
      const installation = { csv, bundleObjects, scope, config: desired.config };
      const isRepeat = noteOn(csv, "installedWith") === inputs;
      // An edit that is seen from here on undoes this, so none is missed.
      memory.verified = { inputs, at: Date.now() };
      const rollout = {
        id: csvChain.id,
        installation,
        desired,
        replaced: older.filter(hasRun),
        isRepeat,
        isNew: !hasRun(csv),
      };
      const result = await rollOutCsv(rollout, settings, this.#context, signal);
      if (result.outcome === "succeeded") return await this.#succeed(candidate, result);
      memory.verified = undefined;
      if (result.outcome === "failed") return await this.#fail(candidate, result);
      const errors = errorsIn(result.findings);
      return await this.#refuse(candidate, {
        reason: "RequirementsNotMet",
        message: errors.length > 0 ? describeFindings(errors) : result.message,
      });
    } catch (error) {
      memory.verified = undefined;
      if (!(error instanceof InputError)) throw error;
      const reason = error.code === "unsupported-install-mode" ? "UnsupportedOperatorGroup" : "InvalidInstallStrategy";
      return this.#refuse(candidate, { reason, message: withAnnotations(error.parts, "Subscription") });
    }
  }

  #postpone({ inputs }: Candidate): number {
    const { backoffs } = this.#setup.memory;
    const since = backoffs.get(inputs)?.since ?? new Date().toISOString();
    const delay = backoffSince(since);
    backoffs.set(inputs, { since, notBefore: Date.now() + delay });
    return delay;
  }

  async #refuse(candidate: Candidate, obstacle: Obstacle): Promise<Outcome> {
    await this.#setAside(candidate.csv, obstacle);
    return { isActive: hasRun(candidate.csv), againInMs: this.#postpone(candidate) };
  }

  async #fail(candidate: Candidate, { message, rolledBack: isRolledBack }: ApplyResult): Promise<Outcome> {
    const { csv, inputs } = candidate;
    const { cluster } = this.#context;
    const reason = "InstallCheckFailed";
    // Trying the same again would only disturb what runs.
    if (isRolledBack) await annotate(cluster, csv, { [NOTES.failedWith]: inputs });
    await setPhase(cluster, csv, isRolledBack && hasRun(csv) ? "Succeeded" : "Failed", reason, message);
    await recordEvent(this.#context, csv, { type: "Warning", reason, message });
    return isRolledBack ? { isActive: hasRun(csv) } : { isActive: true, againInMs: this.#postpone(candidate) };
  }

  async #succeed(candidate: Candidate, { message }: ApplyResult): Promise<Outcome> {
    const { csv, inputs, scope, desired, fallback } = candidate;
    const hasChanged = noteOn(csv, "installedWith") !== inputs || phaseOf(csv) === "Installing";
    await labelOwnedCrds(this.#context.cluster, csv, this.#setup.csvChain.packageName);
    if (!fallback) {
      this.#setup.memory.backoffs.clear();
      await annotate(this.#context.cluster, csv, {
        [NOTES.failedWith]: undefined,
        [NOTES.installedWith]: inputs,
        [NOTES.lastGood]: canonicalJson({ scope, wishes: desired }),
      });
    }
    if (hasChanged) await recordEvent(this.#context, csv, { type: "Normal", reason: "InstallSucceeded", message });
    // The engine has just seen it healthy, and the watch may be behind.
    await this.#conclude(candidate, undefined);
    return { isActive: true };
  }

  async #standBy(candidate: Candidate): Promise<Outcome> {
    await this.#conclude(candidate, await outageIn(this.#setup.csvChain.id, this.#context));
    return { isActive: true };
  }

  async #conclude({ csv, older, fallback }: Candidate, outage: string | undefined): Promise<void> {
    const { cluster } = this.#context;
    if (outage) await setPhase(cluster, csv, "Failed", "ComponentUnhealthy", outage);
    else if (fallback) await setPhase(cluster, csv, "Succeeded", fallback.reason, fallback.message);
    else await setPhase(cluster, csv, "Succeeded", "InstallSucceeded", "install strategy completed with no errors");
    for (const old of older) {
      await setPhase(cluster, old, "Deleting", "Replaced", `has been replaced by ${csv.metadata.name}`);
      await deleteByUid(cluster, old);
    }
  }
}
