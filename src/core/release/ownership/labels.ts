import { CRD, isKind } from "../../k8s/kinds.js";
import { FIELD_MANAGER, type KubeObject, type Ref } from "../../k8s/object.js";
import { digestOf } from "../../primitives/digest.js";
import type { ReleaseId } from "../release.js";
import type { PlannedObject } from "../step.js";

const USER_PREFIX = "used-by.pawl.dev/";

/** Each user of a shared object has a manager of its own, so that its mark can be withdrawn alone. */
export function sharerManager(id: ReleaseId): string {
  return `${FIELD_MANAGER}:${id.namespace}:${id.name}`;
}

/** The releases that use an object which they did not make. */
export function sharersOf(object: KubeObject): ReleaseId[] {
  return Object.entries(object.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(USER_PREFIX))
    .flatMap(([, value]) => {
      const [namespace, name] = value.split("/");
      return namespace && name ? [{ namespace, name }] : [];
    });
}

export function bareObject({ apiVersion, kind, namespace, name }: Ref): KubeObject {
  return { apiVersion, kind, metadata: { name, ...(namespace ? { namespace } : {}) } };
}

/** What a release sends to the server for one of its objects, and as which manager. */
export function requestFor(
  { object, shared }: Pick<PlannedObject, "object" | "shared">,
  id: ReleaseId,
): { body: KubeObject; manager: string } {
  if (!shared) return { body: withReleaseLabels(object, id), manager: FIELD_MANAGER };
  // Were a sharer to own the schema's fields too, neither release could ever upgrade the CRD.
  const base = isKind(object, CRD) ? bareObject({ ...CRD, name: object.metadata.name }) : object;
  const user = `${id.namespace}/${id.name}`;
  const annotations = { ...base.metadata.annotations, [`${USER_PREFIX}${digestOf(user).slice(0, 16)}`]: user };
  return { body: { ...base, metadata: { ...base.metadata, annotations } }, manager: sharerManager(id) };
}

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
