import { conditionOf, type NewCondition } from "../../../core/k8s/conditions.js";
import { INSTALL_PLAN, SUBSCRIPTION } from "../../../core/k8s/kinds.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { type JsonObject, jsonEqual, numberAt, objectAt, stringAt } from "../../../core/primitives/json.js";
import { type Dependency, describeRequirement, type Offer } from "../../../inputs/repositories/olm/index.js";
import { hasStatus } from "../../../io/kube/api-error.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { controllerOf, ownedBy } from "../../../io/runtime/owners.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { update } from "../../../io/runtime/update.js";
import { recordEvent } from "../events.js";
import { deleteByUid } from "../guarded-apply.js";
import { conditionsFor, writeStatus } from "../status.js";
import { inSameNamespace, NOTES, namespaceOf, noteOn, RESYNC_MS } from "./api.js";
import {
  type CsvChain,
  hasRun,
  installedIn,
  readCsvChain,
  releaseNameOf,
  wasRemoved,
  wasRolledBack,
} from "./csv-chain.js";
import { type CatalogCache, catalogKeyOf, hasLeftChannel, isVisible, nextStep, sourcesFor } from "./next-step.js";
import { addLabels, packageLabel } from "./package-label.js";
import { csvNameIn } from "./plan-bundle.js";
import {
  catalogHealthOf,
  catalogProblem,
  deprecationConditions,
  healthCondition,
  raised,
  standingOf,
} from "./subscription-status.js";
import { CATALOG_SOURCES, CSVS, listIn, PLANS, phaseOf, SUBSCRIPTIONS } from "./views.js";

const PLANS_KEPT = 5;
const UNRESOLVED = "ResolutionFailed";
const AWAITING = "DependenciesPending";
/** An API may come from outside any CSV, and nothing tells of that. */
const UNRESOLVED_RETRY_MS = 300_000;

interface Standing {
  /** Absent if nothing is known beyond what the status says already. */
  state?: string;
  plan?: KubeObject;
  conditions: NewCondition[];
}

/** Each step is finished before the next, unless it has failed or been refused. So is a takeover. */
function isUnderWay(csv: KubeObject): boolean {
  const reason = stringAt(csv, "status", "reason");
  if (hasRun(csv)) return !noteOn(csv, "installedWith") && reason === "InstallSucceeded";
  return phaseOf(csv) !== "Failed" && reason !== "RequirementsNotMet";
}

/** One reconcile of one Subscription. It only decides on the next version; the InstallPlan takes it from there. */
class SubscriptionReconciler {
  readonly #subscription: KubeObject;
  readonly #csvChain: CsvChain;
  /** The oldest first. */
  readonly #plans: KubeObject[];
  readonly #catalogCache: CatalogCache;
  readonly #context: Context;

  constructor(
    subscription: KubeObject,
    csvChain: CsvChain,
    plans: readonly KubeObject[],
    catalogCache: CatalogCache,
    context: Context,
  ) {
    this.#subscription = subscription;
    this.#csvChain = csvChain;
    const generationOf = (plan: KubeObject): number => numberAt(plan, "spec", "generation") ?? 0;
    this.#plans = plans
      .filter((plan) => controllerOf(plan)?.uid === subscription.metadata.uid)
      .sort((a, b) => generationOf(a) - generationOf(b));
    this.#catalogCache = catalogCache;
    this.#context = context;
  }

