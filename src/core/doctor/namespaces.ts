import { NAMESPACE } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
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
