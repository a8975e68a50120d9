import { conditionIn, type NewCondition } from "../../../core/k8s/conditions.js";
import { pinned } from "../../../core/k8s/image.js";
import { CLUSTER_OPERATOR, CLUSTER_VERSION } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { backoffMs, InputError, InterruptedError, listed } from "../../../core/primitives/index.js";
import { CLUSTER_VERSION_NAME, type HistoryEntry } from "../../../core/release/cluster-version.js";
import type { ReleaseOptions } from "../../../engine/operations/prepare.js";
import { linkSignals } from "../../../io/http/abort.js";
import type { Context } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import type { Selection } from "../../../io/runtime/informer.js";
import { optionAnnotationsOf, optionsIn } from "../options.js";
import type { ControllerSettings } from "../program.js";
import { admit, Refusal, refusalFor, refuseOtherVersion } from "./admission.js";
import { validateBaseline } from "./capabilities.js";
import { Platform, type Selected } from "./platform.js";
import { type Blocker, blockersOf } from "./preconditions.js";
import { specOf, type Target, targetOf, type VersionSpec } from "./spec.js";
import { hashOf, withSuccess, withTarget } from "./status.js";
import { StatusWriter } from "./status-writer.js";
import { type Setting, SyncLoop } from "./sync-loop.js";
import { retrieveUpdates } from "./updates.js";

export const VERSIONS: Selection = {
  ...CLUSTER_VERSION,
  clusterWide: true,
  fieldSelector: `metadata.name=${CLUSTER_VERSION_NAME}`,
};
export const OPERATORS: Selection = { ...CLUSTER_OPERATOR, clusterWide: true };

const GRAPH_EVERY_MS = 180_000;
const AFTER_FAILURE = { firstMs: 5000, longestMs: GRAPH_EVERY_MS };
const RETRY = "pawl.dev/retry";

/** What a user asks, once it has been found valid. */
interface DesiredState {
  spec: VersionSpec;
  choices: ReleaseOptions;
  annotations: Record<string, string>;
}

function upgradeableFor(blockers: readonly Blocker[]): NewCondition {
  const [first] = blockers;
  if (!first) return { type: "Upgradeable", status: "True", reason: "AsExpected" };
  const message = `No minor or major update, since ${listed(
    blockers.map((blocker) => blocker.message),
    10,
  )}`;
  return {
    type: "Upgradeable",
    status: "False",
    reason: blockers.length > 1 ? "MultipleReasons" : first.reason,
    message,
  };
}

/** Looks after one ClusterVersion for as long as this process leads. */
export class ClusterVersionReconciler {
  readonly #setting: Setting;
  readonly #dismissal = new AbortController();
  readonly #unlink: () => void;
  #spec: VersionSpec;
  #work: { key: string; retry: string | undefined; passes: SyncLoop } | undefined;
  #asked = { key: "", at: 0 };
  #problems = { generation: 0, count: 0 };

  constructor(term: Context, settings: ControllerSettings, object: KubeObject) {
    const { signal, unlink } = linkSignals(term.signal, this.#dismissal.signal);
    const context = { ...term, signal };
    this.#unlink = unlink;
    this.#spec = specOf(object);
    this.#setting = {
      context,
      settings,
      platform: new Platform(context, settings.payload),
      writer: new StatusWriter(context, object),
      operatorNamed: (name) => term.informer(OPERATORS).peek({ name }),
    };
  }

  /** Something of the release has changed in the cluster. */
  noticeDrift(): void {
    this.#work?.passes.wake();
  }

