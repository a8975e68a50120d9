import type { Grant, ServiceAccountRef } from "../k8s/rbac.js";
import type { JsonObject } from "../primitives/json.js";
import { booleanAt, numberAt, objectAt, stringAt } from "../primitives/json.js";

/** One request of a pod, from the audit log. */
export interface PodRequest {
  /** `NAMESPACE/NAME`. */
  pod: string;
  account: ServiceAccountRef;
  /** In milliseconds. */
  at: number;
  verb: string;
  target: Target;
  status: number;
  message: string;
  /** What the authorizer denied, or an access review refused. */
  denied?: Grant;
}

/** What a request is about. `name` is empty for a collection, and `resource` is a path for what is no resource. */
export interface Target {
  group: string;
  resource: string;
  namespace: string | undefined;
  name: string;
}

const REVIEW_GROUPS = ["authorization.k8s.io", "authentication.k8s.io"];

export function targetKey({ group, resource, namespace = "", name }: Target): string {
  return `${group}/${resource}/${namespace}/${name}`;
}

export function isWrite({ verb, target }: PodRequest): boolean {
  return /^(create|update|patch|delete|deletecollection)$/.test(verb) && !REVIEW_GROUPS.includes(target.group);
}

export function hasSucceeded({ status }: PodRequest): boolean {
  return status < 400;
}

/** `attributes` are an access review's, or an audit entry's in the same form. */
function grantOf(verb: string, attributes: JsonObject | undefined, url: string): Grant {
  if (!attributes) return { permission: { verb, url } };
  const [group = "", resource = "", subresource] = ["group", "resource", "subresource"].map((key) =>
    stringAt(attributes, key),
  );
  const permission = { verb, group, resource: subresource ? `${resource}/${subresource}` : resource };
  return { permission, namespace: stringAt(attributes, "namespace") || undefined };
}

function refusedReviewIn(entry: unknown): Grant | undefined {
  const review = objectAt(entry, "responseObject");
  if (review?.kind !== "SelfSubjectAccessReview" || booleanAt(review, "status", "allowed")) return undefined;
  const [attributes, other] = [
    objectAt(review, "spec", "resourceAttributes"),
    objectAt(review, "spec", "nonResourceAttributes"),
  ];
  return grantOf(stringAt(attributes ?? other, "verb") ?? "", attributes, stringAt(other, "path") ?? "");
}

function targetIn(ref: JsonObject | undefined, path: string): Target {
  const [group = "", resource = path, name = ""] = ["apiGroup", "resource", "name"].map((key) => stringAt(ref, key));
  // A namespace is given as its own namespace.
  return { group, resource, name, namespace: resource === "namespaces" ? undefined : stringAt(ref, "namespace") };
}

function denialIn(entry: unknown, target: Target): Grant | undefined {
  // What an impersonated user may not do is no permission of the operator's.
  if (objectAt(entry, "impersonatedUser")) return undefined;
  if (stringAt(entry, "annotations", "authorization.k8s.io/decision") !== "forbid") return refusedReviewIn(entry);
  const ref = objectAt(entry, "objectRef");
  return grantOf(stringAt(entry, "verb") ?? "", ref && { ...ref, ...target }, target.resource);
}

/** Undefined for a request that tells nothing of what an operator does, such as an event or a dry run. */
export function requestOf(entry: unknown): PodRequest | undefined {
  const [, , home = "", name] = (stringAt(entry, "user", "username") ?? "").split(":");
  const [path = "", query = ""] = (stringAt(entry, "requestURI") ?? "").split("?");
  const ref = objectAt(entry, "objectRef");
  const target = targetIn(ref, path);
  const denied = denialIn(entry, target);
  if (name === undefined || (!denied && (target.resource === "events" || /(^|&)dryRun=/.test(query)))) return undefined;
  return {
    pod: `${home}/${stringAt(entry, "user", "extra", "authentication.kubernetes.io/pod-name", 0)}`,
    account: { namespace: home, name },
    at: Date.parse(stringAt(entry, "stageTimestamp") ?? ""),
    // An eviction deletes its pod.
    verb: ref?.subresource === "eviction" ? "delete" : (stringAt(entry, "verb") ?? ""),
    target,
    status: numberAt(entry, "responseStatus", "code") ?? 0,
    message: stringAt(entry, "responseStatus", "message") ?? "",
    denied,
  };
}
