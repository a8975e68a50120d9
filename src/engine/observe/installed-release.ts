import { keyOf } from "../../core/k8s/object.js";
import type { Release } from "../../core/release/release.js";
import type { CallOptions } from "../../io/kube/cluster.js";
import { Ledger } from "../ledger/ledger.js";

/** The release as pawl last applied it. An upgrade that failed since may have written some of its objects. */
export async function readInstalledRelease(ledger: Ledger, options: CallOptions): Promise<Release | undefined> {
  const plans = await ledger.appliedPlans(options);
  const [first] = plans;
  if (!first) return undefined;
  const lastPlanOf = new Map(plans.flatMap((plan) => plan.objects.map(({ object }) => [keyOf(object), plan] as const)));
  const manifests = plans.flatMap((plan) =>
    plan.objects.filter(({ object }) => lastPlanOf.get(keyOf(object)) === plan),
  );
  const { kind, bundle, values, emptyFiles } = first;
  return {
    kind,
    bundle,
    values,
    emptyFiles,
    version: ledger.latest?.version ?? "",
    manifests,
    notes: [],
  };
}
