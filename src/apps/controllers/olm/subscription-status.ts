import { type NewCondition, storedCondition } from "../../../core/k8s/conditions.js";
import { type KubeObject, refOf } from "../../../core/k8s/object.js";
import { type JsonObject, objectsAt, stringAt } from "../../../core/primitives/json.js";
import { deprecationsOf } from "../../../inputs/repositories/olm/index.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { timestamp } from "../status.js";
import type { Catalogs } from "./catalogs.js";
import { catalogKeyOf } from "./next-step.js";
import { BLOCKED } from "./plan-status.js";
import { phaseOf } from "./views.js";

export function raised(type: string, reason: string, message: string): NewCondition {
  return { type, status: "True", reason, message };
}

/** Undefined while the Subscription's own catalog can be read. */
export function catalogProblem(
  subscription: KubeObject,
  sources: readonly KubeObject[],
  catalogs: Catalogs,
): string | undefined {
  const key = catalogKeyOf(subscription);
  if (!sources.some(({ metadata }) => cacheKey(metadata) === key))
    return `There is no CatalogSource ${key} in the Subscription's namespace or in a global one (--global-catalog-namespace).`;
  const held = catalogs.get(key);
  if (held?.problem) return `The CatalogSource ${key} cannot be read: ${held.problem}`;
  return held ? undefined : `The CatalogSource ${key} has not been read yet.`;
}

export function healthCondition(problem: string | undefined): NewCondition {
  const type = "CatalogSourcesUnhealthy";
  return problem
    ? raised(type, "UnhealthyCatalogSourceFound", problem)
    : { type, status: "False", reason: "AllCatalogSourcesHealthy", message: "Its catalog can be read." };
}

export function catalogHealthOf(
  subscription: KubeObject,
  sources: readonly KubeObject[],
  catalogs: Catalogs,
): JsonObject[] {
  const keyed = sources
    .map((source) => ({ source, key: cacheKey(source.metadata) }))
    .sort((a, b) => a.key.localeCompare(b.key));
  return keyed.map(({ source, key }) => {
    const held = catalogs.get(key);
    const healthy = held !== undefined && held.problem === undefined;
    const { uid } = source.metadata;
    const before = objectsAt(subscription, "status", "catalogHealth").find(
      (entry) => stringAt(entry, "catalogSourceRef", "uid") === uid && entry.healthy === healthy,
    );
    return before ?? { catalogSourceRef: { ...refOf(source), uid }, healthy, lastUpdated: timestamp() };
  });
}

export function deprecationConditions(
  subscription: KubeObject,
  installed: string | undefined,
  catalogs: Catalogs,
): NewCondition[] {
  const pkg = catalogs
    .get(catalogKeyOf(subscription))
    ?.catalog?.packages.get(stringAt(subscription, "spec", "name") ?? "");
  const channel = pkg?.channels.get(stringAt(subscription, "spec", "channel") || (pkg.defaultChannel ?? ""));
  const bundle = pkg?.bundles.get(installed ?? "");
  const notices = pkg && channel ? deprecationsOf(pkg, channel, bundle ? [bundle] : []) : [];
  return notices.length > 0 ? [raised("Deprecated", "Deprecated", notices.join("\n"))] : [];
}

/** What an InstallPlan means for its Subscription. */
export function standingOf(plan: KubeObject): { state: string; conditions: NewCondition[] } {
  const phase = phaseOf(plan) ?? "Planning";
  const { reason = phase, message = "" } = storedCondition(plan, "Installed") ?? {};
  if (phase === "Failed") return { state: "UpgradeFailed", conditions: [raised("InstallPlanFailed", reason, message)] };
  const conditions = [raised("InstallPlanPending", phase === "RequiresApproval" ? phase : reason, message)];
  if (reason === BLOCKED) conditions.push(raised("InstallPlanFailed", reason, message));
  if (reason === "BundleUnpackFailed") conditions.push(raised(reason, reason, message));
  return { state: "UpgradePending", conditions };
}
