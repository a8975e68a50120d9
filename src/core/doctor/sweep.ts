import { conditionsOf } from "../k8s/conditions.js";
import { EVENT, isBuiltIn } from "../k8s/kinds.js";
import { groupOf, type KubeObject } from "../k8s/object.js";
import { OLM_GROUP } from "../k8s/olm.js";
import type { Inquiry } from "./inquiry.js";

function isOfNote(object: KubeObject): boolean {
  const isRefused = conditionsOf(object).some(({ message }) => /forbidden/i.test(message));
  return isRefused || object.metadata.deletionTimestamp !== undefined;
}

/**
 * The objects of any kind that are being deleted, or whose conditions tell of a refusal. Each kind is listed once, and
 * only custom resources are read whole.
 */
export function sweep(inquiry: Inquiry): Promise<KubeObject[]> {
  return inquiry.once(sweep, async () => {
    const lists = inquiry.cluster
      .kinds()
      .filter(({ kind, namespaced }) => kind !== EVENT.kind && (namespaced || inquiry.namespace === undefined))
      .map(async ({ apiVersion, kind }) => {
        // OLM copies its large objects into every namespace.
        const metadataOnly = isBuiltIn({ apiVersion, kind }) || groupOf(apiVersion) === OLM_GROUP;
        const query = { metadataOnly, keep: isOfNote };
        return { kind, answer: await inquiry.cluster.list({ apiVersion, kind, namespace: inquiry.namespace }, query) };
      });
    // A dump's kinds are those that it holds, so one that a namespace lacks is no gap.
    return (await Promise.all(lists)).flatMap(({ kind, answer }) =>
      Array.isArray(answer) || inquiry.cluster.isLive ? (inquiry.heard(`${kind} objects`, answer) ?? []) : [],
    );
  });
}
