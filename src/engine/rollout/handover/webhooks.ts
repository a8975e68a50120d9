import type { WaitCycle } from "../../../core/health/wait-cycle.js";
import { type AdmissionRequest, intercepts } from "../../../core/k8s/admission.js";
import { isKind, LEASE, MUTATING_WEBHOOK, NAMESPACE, SERVICE, VALIDATING_WEBHOOK } from "../../../core/k8s/kinds.js";
import { selectorMatches } from "../../../core/k8s/label-selector.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { type JsonObject, objectAt, stringAt, stringMapAt } from "../../../core/primitives/json.js";
import { backendsOf } from "../../../core/release/backends.js";
import { listAll, readLive, unlessForbidden } from "../../../io/kube/reading.js";
import type { Run } from "../run.js";

/** A fail-closed webhook that has no server from when the old pod stops until the new one is ready. */
export interface Outage {
  webhook: string;
  /** A request that the handover or its undoing needs, and that the webhook would refuse meanwhile. */
  blocks?: string;
}

async function webhooksServedBy(run: Run, pod: KubeObject): Promise<JsonObject[]> {
  const { namespace, labels } = pod.metadata;
  const lists = [VALIDATING_WEBHOOK, MUTATING_WEBHOOK].map(
    async (type) =>
      (await listAll(run, type).catch(unlessForbidden)) ??
      run.plan.objects.map(({ object }) => object).filter((object) => isKind(object, type)),
  );
  const served: JsonObject[] = [];
  for (const configuration of (await Promise.all(lists)).flat()) {
    for (const { backend, path } of backendsOf(configuration)) {
      const webhook = objectAt(configuration, ...path.slice(0, 2));
      if (!webhook || webhook.failurePolicy === "Ignore" || backend.namespace !== namespace) continue;
      const matchLabels = stringMapAt(
        await readLive(run, { ...SERVICE, namespace, name: backend.name }),
        "spec",
        "selector",
      );
      if (Object.keys(matchLabels).length > 0 && selectorMatches({ matchLabels }, labels)) served.push(webhook);
    }
  }
  return served;
}

function requestsOf(
  deployment: KubeObject,
  { newPod, oldPod, lock }: WaitCycle,
): Omit<AdmissionRequest, "namespaceLabels">[] {
  const { labels } = oldPod.metadata;
  const lockType =
    lock && isKind(lock, LEASE)
      ? { group: "coordination.k8s.io", resource: "leases" }
      : { group: "", resource: "configmaps" };
  return [
    ...(lock ? (["CREATE", "UPDATE", "DELETE"] as const) : []).map((operation) => ({
      operation,
      ...lockType,
      labels: lock?.metadata.labels,
    })),
    { operation: "CREATE", group: "", resource: "pods", labels },
    { operation: "DELETE", group: "", resource: "pods", labels },
    { operation: "UPDATE", group: "apps", resource: "replicasets", labels: newPod.metadata.labels },
    { operation: "UPDATE", group: "apps", resource: "deployments", labels: deployment.metadata.labels },
  ];
}

export async function outagesOf(run: Run, deployment: KubeObject, cycle: WaitCycle): Promise<Outage[]> {
  const webhooks = await webhooksServedBy(run, cycle.oldPod);
  if (webhooks.length === 0) return [];
  const name = cycle.oldPod.metadata.namespace ?? "";
  const namespace = await readLive(run, { ...NAMESPACE, name }, { metadataOnly: true }).catch(unlessForbidden);
  const namespaceLabels = namespace?.metadata.labels ?? { "kubernetes.io/metadata.name": name };
  return webhooks.map((webhook) => {
    const blocked = requestsOf(deployment, cycle).find((request) =>
      intercepts(webhook, { ...request, namespaceLabels }),
    );
    return {
      webhook: stringAt(webhook, "name") ?? "",
      blocks: blocked && `${blocked.operation.toLowerCase()} ${blocked.resource}`,
    };
  });
}
