import { CSV } from "../k8s/kinds.js";
import type { KubeObject, TypeRef } from "../k8s/object.js";
import { stringAt } from "../primitives/json.js";
import type { DoctorContext } from "./context.js";
import type { RemedyLine } from "./diagnosis.js";

/** OLM copies a ClusterServiceVersion into each namespace that its operator watches. */
const ORIGINALS = { matchExpressions: [{ key: "olm.copiedFrom", operator: "DoesNotExist" }] };

export function statusText(object: KubeObject, field: string): string {
  return stringAt(object, "status", field) ?? "";
}

/** Empty where OLM is not installed, and undefined where it cannot be known. */
export function olmObjects(context: DoctorContext, type: TypeRef): Promise<KubeObject[] | undefined> {
  const keep = (object: KubeObject): boolean =>
    !object.metadata.deletionTimestamp && statusText(object, "reason") !== "Copied";
  return context.once(type, () => context.list(type, { labels: type === CSV ? ORIGINALS : undefined, keep }));
}

export function beside(object: KubeObject, others: readonly KubeObject[] = []): KubeObject[] {
  return others.filter(({ metadata }) => metadata.namespace === object.metadata.namespace);
}

export function planNameOf(subscription: KubeObject): string | undefined {
  return (
    stringAt(subscription, "status", "installPlanRef", "name") ??
    stringAt(subscription, "status", "installplan", "name")
  );
}

/** How OLM is made to try again. Deleting these two keeps the CRDs, and so the custom resources. */
export function reinstallAdvice(
  { commands }: DoctorContext,
  subscription: KubeObject,
  csvNames: readonly string[],
): RemedyLine[] {
  const { namespace } = subscription.metadata;
  return [
    "To start afresh, keep a copy of the Subscription, delete it with its ClusterServiceVersion, and create it again. " +
      "The operator stops meanwhile; its CRDs and custom resources stay:",
    commands.on("get", subscription, "-o", "yaml"),
    commands.on("delete", subscription),
    ...[...new Set(csvNames)]
      .filter(Boolean)
      .map((name) => commands.on("delete", { ...CSV, namespace, name }, "--ignore-not-found")),
  ];
}
