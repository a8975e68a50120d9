import { contentOf } from "../../core/k8s/content.js";
import { type KubeObject, type ManagedFieldsEntry, refOf } from "../../core/k8s/object.js";
import { afterTakeover } from "../../core/release/ownership/takeover.js";
import { ApiError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";

/**
 * The server's word on an adopted or restored object. A dry run of an apply merges with the old installer's fields, which will be
 * gone by then, and cannot move their ownership. So the outcome is worked out here, and tried as a patch.
 */
export async function dryRunAfterTakeover(
  cluster: Cluster,
  live: KubeObject,
  applied: KubeObject,
  { managers, signal }: CallOptions & { managers: readonly ManagedFieldsEntry[] },
): Promise<KubeObject | ApiError> {
  const { metadata, ...content } = contentOf(afterTakeover(live, applied, managers));
  const { metadata: _, ...former } = contentOf(live);
  const pointer = (key: string): string => `/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  const body = [
    ...Object.keys(former).flatMap((key) => (key in content ? [] : { op: "remove", path: pointer(key) })),
    ...Object.entries(content).map(([key, value]) => ({ op: "add", path: pointer(key), value })),
    ...(["labels", "annotations"] as const).map((key) => ({
      op: "add",
      path: `/metadata/${key}`,
      value: metadata[key] ?? {},
    })),
  ];
  try {
    return await cluster.patch(refOf(live), { type: "json", body }, { dryRun: true, signal });
  } catch (error) {
    if (error instanceof ApiError) return error;
    throw error;
  }
}
