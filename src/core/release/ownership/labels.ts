import type { KubeObject } from "../../k8s/object.js";
import type { ReleaseId } from "../release.js";

export const RELEASE_LABEL = "pawl.dev/release";
export const RELEASE_NAMESPACE_LABEL = "pawl.dev/release-namespace";

/** Marks a webhook configuration, CRD, APIService or Secret that carries a certificate which pawl made. */
export const OWN_CERTIFICATE_ANNOTATION = "pawl.dev/own-certificate";

export function releaseLabels(id: ReleaseId): Record<string, string> {
  return { [RELEASE_LABEL]: id.name, [RELEASE_NAMESPACE_LABEL]: id.namespace };
}

export function releaseSelector(id: ReleaseId): string {
  return `${RELEASE_LABEL}=${id.name},${RELEASE_NAMESPACE_LABEL}=${id.namespace}`;
}

export function releaseOf(object: KubeObject): ReleaseId | undefined {
  const name = object.metadata.labels?.[RELEASE_LABEL];
  const namespace = object.metadata.labels?.[RELEASE_NAMESPACE_LABEL];
  return name && namespace ? { name, namespace } : undefined;
}

export function belongsTo(object: KubeObject, id: ReleaseId): boolean {
  const owner = releaseOf(object);
  return owner?.name === id.name && owner.namespace === id.namespace;
}

export function withReleaseLabels(object: KubeObject, id: ReleaseId): KubeObject {
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, ...releaseLabels(id) } } };
}
