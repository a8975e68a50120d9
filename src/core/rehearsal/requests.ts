import type { Grant, ServiceAccountRef } from "../k8s/rbac.js";
import type { JsonObject } from "../primitives/json.js";
import { booleanAt, numberAt, objectAt, objectsAt, stringAt } from "../primitives/json.js";

/** One request of a pod, from the audit log. */
export interface PodRequest {
  /** `NAMESPACE/NAME`. */
  pod: string;
  account: ServiceAccountRef;
  /** In milliseconds. */
  at: number;
  verb: string;
  target: Target;
  subresource?: string;
  status: number;
  message: string;
  /** The fields that the server found wrong, each with its reason. */
  causes: string[];
  /** What the authorizer or an access review was asked, with the object's name. */
  asked?: Grant;
  /** What the authorizer denied, or an access review refused, for any name. */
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

export function grantKey({ account, denied }: Pick<PodRequest, "account" | "denied">): string {
  return JSON.stringify([account, denied]);
}

export function withoutName({ permission, ...scope }: Grant): Grant {
  if ("url" in permission) return { permission, ...scope };
  const { name: _name, ...rest } = permission;
  return { permission: rest, ...scope };
}

/** The name that a request is authorized by, unless that differs from pod to pod: an event's, its own or its ReplicaSet's. */
function stableNameOf({ pod, asked }: PodRequest): string | undefined {
  if (!asked || "url" in asked.permission) return undefined;
  const { verb, resource, name } = asked.permission;
  const own = pod.slice(pod.indexOf("/") + 1);
  const isOwn = name?.includes(own) || (resource === "replicasets" && own.startsWith(`${name}-`));
  // The authorizer does not see the name of what is being created.
  return isOwn || resource === "events" || (verb === "create" && !resource.includes("/")) ? undefined : name;
}

/** The same request, denied only for its object's name. */
export function deniedByName(request: PodRequest): PodRequest {
  const [{ denied }, name] = [request, stableNameOf(request)];
  return denied && name ? { ...request, denied: { ...denied, permission: { ...denied.permission, name } } } : request;
}

/** Equal for two requests that ask the authorizer the same. */
export function accessKey(request: PodRequest): string {
  return JSON.stringify([request.account, request.asked && withoutName(request.asked), stableNameOf(request)]);
}

/** `attributes` are an access review's, or an audit entry's in the same form. */
function grantOf(verb: string, attributes: JsonObject | undefined, url: string): Grant {
  if (!attributes) return { permission: { verb, url } };
  const [group = "", resource = "", subresource, name] = ["group", "resource", "subresource", "name"].map((key) =>
    stringAt(attributes, key),
  );
  const permission = { verb, group, resource: subresource ? `${resource}/${subresource}` : resource };
  return {
    permission: { ...permission, name: name || undefined },
    namespace: stringAt(attributes, "namespace") || undefined,
  };
}

function reviewedIn(review: JsonObject): Grant {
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

function accessIn(entry: unknown, target: Target): Pick<PodRequest, "asked" | "denied"> {
  // What an impersonated user may not do is no permission of the operator's.
  if (objectAt(entry, "impersonatedUser")) return {};
  const [ref, review] = [objectAt(entry, "objectRef"), objectAt(entry, "responseObject")];
  const isReview = review?.kind === "SelfSubjectAccessReview";
  const asked = isReview
    ? reviewedIn(review)
    : grantOf(stringAt(entry, "verb") ?? "", ref && { ...ref, ...target }, target.resource);
  const isDenied = isReview
    ? !booleanAt(review, "status", "allowed")
    : stringAt(entry, "annotations", "authorization.k8s.io/decision") === "forbid";
  return { asked, denied: isDenied ? withoutName(asked) : undefined };
}

function causesIn(entry: unknown): string[] {
  return objectsAt(entry, "responseStatus", "details", "causes").flatMap((cause) => {
    const field = stringAt(cause, "field");
    return field ? `${field.replace(/\[\d+\]/g, "")} ${stringAt(cause, "reason")}` : [];
  });
}

/** Undefined for a request that tells nothing of what an operator does, such as an event or a dry run. */
export function requestOf(entry: unknown): PodRequest | undefined {
  const [, , home = "", name] = (stringAt(entry, "user", "username") ?? "").split(":");
  const [path = "", query = ""] = (stringAt(entry, "requestURI") ?? "").split("?");
  const ref = objectAt(entry, "objectRef");
  const target = targetIn(ref, path);
  const { asked, denied } = accessIn(entry, target);
  if (name === undefined || (!denied && (target.resource === "events" || /(^|&)dryRun=/.test(query)))) return undefined;
  return {
    pod: `${home}/${stringAt(entry, "user", "extra", "authentication.kubernetes.io/pod-name", 0)}`,
    account: { namespace: home, name },
    at: Date.parse(stringAt(entry, "stageTimestamp") ?? ""),
    // An eviction deletes its pod.
    verb: ref?.subresource === "eviction" ? "delete" : (stringAt(entry, "verb") ?? ""),
    target,
    subresource: stringAt(ref, "subresource"),
    status: numberAt(entry, "responseStatus", "code") ?? 0,
    message: stringAt(entry, "responseStatus", "message") ?? "",
    causes: causesIn(entry),
    asked,
    denied,
  };
}
