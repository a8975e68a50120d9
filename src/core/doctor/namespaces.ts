import { NAMESPACE } from "../k8s/kinds.js";
import type { KubeObject } from "../k8s/object.js";
import type { Inquiry } from "./inquiry.js";

function isTerminating({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/** A namespace's own admin may read it, but may not list the others. */
export function terminatingNamespaces(inquiry: Inquiry): Promise<KubeObject[]> {
  return inquiry.once(NAMESPACE, async () => {
    const { namespace: name } = inquiry;
    if (name === undefined) return (await inquiry.list(NAMESPACE, { keep: isTerminating })) ?? [];
    const own = inquiry.heard("Namespace objects", await inquiry.cluster.get({ ...NAMESPACE, name }));
    return own && isTerminating(own) ? [own] : [];
  });
}
