import { conditionsOf } from "../k8s/conditions.js";
import { EVENT, isBuiltIn, NAMESPACE, OLM_GROUP } from "../k8s/kinds.js";
import { groupOf, type KubeObject } from "../k8s/object.js";
import type { DoctorContext } from "./context.js";

function isTerminating({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** A namespace's own admin may read it, but may not list the others. */
export function terminatingNamespaces(context: DoctorContext): Promise<KubeObject[]> {
  return context.once(NAMESPACE, async () => {
    const { namespace: name } = context;
    if (name === undefined) return (await context.list(NAMESPACE, { keep: isTerminating })) ?? [];
    const own = context.received("Namespace objects", await context.cluster.get({ ...NAMESPACE, name }));
    return own && isTerminating(own) ? [own] : [];
  });
}

function isOfNote(object: KubeObject): boolean {
  const isRefused = conditionsOf(object).some(({ message }) => /forbidden/i.test(message));
  return isRefused || object.metadata.deletionTimestamp !== undefined;
}

/**
 * The objects of any kind that are being deleted, or whose conditions tell of a refusal. Each kind is listed once, and
 * only custom resources are read whole.
 */
export function sweep(context: DoctorContext): Promise<KubeObject[]> {
  return context.once(sweep, async () => {
    const lists = context.cluster
      .kinds()
      .filter(({ kind, namespaced }) => kind !== EVENT.kind && (namespaced || context.namespace === undefined))
      .map(async ({ apiVersion, kind }) => {
        // OLM copies its large objects into every namespace.
        const metadataOnly = isBuiltIn({ apiVersion, kind }) || groupOf(apiVersion) === OLM_GROUP;
        const query = { metadataOnly, keep: isOfNote };
        return { kind, answer: await context.cluster.list({ apiVersion, kind, namespace: context.namespace }, query) };
      });
    // A dump's kinds are those that it holds, so one that a namespace lacks is no gap.
    return (await Promise.all(lists)).flatMap(({ kind, answer }) =>
      Array.isArray(answer) || context.cluster.isLive ? (context.received(`${kind} objects`, answer) ?? []) : [],
    );
  });
}