  async take(): Promise<Again | undefined> {
    const [subscription, { catalogs }] = [this.#subscription, this.#catalogCache];
    const sources = await sourcesFor(subscription, this.#catalogCache, this.#context);
    const problem = catalogProblem(subscription, sources, catalogs);
    const { state, plan, conditions } = await this.#decide();
    const installedCSV = installedIn(this.#csvChain)?.metadata.name ?? stringAt(subscription, "status", "installedCSV");
    const all = [
      healthCondition(problem),
      ...conditions,
      ...deprecationConditions(subscription, installedCSV, catalogs),
    ];
    const ref = plan && { ...refOf(plan), uid: plan.metadata.uid };
    const fieldsFor = (current: KubeObject): JsonObject => ({
      installedCSV,
      ...(state && {
        state,
        currentCSV: plan && state !== "AtLatestKnown" ? csvNameIn(plan) : this.#csvChain.csvs[0]?.metadata.name,
      }),
      ...(ref && {
        installPlanRef: ref,
        installplan: { apiVersion: ref.apiVersion, kind: ref.kind, name: ref.name, uuid: ref.uid },
        installPlanGeneration: numberAt(plan, "spec", "generation"),
      }),
      catalogHealth: catalogHealthOf(current, sources, catalogs),
      conditions: conditionsFor(current, all),
    });
    await writeStatus(this.#context.cluster, subscription, fieldsFor, "lastUpdated");
    if (state) await this.#prunePlans(plan);
    return conditions.some(({ type }) => type === UNRESOLVED) ? { againInMs: UNRESOLVED_RETRY_MS } : undefined;
  }

  #planOf(csv: KubeObject | undefined): KubeObject | undefined {
    return this.#plans.findLast((plan) => csvNameIn(plan) === csv?.metadata.name);
  }

  /** How things stand with the newest CSV, if nothing follows it. */
  #atRest(...conditions: NewCondition[]): Standing {
    const [newest] = this.#csvChain.csvs;
    const plan = this.#planOf(newest);
    const [reason = "", message = ""] = ["reason", "message"].map((field) => stringAt(newest, "status", field));
    const hasProblem =
      reason !== "InstallSucceeded" && ["Succeeded", "Failed", "Pending"].includes(phaseOf(newest) ?? "");
    const problems = hasProblem ? [raised("CSVDegraded", reason, message)] : [];
    if (!newest || hasRun(newest))
      return { state: newest ? "AtLatestKnown" : "UpgradeAvailable", plan, conditions: [...problems, ...conditions] };
    const standing = plan
      ? standingOf(plan)
      : { state: phaseOf(newest) === "Failed" ? "UpgradeFailed" : "UpgradePending", conditions: problems };
    return { ...standing, plan, conditions: [...standing.conditions, ...conditions] };
  }

  async #unresolved(message: string): Promise<Standing> {
    await recordEvent(this.#context, this.#subscription, { type: "Warning", reason: UNRESOLVED, message });
    return this.#atRest(raised(UNRESOLVED, "ConstraintsNotSatisfiable", message));
  }

  async #decide(): Promise<Standing> {
    const {
      subscription: oldest,
      packageName,
      csvs: [newest],
    } = this.#csvChain;
    if (oldest && oldest.metadata.uid !== this.#subscription.metadata.uid) {
      return {
        conditions: [
          raised(
            UNRESOLVED,
            "ConstraintsNotSatisfiable",
            `The Subscription ${oldest.metadata.name} already manages ${packageName} in this namespace.`,
          ),
        ],
      };
    }
    if (wasRemoved(this.#csvChain)) {
      const message =
        "Its CSV has been deleted. To install the operator again, delete this Subscription and create it anew.";
      return this.#atRest(raised("InstalledCSVMissing", "Deleted", message));
    }
    if (newest && (await this.#withdraws(newest))) return { conditions: [] };
    if (newest && isUnderWay(newest)) return this.#atRest();
    if (!this.#catalogCache.catalogs.get(catalogKeyOf(this.#subscription))?.catalog)
      return newest && !hasRun(newest) ? this.#atRest() : { conditions: [] };
    const next = await nextStep(this.#subscription, this.#csvChain, this.#catalogCache, this.#context);
    if (next.outcome === "current") return this.#atRest();
    if (next.outcome === "impossible") return this.#unresolved(next.explanation);
    return next.dependencies.length > 0 ? this.#awaitDependencies(next.dependencies) : this.#proceedTo(next);
  }

  /** Deletes a CSV that has left no trace in the cluster, once the channel no longer leads to it. */
  async #withdraws(csv: KubeObject): Promise<boolean> {
    const isTraceless = wasRolledBack(csv) || (phaseOf(csv) === "Pending" && !hasRun(csv));
    const plan = this.#planOf(csv);
    if (!isTraceless || !noteOn(csv, "fromCatalog") || !hasLeftChannel(csv, this.#subscription, this.#catalogCache))
      return false;
    // The plan goes first, or it would make the CSV again.
    for (const object of plan ? [plan, csv] : [csv]) await deleteByUid(this.#context.cluster, object);
    return true;
  }

  async #awaitDependencies(dependencies: readonly Dependency[]): Promise<Standing> {
    const namespace = namespaceOf(this.#subscription);
    const present = await listIn(this.#context, SUBSCRIPTIONS, namespace);
    for (const { bundle, catalog, channel } of dependencies) {
      if (present.some((other) => stringAt(other, "spec", "name") === bundle.packageName)) continue;
      const [sourceNamespace, source] = catalog.split("/");
      const spec = {
        name: bundle.packageName,
        channel,
        source,
        sourceNamespace,
        startingCSV: bundle.name,
        installPlanApproval: this.#approval(),
      };
      const name = releaseNameOf([bundle.packageName, channel, source, sourceNamespace].join("-"));
      await this.#createOnce({ ...SUBSCRIPTION, metadata: { name, namespace }, spec });
    }
    const needs = dependencies.map(
      ({ neededBy, requirement, bundle }) =>
        `${neededBy} needs ${describeRequirement(requirement)}, and waits for the Subscription of ${bundle.packageName}.`,
    );
    return { ...this.#atRest(raised(AWAITING, "WaitingForDependencies", needs.join("\n"))), state: "UpgradeAvailable" };
  }

  #approval(): string {
    return stringAt(this.#subscription, "spec", "installPlanApproval")?.toLowerCase() === "manual"
      ? "Manual"
      : "Automatic";
  }

  async #createOnce(object: KubeObject): Promise<KubeObject> {
    const { cluster } = this.#context;
    return cluster.create(object).catch(async (error: unknown) => {
      const present = hasStatus(error, 409) ? await cluster.get(refOf(object)) : undefined;
      if (!present) throw error;
      return present;
    });
  }

  async #proceedTo({ bundle, catalog }: Offer): Promise<Standing> {
    const approval = this.#approval();
    const name = `install-${digestOf([this.#subscription.metadata.uid, catalog, bundle.name, installedIn(this.#csvChain)?.metadata.uid ?? ""]).slice(0, 8)}`;
    const generation = (numberAt(this.#plans.at(-1), "spec", "generation") ?? 0) + 1;
    const spec = {
      clusterServiceVersionNames: [bundle.name],
      approval,
      approved: approval === "Automatic",
      generation,
    };
    const annotations = { [NOTES.package]: bundle.packageName, [NOTES.catalog]: catalog };
    const labels = packageLabel(bundle.packageName, namespaceOf(this.#subscription));
    const wanted = ownedBy(this.#subscription, { ...INSTALL_PLAN, metadata: { name, labels, annotations }, spec });
    const plan = this.#plans.find(({ metadata }) => metadata.name === name) ?? (await this.#createOnce(wanted));
    const awaitsCsv = !this.#csvChain.csvs.some(({ metadata }) => metadata.name === bundle.name);
    // The cached plan may be behind, and an approval that was given since must stand.
    const inThisMode = (current: KubeObject): KubeObject =>
      stringAt(current, "spec", "approval") === approval
        ? current
        : { ...current, spec: { ...objectAt(current, "spec"), approval, approved: spec.approved } };
    if (awaitsCsv && inThisMode(plan) !== plan) await update(this.#context.cluster, plan, inThisMode);
    return { ...standingOf(plan), plan };
  }

  /** A plan that was overtaken before it made its CSV must not be approved later. */
  async #prunePlans(current: KubeObject | undefined): Promise<void> {
    const others = this.#plans.filter(
      (plan) =>
        plan.metadata.name !== current?.metadata.name &&
        !this.#csvChain.csvs.some((csv) => csv.metadata.name === csvNameIn(plan)),
    );
    const kept = others.filter((plan) => phaseOf(plan) === "Complete").slice(1 - PLANS_KEPT);
    for (const plan of others.filter((each) => !kept.includes(each))) await deleteByUid(this.#context.cluster, plan);
  }
}

function isWaiting(subscription: KubeObject): boolean {
  return [UNRESOLVED, AWAITING].some((type) => conditionOf(subscription, type));
}

export function subscriptionController(catalogCache: CatalogCache): Task {
  return controller({
    resource: SUBSCRIPTIONS,
    owns: [PLANS],
    onStart(wake, { informer }) {
      catalogCache.catalogs.subscribe((key) => wake((subscription) => isVisible(key, subscription, catalogCache)));
      informer(CATALOG_SOURCES).onChange(({ before, after }) => {
        const source = after ?? before;
        if (source && before?.metadata.generation !== after?.metadata.generation)
          wake((subscription) => isVisible(cacheKey(source.metadata), subscription, catalogCache));
      });
      informer(CSVS).onChange(({ before, after }) => {
        const csv = after ?? before;
        if (!csv || jsonEqual(standingOfCsv(before), standingOfCsv(after))) return;
        const isIts = (subscription: KubeObject): boolean =>
          (noteOn(csv, "package") ?? stringAt(subscription, "spec", "name")) === stringAt(subscription, "spec", "name");
        wake((subscription) => isWaiting(subscription) || (inSameNamespace(csv, subscription) && isIts(subscription)));
      });
      informer(SUBSCRIPTIONS).onChange(({ before, after }) => {
        if (before && !after) wake((subscription) => inSameNamespace(before, subscription) && isWaiting(subscription));
      });
    },
    resyncMs: RESYNC_MS,
    async reconcile(subscription, context) {
      const namespace = namespaceOf(subscription);
      const csvChain = await readCsvChain(namespace, stringAt(subscription, "spec", "name") ?? "", context);
      await addLabels(context.cluster, subscription, packageLabel(csvChain.packageName, namespace));
      return new SubscriptionReconciler(
        subscription,
        csvChain,
        await listIn(context, PLANS, namespace),
        catalogCache,
        context,
      ).take();
    },
  });
}

function standingOfCsv(csv: KubeObject | undefined): unknown {
  return (
    csv && [phaseOf(csv), stringAt(csv, "status", "reason"), csv.metadata.annotations, csv.metadata.deletionTimestamp]
  );
}
