import { isJsonObject, type JsonObject } from "../primitives/json.js";

const COUNTER = /^[1-9]\d*$/;

/**
 * Orders two `resourceVersion`s of one kind: positive if the first is the later. The API server's own are counters.
 * An aggregated server's may be any text, and then the answer is NaN, unless the two are the same.
 */
export function compareResourceVersions(a: string | undefined, b: string | undefined): number {
  if (a === undefined || b === undefined) return NaN;
  if (a === b) return 0;
  return COUNTER.test(a) && COUNTER.test(b) ? a.length - b.length || (a < b ? -1 : 1) : NaN;
}

/** The manager under which pawl applies every object. */
export const FIELD_MANAGER = "pawl";

/** Pawl also writes as `pawl:NAMESPACE:NAME` to what it shares, and as `pawl-controller` and `pawl-migration`. */
export function isPawlsManager(manager: string): boolean {
  return /^pawl($|[:-])/.test(manager);
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: "Apply" | "Update";
  apiVersion?: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
}

export interface ObjectMeta extends JsonObject {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** Treated as immutable: code that needs a variant makes a copy. */
export interface KubeObject extends JsonObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
}

export interface TypeRef {
  apiVersion: string;
  kind: string;
}

export interface Ref extends TypeRef {
  namespace?: string;
  name: string;
}

/** An object's identity. It leaves the API version out, since an object outlives the version that it was written in. */
export type ObjectKey = string & { readonly brand: "ObjectKey" };

export function isKubeObject(value: unknown): value is KubeObject {
  return (
    isJsonObject(value) &&
    typeof value.apiVersion === "string" &&
    typeof value.kind === "string" &&
    isJsonObject(value.metadata) &&
    typeof value.metadata.name === "string"
  );
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf("/")));
}

export function versionOf(apiVersion: string): string {
  return apiVersion.slice(apiVersion.indexOf("/") + 1);
}

export function apiVersionOf(group: string, version: string): string {
  return group === "" ? version : `${group}/${version}`;
}

/** `Deployment.apps`, or `Service` in the core group. */
export function groupKindOf({ apiVersion, kind }: TypeRef): string {
  const group = groupOf(apiVersion);
  return group === "" ? kind : `${kind}.${group}`;
}

export function refOf(subject: KubeObject | Ref): Ref {
  const { name, namespace } = isKubeObject(subject) ? subject.metadata : subject;
  return { apiVersion: subject.apiVersion, kind: subject.kind, ...(namespace ? { namespace } : {}), name };
}

export function keyOf(subject: KubeObject | Ref): ObjectKey {
  const { name, namespace } = isKubeObject(subject) ? subject.metadata : subject;
  return `${groupKindOf(subject)}/${namespace || ""}/${name}` as ObjectKey;
}

/** `deployment/web`, as kubectl takes it. */
export function nameOf(subject: KubeObject | Ref): string {
  return `${subject.kind.toLowerCase()}/${refOf(subject).name}`;
}

/** `deployment/web in shop`. */
export function fullNameOf(subject: KubeObject | Ref): string {
  const { namespace } = refOf(subject);
  return namespace === undefined ? nameOf(subject) : `${nameOf(subject)} in ${namespace}`;
}

export function withMetadata(object: KubeObject, metadata: Partial<ObjectMeta>): KubeObject {
  return { ...object, metadata: { ...object.metadata, ...metadata } };
}

/** No object has this `resourceVersion`, so an apply that carries it creates, or else gets a 409. */
export const MUST_NOT_EXIST = "1";

/** For an apply over exactly what was seen. A version alone would not keep it from creating what was deleted since. */
export function guardedBy(object: KubeObject, seen: KubeObject | undefined): KubeObject {
  const { uid, resourceVersion = MUST_NOT_EXIST } = seen?.metadata ?? {};
  return withMetadata(object, { ...(uid && { uid }), resourceVersion });
}
