import type { KubeObject } from "../../../core/k8s/object.js";
import { listed } from "../../../core/primitives/index.js";
import { booleanAt, numberAt, stringAt } from "../../../core/primitives/json.js";
import type { Context } from "../../../io/runtime/context.js";
import { CLASSES, PLANS, type Whereabouts } from "./api.js";
import { RetryableError } from "./retryable-error.js";

/** A class and one of its plans. */
export interface Offer {
  serviceClass: KubeObject;
  plan: KubeObject;
}

export function specText(object: KubeObject | undefined, key: string): string {
  return stringAt(object, "spec", key) ?? "";
}

export function isWithdrawn(offer: KubeObject): boolean {
  return booleanAt(offer, "status", "removedFromBrokerCatalog") ?? false;
}

export function longestPollOf(plan: KubeObject | undefined): number | undefined {
  const seconds = numberAt(plan, "spec", "maximumPollingDuration");
  return seconds ? seconds * 1000 : undefined;
}

function pick(instance: KubeObject, kind: "Class" | "Plan", candidates: readonly KubeObject[]): KubeObject {
  const ways = {
    ExternalName: (offer: KubeObject) => specText(offer, "externalName"),
    ExternalID: (offer: KubeObject) => specText(offer, "externalID"),
    Name: (offer: KubeObject) => offer.metadata.name,
  };
  const given = Object.entries(ways).flatMap(([way, read]) => {
    const wanted = specText(instance, `clusterService${kind}${way}`);
    return wanted ? { wanted, read } : [];
  });
  const matching = candidates.filter((offer) => given.every(({ wanted, read }) => read(offer) === wanted));
  const current = matching.filter((offer) => !isWithdrawn(offer));
  const [found, other] = current.length > 0 ? current : matching;
  // A class with one plan needs no word about it.
  if (found && !other && (given.length > 0 || kind === "Plan")) return found;
  const offered =
    listed(
      candidates
        .filter((offer) => !isWithdrawn(offer))
        .map(ways.ExternalName)
        .sort(),
      10,
    ) || "none";
  const name = given[0]?.wanted;
  const problem = !name
    ? `Set clusterService${kind}ExternalName; on offer: ${offered}.`
    : found
      ? `Several brokers offer ${name}; choose one with clusterService${kind}ExternalID.`
      : `There is no ${kind.toLowerCase()} ${name}; on offer: ${offered}.`;
  throw new RetryableError(`ReferencesNonexistentService${kind}`, problem);
}

/** What an instance's spec names. */
export async function offerFor({ informer, signal }: Context, instance: KubeObject): Promise<Offer> {
  const serviceClass = pick(instance, "Class", await informer(CLASSES).list(signal));
  const plans = (await informer(PLANS).list(signal)).filter(
    (plan) => stringAt(plan, "spec", "clusterServiceClassRef", "name") === serviceClass.metadata.name,
  );
  return { serviceClass, plan: pick(instance, "Plan", plans) };
}

/** What an instance was made from, as far as that is still there. */
export async function offerAt({ informer, signal }: Context, where: Whereabouts | undefined): Promise<Partial<Offer>> {
  const withId = (offers: KubeObject[], id: string | undefined): KubeObject | undefined =>
    offers.find(
      (offer) => specText(offer, "externalID") === id && specText(offer, "clusterServiceBrokerName") === where?.broker,
    );
  return {
    serviceClass: withId(await informer(CLASSES).list(signal), where?.serviceID),
    plan: withId(await informer(PLANS).list(signal), where?.planID),
  };
}

export function whereaboutsOf({ serviceClass, plan }: Offer, instanceID: string): Whereabouts {
  const [serviceID, planID] = [specText(serviceClass, "externalID"), specText(plan, "externalID")];
  return { broker: specText(serviceClass, "clusterServiceBrokerName"), serviceID, planID, instanceID };
}