  /** Tells whether the condition has changed. */
  refreshUpgradeable(): boolean {
    const { writer } = this.#setting;
    const before = conditionIn(writer.status, "Upgradeable")?.message;
    writer.set(upgradeableFor(this.#blockers()));
    return conditionIn(writer.status, "Upgradeable")?.message !== before;
  }

  /** Leaves the cluster as it is. */
  async dismiss(): Promise<void> {
    this.#dismissal.abort(new InterruptedError());
    await this.#work?.passes.stop();
    this.#unlink();
  }

  async reconcile(object: KubeObject): Promise<Again> {
    const { context, writer } = this.#setting;
    const { generation = 0 } = object.metadata;
    this.#spec = specOf(object);
    await context.informer(OPERATORS).list(context.signal);
    await this.#recallHistory();
    let isWell = false;
    try {
      const annotations = optionAnnotationsOf(object);
      validateBaseline(this.#spec);
      isWell = await this.#follow({ spec: this.#spec, choices: optionsIn(annotations), annotations }, object);
      writer.set({ type: "Invalid", status: "False", reason: "AsExpected" });
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      writer.set({ type: "Invalid", status: "True", reason: "InvalidClusterVersion", message: error.message });
    }
    this.refreshUpgradeable();
    writer.edit((status) => ({ ...status, observedGeneration: generation }));
    await writer.flush();
    const hasUpdates = await this.#refreshUpdates();
    const count = isWell && hasUpdates ? 0 : 1 + (this.#problems.generation === generation ? this.#problems.count : 0);
    this.#problems = { generation, count };
    return { againInMs: count === 0 ? GRAPH_EVERY_MS : backoffMs(count, AFTER_FAILURE) };
  }

  #blockers(): Blocker[] {
    const { context, writer } = this.#setting;
    return blockersOf(context.informer(OPERATORS).known(), this.#spec, writer.status.history);
  }

  /** The release may have been made by `pawl apply`, or for a ClusterVersion that has since been deleted. */
  async #recallHistory(): Promise<void> {
    const { platform, writer } = this.#setting;
    if (writer.status.history.length > 0) return;
    const [applied, latest] = [await platform.stored(({ state }) => state === "succeeded"), await platform.stored()];
    const isUnderWay = latest && latest.revision.sourceDigest !== applied?.revision.sourceDigest;
    for (const { revision, plan } of [...(applied ? [applied] : []), ...(isUnderWay ? [latest] : [])]) {
      if (!plan.payload) continue;
      const found = { version: revision.version, image: plan.payload.image ?? "", verified: false };
      writer.edit((status, now) => withTarget(status, found, now));
      if (revision.state === "succeeded") writer.edit((status, now) => withSuccess(status, revision, now));
    }
  }

  /** False if it is worth another try soon. The running version is kept up whatever becomes of the target. */
  async #follow(wanted: DesiredState, object: KubeObject): Promise<boolean> {
    const { writer } = this.#setting;
    const running = await this.#keepRunning(wanted);
    if (wanted.spec.desired.image === undefined) await this.#refreshUpdates();
    const target = targetOf(wanted.spec, writer.status);
    const [newest] = writer.status.history;
    try {
      if (target && target.image !== newest?.image) return await this.#moveTo(target, wanted, object);
      if (target && newest) refuseOtherVersion(target, newest.version);
      if (running instanceof Refusal) throw running;
      this.#showAccepted();
      return running;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      writer.set({ type: "ReleaseAccepted", status: "False", reason: error.reason, message: error.message });
      return false;
    }
  }

  #showAccepted(): void {
    const { writer } = this.#setting;
    const [newest] = writer.status.history;
    const type = "ReleaseAccepted";
    const message = `Payload loaded version=${JSON.stringify(newest?.version)} image=${JSON.stringify(newest?.image)}`;
    if (newest) writer.set({ type, status: "True", reason: "PayloadLoaded", message });
    else
      writer.set({ type, status: "False", reason: "NoRelease", message: "spec.desiredUpdate.image names no payload" });
  }

  async #moveTo(target: Target, wanted: DesiredState, object: KubeObject): Promise<boolean> {
    const { context, platform, writer } = this.#setting;
    const request = { ...wanted, target, status: writer.status, blockers: this.#blockers() };
    const accepted = await admit(context, platform, request);
    // Admission takes a while, and the user may have thought better of it.
    const current = await context.cluster.get(
      { ...CLUSTER_VERSION, name: object.metadata.name },
      { metadataOnly: true },
    );
    if (current?.metadata.generation !== object.metadata.generation) return false;
    await this.#stopWork();
    writer.edit((status, now) => withTarget(status, accepted, now));
    this.#showAccepted();
    context.log.info("Accepted", { version: accepted.version, image: accepted.image, verified: accepted.verified });
    return (await this.#keepRunning(wanted)) === true;
  }

  async #stopWork(): Promise<void> {
    await this.#work?.passes.stop();
    this.#work = undefined;
  }

  async #sourceOf(entry: HistoryEntry, spec: VersionSpec): Promise<Selected | Refusal> {
    const { context, platform, writer } = this.#setting;
    try {
      const payload = await platform.pull(pinned(entry.image, entry.digest));
      return await platform.select(payload, spec, writer.status.capabilities?.enabledCapabilities);
    } catch (error) {
      context.signal.throwIfAborted();
      const refusal = refusalFor(error, entry);
      const source = await platform.storedSource(entry, spec);
      if (source && entry.image !== "") context.log.error("Using the stored payload", { error: refusal.message });
      return source ? { source } : refusal;
    }
  }

