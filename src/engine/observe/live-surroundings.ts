import type { ApiCatalog } from "../../core/k8s/api-catalog.js";
import type { KubeObject, TypeRef } from "../../core/k8s/object.js";
import { type Grant, identityOf } from "../../core/k8s/rbac.js";
import { booleanAt, type JsonObject, objectAt, objectsAt } from "../../core/primitives/json.js";
import { type Surroundings, Unanswered } from "../../core/release/surroundings.js";
import { ApiError, UnknownKindError } from "../../io/kube/api-error.js";
import type { CallOptions, Cluster } from "../../io/kube/cluster.js";
import { listJointly } from "../../io/kube/joint-list.js";

const AUTHORIZATION = "authorization.k8s.io/v1";
/** A review must name a namespace. None can have this name, so only cluster-wide bindings apply in it. */
const NO_NAMESPACE = "cluster.scope";

function attributesOf({ permission, namespace }: Grant): JsonObject {
  if ("url" in permission) return { nonResourceAttributes: { verb: permission.verb, path: permission.url } };
  const [resource, subresource] = permission.resource.split("/");
  return { resourceAttributes: { ...permission, resource, subresource, namespace } };
}

function isRefusal(error: unknown): error is Error {
  return error instanceof ApiError || error instanceof UnknownKindError;
}

export function liveSurroundings(cluster: Cluster, apis: ApiCatalog, { signal }: CallOptions): Surroundings {
  const answers = new Map<string, Promise<unknown>>();

  function once<T>(question: unknown[], ask: () => Promise<T>): Promise<T | Unanswered> {
    const key = JSON.stringify(question);
    const answer =
      answers.get(key) ??
      ask().catch((error: unknown) => {
        if (isRefusal(error)) return new Unanswered(error.message);
        throw error;
      });
    answers.set(key, answer);
    return answer as Promise<T | Unanswered>;
  }

  function served<T extends TypeRef>(type: T): T | undefined {
    const resource = apis.findAnyVersion(type);
    return resource && { ...type, apiVersion: resource.apiVersion };
  }

  async function review(kind: string, spec: JsonObject, namespace?: string): Promise<JsonObject | undefined> {
    const path = `/apis/${AUTHORIZATION}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/${kind.toLowerCase()}s`;
    const { body } = await cluster.request({
      method: "POST",
      path,
      body: { apiVersion: AUTHORIZATION, kind, spec },
      signal,
    });
    return objectAt(body, "status");
  }

  return {
    get: (ref, options) =>
      once(["get", ref, options], async () => {
        const target = served(ref);
        return target && cluster.get(target, { ...options, signal });
      }),
    list: (collection, options) =>
      once(["list", collection, options], async () => {
        const target = served(collection);
        const objects: KubeObject[] = [];
        if (target)
          for await (const object of listJointly(cluster, target, { ...options, signal })) objects.push(object);
        return objects;
      }),
    callerRules: (namespace = NO_NAMESPACE) =>
      once(["rules", namespace], async () => {
        const status = await review("SelfSubjectRulesReview", { namespace });
        return {
          rules: [...objectsAt(status, "resourceRules"), ...objectsAt(status, "nonResourceRules")],
          complete: booleanAt(status, "incomplete") !== true,
        };
      }),
    callerMay: (grant) =>
      once(
        ["may", grant],
        async () => booleanAt(await review("SelfSubjectAccessReview", attributesOf(grant)), "allowed") === true,
      ),
    accountMay: (account, grant) =>
      once(["account", account, grant], async () => {
        // A namespace's admin may ask only the local kind.
        const kind = grant.namespace ? "LocalSubjectAccessReview" : "SubjectAccessReview";
        const status = await review(kind, { ...attributesOf(grant), ...identityOf(account) }, grant.namespace);
        return booleanAt(status, "allowed") === true;
      }),
    objectionTo: (object) =>
      // The manifest's own dry run has already passed on the warnings about its pods.
      cluster.create(object, { dryRun: true, fieldValidation: "Ignore", onWarning: () => {}, signal }).then(
        () => undefined,
        (error: unknown) => {
          if (isRefusal(error)) return error.message;
          throw error;
        },
      ),
  };
}
