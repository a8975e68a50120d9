import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError } from "../../../core/primitives/errors.js";
import { stringAt } from "../../../core/primitives/json.js";
import { canonicalJson } from "../../../core/primitives/json-text.js";
import type { ApplyResult } from "../../../engine/operations/apply.js";
import type { Context } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { withAnnotations } from "../choices.js";
import { deleteByUid } from "../deletion.js";
import { outageIn } from "../drift.js";
import { recordEvent } from "../events.js";
import type { ControllerSettings } from "../program.js";
import { annotate } from "../status.js";
import { NOTES, noteOn, patienceSince, RESYNC_MS } from "./api.js";
import { loadCompanions, saveCompanions } from "./companion-store.js";
import { rollOutCsv } from "./csv-rollout.js";
import { setPhase } from "./csv-status.js";
import { describeFindings, errorsIn } from "./installer.js";
import { hasRun, type Lineage } from "./lineage.js";
import { ensureCondition, holdBy } from "./operator-condition.js";
import { type Obstacle, type Scope, scopeIn } from "./operator-group.js";
import type { Companions } from "./operator-source.js";
import { companionsInCluster } from "./takeover.js";
import { phaseOf } from "./views.js";
import { type Wishes, wishesFor } from "./wishes.js";

/** What this process knows of a release between turns. A new leader starts without it, and looks at everything once. */
export interface Memory {
  /** The last success, unless one of the release's objects has been edited since. */
  verified?: { inputs: string; at: number };
  /** The inputs that were refused or that failed, and when to try them again. */
  setbacks: Map<string, { since: string; notBefore: number }>;
}

export interface Keeping {
  lineage: Lineage;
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
  wishes: Wishes;
  inputs: string;
  /** Present if these are the last inputs that worked, and newer ones do not: why that is. */
  fallback?: Obstacle;
}

function candidateOf(csv: KubeObject, older: KubeObject[], scope: Scope, wishes: Wishes): Candidate {
  return {
    csv,
    older,
    scope,
    wishes,
    inputs: digestOf([csv.metadata.uid, csv.metadata.generation, scope, wishes]).slice(0, 32),
  };
}

/** Undefined if there is none, or if the CSV itself has been edited since. */
function lastGoodOf({ csv, older, inputs, scope: { account } }: Candidate): Candidate | undefined {
  const [stored, installed] = [noteOn(csv, "lastGood"), noteOn(csv, "installedWith")];
  if (stored === undefined || installed === inputs) return undefined;
  const { scope, wishes } = JSON.parse(stored) as Pick<Candidate, "scope" | "wishes">;
  const candidate = candidateOf(csv, older, scope, wishes);
  const [reason = "", message = ""] = ["reason", "message"].map((field) => stringAt(csv, "status", field));
  const isExplained = phaseOf(csv) === "Succeeded" && reason !== "InstallSucceeded";
  const fallback = isExplained
    ? { reason, message }
    : { reason: "InstallCheckFailed", message: "The last change could not be applied. The CSV's events say why." };
  // Whoever may edit a CSV must not choose the account that installs it.
  return candidate.inputs === installed ? { ...candidate, scope: { ...scope, account }, fallback } : undefined;
}

/** `stands` if the cluster is this CSV's affair. Otherwise it is still that of the one before it. */
type Outcome = { stands: boolean } & Partial<Again>;

/** Brings one release to its newest CSV that can be installed, and keeps it there. */
export class ReleaseKeeper {
  readonly #keeping: Keeping;
  readonly #context: Context;

  constructor(keeping: Keeping) {
    this.#keeping = keeping;
    this.#context = keeping.context;
  }

