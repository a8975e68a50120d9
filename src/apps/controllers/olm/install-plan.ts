import { CRD, CSV } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { InputError, messageOf } from "../../../core/primitives/index.js";
import { booleanAt, jsonEqual, objectAt, stringAt } from "../../../core/primitives/json.js";
import type { PlanReport } from "../../../core/release/reports/plan-report.js";
import { plan as planRelease } from "../../../engine/operations/plan.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { controllerOf } from "../../../io/runtime/owners.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { update } from "../../../io/runtime/update.js";
import { recordEvent } from "../events.js";
import { deleteByUid } from "../guarded-apply.js";
import { optionsIn, withAnnotations } from "../options.js";
import { annotate } from "../status.js";
import { backoffSince, inSameNamespace, NOTES, namespaceOf, noteOn, RESYNC_MS } from "./api.js";
import { hasBundleObjects, saveBundleObjects } from "./bundle-store.js";
import { isCopy } from "./copied-csvs.js";
import { type CsvChain, hasRun, readCsvChain, wasRemoved } from "./csv-chain.js";
import { desiredSpecOf } from "./desired-spec.js";
import { adoptingAsExpected, asInstaller, describeFinding, describeFindings, errorsIn } from "./installer.js";
import { type CatalogCache, isVisible } from "./next-step.js";
import { type Scope, scopeIn } from "./operator-group.js";
import { type Installation, operatorSource } from "./operator-source.js";
import { addLabels, packageLabel } from "./package-label.js";
import { bundleFor, csvNameIn } from "./plan-bundle.js";
import { BLOCKED, type PlanState, reportPlan } from "./plan-status.js";
import { CSVS, GROUPS, PLANS, phaseOf, SUBSCRIPTIONS, withBareMetadata } from "./views.js";

const MAX_EVENTS = 10;

/** The rules whose errors a new or changed CRD may end. */
const ENDED_BY_CRD = ["api-missing", "owned-elsewhere"];

function isApproved(plan: KubeObject): boolean {
  return booleanAt(plan, "spec", "approved") ?? false;
}

/** One reconcile of one InstallPlan: it checks the bundle, waits for approval, creates the CSV, and then follows that. */
class InstallPlanReconciler {
  readonly #plan: KubeObject;
  readonly #catalogCache: CatalogCache;
  readonly #context: Context;
  readonly #awaitingCrd: Set<string | undefined>;

  constructor(plan: KubeObject, catalogCache: CatalogCache, awaitingCrd: Set<string | undefined>, context: Context) {
    this.#plan = plan;
    this.#awaitingCrd = awaitingCrd;
    this.#catalogCache = catalogCache;
    this.#context = context;
  }

