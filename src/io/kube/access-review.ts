import { type Grant, identityOf, type ServiceAccountRef } from "../../core/k8s/rbac.js";
import { booleanAt, type JsonObject, objectAt } from "../../core/primitives/json.js";
import { type Reader, unlessForbidden } from "./reading.js";

const AUTHORIZATION = "authorization.k8s.io/v1";

/** Creates a review of any kind, and gives its status. */
export async function review(
  { cluster, signal }: Reader,
  kind: string,
  spec: JsonObject,
  namespace?: string,
): Promise<JsonObject | undefined> {
  const path = `/apis/${AUTHORIZATION}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase()}s`;
  const body = { apiVersion: AUTHORIZATION, kind, metadata: { namespace }, spec };
  return objectAt((await cluster.request({ method: "POST", path, body, signal })).body, "status");
}

export function attributesOf({ permission, namespace }: Grant): JsonObject {
  const { verb } = permission;
  if ("url" in permission) return { nonResourceAttributes: { verb, path: permission.url } };
  const [resource, subresource] = permission.resource.split("/");
  return {
    resourceAttributes: { verb, group: permission.group, resource, subresource, name: permission.name, namespace },
  };
}

/** Whether a ServiceAccount has a grant now. Undefined if the caller may not ask; a namespace's admin may, about that namespace. */
export async function accountMay(
  reader: Reader,
  account: ServiceAccountRef,
  grant: Grant,
): Promise<boolean | undefined> {
  const spec = { ...identityOf(account), ...attributesOf(grant) };
  const ask = (kind: string, namespace?: string): Promise<boolean | undefined> =>
    review(reader, kind, spec, namespace).then((status) => booleanAt(status, "allowed") === true, unlessForbidden);
  return (
    (await ask("SubjectAccessReview")) ??
    (grant.namespace ? ask("LocalSubjectAccessReview", grant.namespace) : undefined)
  );
}
