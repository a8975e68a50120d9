import type { CallOptions } from "../kube/cluster.js";
import { Ledger } from "../ledger/ledger.js";
import { keyOf } from "../model/object.js";
import type { Release } from "../model/release.js";

/** The release as pawl last applied it. An upgrade that failed since may have written some of its objects. */
export async function readInstalledRelease(ledger: Ledger, options: CallOptions): Promise<Release | undefined> {
  const plans = await ledger.appliedPlans(options);
  const [first] = plans;
  if (!first) return undefined;
  const objects = new Map(plans.flatMap((plan) => plan.objects).map((each) => [keyOf(each.object), each]));
  const { kind, bundle, values, emptyFiles } = first;
  return {
    kind,
    bundle,
    values,
    emptyFiles,
    version: ledger.latest?.version ?? "",
    manifests: [...objects.values()],
    notes: [],
  };
}