  async take(): Promise<Again | undefined> {
    const [plan, { cluster }] = [this.#plan, this.#context];
    const packageName = noteOn(plan, "package");
    if (packageName === undefined) return this.#retireForeign();
    await addLabels(cluster, plan, packageLabel(packageName, namespaceOf(plan)));
    const csv = await cluster.get({ ...CSV, namespace: namespaceOf(plan), name: csvNameIn(plan) });
    if (csv && !isCopy(csv)) return this.#follow(csv);
    if (phaseOf(plan) === "Complete") return undefined;
    const csvChain = await readCsvChain(namespaceOf(plan), packageName, this.#context);
    const isCurrent = stringAt(csvChain.subscription, "status", "installPlanRef", "name") === plan.metadata.name;
    if (!isCurrent || wasRemoved(csvChain) || !isVisible(noteOn(plan, "catalog") ?? "", plan, this.#catalogCache))
      return undefined;
    if (csv) await deleteByUid(cluster, csv);
    const scope = await scopeIn(namespaceOf(plan), this.#context);
    if ("reason" in scope) return this.#report({ phase: "Planning", ...scope });
    try {
      return await this.#review(csvChain, scope);
    } catch (error) {
      if (!(error instanceof InputError) && !hasStatus(error, 400, 413, 422)) throw error;
      return this.#block(withAnnotations(error instanceof InputError ? error.parts : error.message, "Subscription"));
    }
  }

  async #report(state: PlanState): Promise<undefined> {
    await reportPlan(this.#context.cluster, this.#plan, state);
  }

  /** Approving one that OLM left would do nothing, so it says so. */
  async #retireForeign(): Promise<undefined> {
    if (phaseOf(this.#plan) === "Complete" || phaseOf(this.#plan) === "Failed") return;
    const message = "Pawl carries out only the InstallPlans that it makes. The Subscription names its own.";
    return this.#report({ phase: "Failed", reason: "Superseded", message });
  }

  async #follow(csv: KubeObject): Promise<undefined> {
    const [plan, { cluster }] = [this.#plan, this.#context];
    if (csv.metadata.deletionTimestamp) return;
    if (noteOn(csv, "fromCatalog") && !(await hasBundleObjects(cluster, csv))) {
      const bundle = await bundleFor(plan, this.#catalogCache.catalogs, this.#context);
      if (bundle) await saveBundleObjects(cluster, csv, bundle.bundleObjects);
    }
    if (hasRun(csv))
      return this.#report({
        phase: "Complete",
        reason: "Installed",
        message: `${csv.metadata.name} is installed.`,
      });
    const [reason = "Pending", said = ""] = ["reason", "message"].map((field) => stringAt(csv, "status", field));
    const hasFailed = phaseOf(csv) === "Failed";
    // A rollout's progress stands on the CSV alone.
    const isUnderWay = phaseOf(csv) !== "Pending" && !hasFailed;
    const state = isUnderWay
      ? { reason: "Installing", message: `${csv.metadata.name} is being installed.` }
      : { reason, message: said };
    return this.#report({ phase: hasFailed ? "Failed" : "Installing", ...state });
  }

  #check({ id, subscription }: CsvChain, installation: Installation): Promise<PlanReport> {
    const { signal } = this.#context;
    const source = operatorSource(installation);
    const asked = subscription ? optionsIn(desiredSpecOf(subscription).choices) : {};
    return asInstaller(id, installation.scope, this.#context, (cluster) =>
      adoptingAsExpected(id, asked, this.#context, (choices) =>
        planRelease(cluster, id, source, { ...choices, signal }),
      ),
    );
  }

  async #review(csvChain: CsvChain, scope: Scope): Promise<Again | undefined> {
    const [plan, { cluster }] = [this.#plan, this.#context];
    const bundle = await bundleFor(plan, this.#catalogCache.catalogs, this.#context);
    if (!bundle)
      return this.#report({
        phase: "Planning",
        reason: "BundleUnpacking",
        message: "Waiting for the catalog.",
      });
    await this.#bindApprovalTo(digestOf([bundle.csv, bundle.bundleObjects]).slice(0, 32));
    const config = csvChain.subscription ? desiredSpecOf(csvChain.subscription).config : {};
    const report = await this.#check(csvChain, { ...bundle, scope, config });
    if (report.verdict === "block") return this.#block(describeFindings(errorsIn(report.findings)), report);
    if (!isApproved(plan)) {
      const message = "Its conditions say what the checks found. Set spec.approved to true to go on.";
      return this.#report({
        phase: "RequiresApproval",
        reason: "RequiresApproval",
        message,
        report,
      });
    }
    const replaces = csvChain.csvs[0]?.metadata.name ?? stringAt(bundle.csv, "spec", "replaces");
    const csv = await cluster.create(
      { ...bundle.csv, spec: { ...objectAt(bundle.csv, "spec"), replaces } },
      { fieldValidation: "Ignore" },
    );
    await saveBundleObjects(cluster, csv, bundle.bundleObjects);
    const message = `${csv.metadata.name} is being installed.`;
    return this.#report({ phase: "Installing", reason: "Installing", message, report });
  }

  /** A bundle may be published anew under its name, and an approval holds only for what the approver saw. */
  async #bindApprovalTo(digest: string): Promise<void> {
    const [plan, context] = [this.#plan, this.#context];
    if (stringAt(plan, "spec", "approval") !== "Manual") return;
    if (isApproved(plan) && (noteOn(plan, "reviewed") ?? digest) !== digest) {
      const withdrawn = (current: KubeObject): KubeObject => ({
        ...current,
        spec: { ...objectAt(current, "spec"), approved: false },
      });
      await update(context.cluster, plan, withdrawn);
      plan.spec = withdrawn(plan).spec;
      const message = `The catalog's ${csvNameIn(plan)} has changed since it was shown for approval. Approve it again.`;
      await recordEvent(context, plan, { type: "Warning", reason: "ApprovalWithdrawn", message });
    }
    await annotate(context.cluster, plan, { [NOTES.reviewed]: digest });
  }

  async #block(message: string, report?: PlanReport): Promise<Again> {
    const [plan, context] = [this.#plan, this.#context];
    if (errorsIn(report?.findings ?? []).some(({ rule }) => ENDED_BY_CRD.includes(rule)))
      this.#awaitingCrd.add(plan.metadata.uid);
    const hasChanged = stringAt(plan, "status", "message") !== message;
    await reportPlan(context.cluster, plan, {
      phase: isApproved(plan) ? "Failed" : "RequiresApproval",
      reason: BLOCKED,
      message,
      report,
    });
    const owner = controllerOf(plan);
    const subscription = owner && hasChanged ? await context.cluster.get({ ...refOf(plan), ...owner }) : undefined;
    const reasons = report ? errorsIn(report.findings).slice(0, MAX_EVENTS).map(describeFinding) : [message];
    for (const subject of subscription ? [plan, subscription] : []) {
      for (const why of reasons)
        await recordEvent(context, subject, {
          type: "Warning",
          reason: BLOCKED,
          message: `${csvNameIn(plan)} is blocked: ${why}`,
        });
    }
    return { againInMs: backoffSince(stringAt(plan.metadata, "creationTimestamp")) };
  }
}

function isOpen(plan: KubeObject): boolean {
  return phaseOf(plan) !== "Complete";
}

function requestOf(subscription: KubeObject | undefined): unknown {
  return subscription && [desiredSpecOf(subscription), stringAt(subscription, "status", "installPlanRef", "name")];
}

export function installPlanController(catalogCache: CatalogCache): Task {
  // The UIDs of the plans that a CRD may unblock. OLM's own CRDs would drop that from a status.
  const awaitingCrd = new Set<string | undefined>();
  return controller({
    resource: PLANS,
    watches: [
      { selection: GROUPS, affects: (group, plan) => isOpen(plan) && inSameNamespace(group, plan) },
      {
        selection: CSVS,
        affects: (csv, plan) =>
          inSameNamespace(csv, plan) &&
          csv.metadata.name === csvNameIn(plan) &&
          (isOpen(plan) || stringAt(csv, "status", "reason") === "RequirementsUnknown"),
      },
      {
        selection: { ...CRD, metadataOnly: true, slim: withBareMetadata },
        affects: (_, plan) => awaitingCrd.has(plan.metadata.uid),
      },
    ],
    onStart(wake, { informer }) {
      catalogCache.catalogs.subscribe((key) => wake((plan) => isOpen(plan) && noteOn(plan, "catalog") === key));
      informer(PLANS).onChange(({ before, after }) => {
        if (!after || !isOpen(after)) awaitingCrd.delete(before?.metadata.uid);
      });
      informer(SUBSCRIPTIONS).onChange(({ before, after }) => {
        if (after && !jsonEqual(requestOf(before), requestOf(after)))
          wake((plan) => isOpen(plan) && controllerOf(plan)?.uid === after.metadata.uid);
      });
    },
    resyncMs: RESYNC_MS,
    rateLimit: { firstMs: 1000 },
    reconcile: (plan, context) => new InstallPlanReconciler(plan, catalogCache, awaitingCrd, context).take(),
    async onFailure(plan, error, { cluster }) {
      if (isOpen(plan) && phaseOf(plan) !== "Installing")
        await reportPlan(cluster, plan, { phase: "Planning", reason: "BundleUnpackFailed", message: messageOf(error) });
    },
  });
}