  async keep(): Promise<Again | undefined> {
    const { cluster } = this.#context;
    const { lineage } = this.#keeping;
    const fresh = await Promise.all(lineage.csvs.map((csv) => cluster.get(refOf(csv))));
    const csvs = fresh.filter((csv) => csv !== undefined).filter(({ metadata }) => !metadata.deletionTimestamp);
    const scope = await scopeIn(lineage.id.namespace, this.#context);
    const delays: number[] = [];
    for (const [index, csv] of csvs.entries()) {
      await annotate(cluster, csv, { [NOTES.package]: lineage.packageName });
      if ("reason" in scope) await this.#setAside(csv, scope);
      // One that failed and has a successor is only waiting to be deleted.
      if ("reason" in scope || (index > 0 && !hasRun(csv))) continue;
      const { stands, againInMs } = await this.#turnOf(csv, csvs.slice(index + 1), scope);
      if (againInMs !== undefined) delays.push(againInMs);
      if (stands) break;
    }
    return delays.length > 0 ? { againInMs: Math.min(...delays) } : undefined;
  }

  /** What runs goes on running, and so stays Succeeded. */
  async #setAside(csv: KubeObject, { reason, message }: Obstacle): Promise<void> {
    if (stringAt(csv, "status", "message") === message) return;
    await setPhase(this.#context.cluster, csv, hasRun(csv) ? "Succeeded" : "Pending", reason, message);
    await recordEvent(this.#context, csv, { type: "Warning", reason, message });
  }

  async #turnOf(csv: KubeObject, older: KubeObject[], scope: Scope): Promise<Outcome> {
    const { lineage } = this.#keeping;
    const { cluster } = this.#context;
    const wishes = wishesFor(csv, lineage.subscription);
    await annotate(cluster, csv, {
      ...(lineage.subscription && { [NOTES.wishes]: canonicalJson(wishes) }),
      "olm.operatorGroup": scope.group,
      "olm.operatorNamespace": lineage.id.namespace,
      "olm.targetNamespaces": scope.targets.join(","),
    });
    if (phaseOf(csv) === undefined)
      await setPhase(cluster, csv, "Pending", "RequirementsUnknown", "It is being checked.");
    await ensureCondition(csv, this.#context);
    const candidate = candidateOf(csv, older, scope, wishes);
    const outcome = await this.#pursue(candidate);
    const lastGood = phaseOf(csv) === "Failed" && outcome.againInMs !== undefined ? undefined : lastGoodOf(candidate);
    if (!lastGood) return outcome;
    const { againInMs } = await this.#pursue(lastGood);
    return { stands: true, againInMs: outcome.againInMs ?? againInMs };
  }

  async #pursue(candidate: Candidate): Promise<Outcome> {
    const [{ csv, inputs }, { memory }] = [candidate, this.#keeping];
    if (noteOn(csv, "failedWith") === inputs) return { stands: hasRun(csv) };
    if (memory.verified?.inputs === inputs && Date.now() - memory.verified.at < RESYNC_MS / 2)
      return this.#standBy(candidate);
    const waitMs = (memory.setbacks.get(inputs)?.notBefore ?? 0) - Date.now();
    if (waitMs > 0) return { stands: phaseOf(csv) !== "Pending", againInMs: waitMs };
    return (await this.#isHeld(candidate)) ? { stands: false } : this.#attempt(candidate);
  }

  async #isHeld({ csv, older }: Candidate): Promise<boolean> {
    const running = older.find(hasRun);
    const hasBegun = hasRun(csv) || phaseOf(csv) === "Installing" || phaseOf(csv) === "InstallReady";
    const message = running && !hasBegun ? await holdBy(running, this.#context) : undefined;
    if (message) await this.#setAside(csv, { reason: "OperatorConditionNotUpgradeable", message });
    return message !== undefined;
  }

  async #companionsOf({ csv, scope, wishes }: Candidate): Promise<Companions | undefined> {
    const { cluster } = this.#context;
    const stored = await loadCompanions(cluster, csv);
    if (stored || noteOn(csv, "fromCatalog")) return stored;
    const found = await companionsInCluster(cluster, this.#keeping.lineage.id, { csv, scope, config: wishes.config });
    await saveCompanions(cluster, csv, found);
    return found;
  }

  async #attempt(candidate: Candidate): Promise<Outcome> {
    const { csv, older, scope, wishes, inputs } = candidate;
    const { lineage, memory, settings, signal } = this.#keeping;
    try {
      const companions = await this.#companionsOf(candidate);
      if (!companions) {
        const message = "Waiting for its InstallPlan to store the bundle.";
        await setPhase(
          this.#context.cluster,
          csv,
          hasRun(csv) ? "Succeeded" : "Pending",
          "RequirementsUnknown",
          message,
        );
        return { stands: hasRun(csv) };
      }
      const installation = { csv, companions, scope, config: wishes.config };
      const isRepeat = noteOn(csv, "installedWith") === inputs;
      // An edit that is heard from here on undoes this, so none is missed.
      memory.verified = { inputs, at: Date.now() };
      const rollout = {
        id: lineage.id,
        installation,
        wishes,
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
    const { setbacks } = this.#keeping.memory;
    const since = setbacks.get(inputs)?.since ?? new Date().toISOString();
    const delay = patienceSince(since);
    setbacks.set(inputs, { since, notBefore: Date.now() + delay });
    return delay;
  }

  async #refuse(candidate: Candidate, obstacle: Obstacle): Promise<Outcome> {
    await this.#setAside(candidate.csv, obstacle);
    return { stands: hasRun(candidate.csv), againInMs: this.#postpone(candidate) };
  }

  async #fail(candidate: Candidate, { message, rolledBack: isRolledBack }: ApplyResult): Promise<Outcome> {
    const { csv, inputs } = candidate;
    const { cluster } = this.#context;
    const reason = "InstallCheckFailed";
    // Trying the same again would only disturb what runs.
    if (isRolledBack) await annotate(cluster, csv, { [NOTES.failedWith]: inputs });
    await setPhase(cluster, csv, isRolledBack && hasRun(csv) ? "Succeeded" : "Failed", reason, message);
    await recordEvent(this.#context, csv, { type: "Warning", reason, message });
    return isRolledBack ? { stands: hasRun(csv) } : { stands: true, againInMs: this.#postpone(candidate) };
  }

  async #succeed(candidate: Candidate, { message }: ApplyResult): Promise<Outcome> {
    const { csv, inputs, scope, wishes, fallback } = candidate;
    const isNews = noteOn(csv, "installedWith") !== inputs || phaseOf(csv) === "Installing";
    if (!fallback) {
      this.#keeping.memory.setbacks.clear();
      await annotate(this.#context.cluster, csv, {
        [NOTES.failedWith]: undefined,
        [NOTES.installedWith]: inputs,
        [NOTES.lastGood]: canonicalJson({ scope, wishes }),
      });
    }
    if (isNews) await recordEvent(this.#context, csv, { type: "Normal", reason: "InstallSucceeded", message });
    // The engine has just seen it healthy, and the watch may be behind.
    await this.#conclude(candidate, undefined);
    return { stands: true };
  }

  async #standBy(candidate: Candidate): Promise<Outcome> {
    await this.#conclude(candidate, await outageIn(this.#keeping.lineage.id, this.#context));
    return { stands: true };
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
