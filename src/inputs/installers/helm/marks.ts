import { type KubeObject, withMetadata } from "../../../core/k8s/object.js";
import { Commands } from "../../../core/release/commands.js";
import type { ReleaseId } from "../../../core/release/release.js";

export const RELEASE_NAME = "meta.helm.sh/release-name";
export const RELEASE_NAMESPACE = "meta.helm.sh/release-namespace";
const MANAGED_BY = "app.kubernetes.io/managed-by";

/** The metadata by which Helm knows a release's objects. */
export function helmMarks({ name, namespace }: ReleaseId): Record<"labels" | "annotations", Record<string, string>> {
  return { labels: { [MANAGED_BY]: "Helm" }, annotations: { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } };
}

export function withHelmMarks(object: KubeObject, id: ReleaseId): KubeObject {
  const { labels, annotations } = helmMarks(id);
  const { metadata } = object;
  return withMetadata(object, {
    labels: { ...metadata.labels, ...labels },
    annotations: { ...metadata.annotations, ...annotations },
  });
}

/** The commands that give an object the marks that it lacks. */
export function markingCommands(live: KubeObject, id: ReleaseId, commands: Commands): string[] {
  const command = (verb: string, field: "labels" | "annotations"): string[] => {
    const lacking = Object.entries(helmMarks(id)[field]).filter(
      ([key, value]) => live.metadata[field]?.[key] !== value,
    );
    return lacking.length > 0
      ? [commands.on(verb, live, "--overwrite", ...lacking.map((pair) => pair.join("="))).command]
      : [];
  };
  return [...command("label", "labels"), ...command("annotate", "annotations")];
}