  /** Has passes run for the newest entry of the history. False if they have to do with the ledger's copy of it. */
  async #keepRunning({ spec, choices, annotations }: DesiredState): Promise<boolean | Refusal> {
    const { writer } = this.#setting;
    const [entry] = writer.status.history;
    if (!entry) return true;
    const selected = await this.#sourceOf(entry, spec);
    if (selected instanceof Refusal) return selected;
    const { source, capabilities } = selected;
    writer.edit((status) => ({ ...status, versionHash: hashOf(source.digest) }));
    if (capabilities) this.#showCapabilities(capabilities);
    const key = digestOf([source.digest, annotations]);
    if (this.#work?.key !== key) {
      const retry = annotations[RETRY];
      const rerunFailed = this.#work !== undefined && this.#work.retry !== retry;
      await this.#stopWork();
      // The target and its capabilities are on record before the first write for them.
      await writer.flush();
      const waivers = [...(choices.waivers ?? []), ...(entry.waivedRules ?? []).map((rule) => ({ rule }))];
      const passes = new SyncLoop(this.#setting, { source, choices: { ...choices, waivers }, rerunFailed });
      this.#work = { key, retry, passes };
    }
    return capabilities !== undefined || entry.image === "";
  }

  #showCapabilities({ known, enabled, implicit }: Required<Selected>["capabilities"]): void {
    const { writer } = this.#setting;
    const type = "ImplicitlyEnabledCapabilities";
    writer.edit((status) => ({ ...status, capabilities: { enabledCapabilities: enabled, knownCapabilities: known } }));
    const message = `These are in use, and so stay enabled: ${implicit.join(", ")}`;
    if (implicit.length > 0) writer.set({ type, status: "True", reason: "CapabilitiesImplicitlyEnabled", message });
    else writer.set({ type, status: "False", reason: "AsExpected" });
  }

  /** False if a graph is configured and gave no answer. */
  async #refreshUpdates(): Promise<boolean> {
    const { context, settings, writer } = this.#setting;
    const { upstream, channel } = this.#spec;
    const version = writer.status.history[0]?.version;
    const isWell = (): boolean =>
      !upstream || !channel || conditionIn(writer.status, "RetrievedUpdates")?.status === "True";
    const key = JSON.stringify([upstream, channel, version]);
    const age = performance.now() - this.#asked.at;
    if (key === this.#asked.key && age < (isWell() ? GRAPH_EVERY_MS : AFTER_FAILURE.firstMs)) return isWell();
    const edit = await retrieveUpdates(this.#spec, version, {
      prometheus: settings.prometheus,
      signal: context.signal,
    });
    this.#asked = { key, at: performance.now() };
    writer.edit(edit);
    return isWell();
  }
}
