import { type Grant, identityOf, type ServiceAccountRef } from "../../core/k8s/rbac.js";
import { booleanAt, type JsonObject } from "../../core/primitives/json.js";
import { hasStatus } from "./api-error.js";
import type { CallOptions, Cluster } from "./cluster.js";

const REVIEWS = "/apis/authorization.k8s.io/v1";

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
  cluster: Cluster,
  account: ServiceAccountRef,
  grant: Grant,
  { signal, localFirst }: CallOptions & { localFirst?: boolean } = {},
): Promise<boolean | undefined> {
  const spec = { ...identityOf(account), ...attributesOf(grant) };
  const ask = async (kind: string, namespace?: string): Promise<boolean | undefined> => {
    const path = `${REVIEWS}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase()}s`;
    const body = { apiVersion: "authorization.k8s.io/v1", kind, metadata: { namespace }, spec };
    try {
      return (
        booleanAt((await cluster.request({ method: "POST", path, body, signal })).body, "status", "allowed") === true
      );
    } catch (error) {
      if (hasStatus(error, 403)) return undefined;
      throw error;
    }
  };
  const local = async (): Promise<boolean | undefined> =>
    grant.namespace ? ask("LocalSubjectAccessReview", grant.namespace) : undefined;
  return localFirst ? ((await local()) ?? ask("SubjectAccessReview")) : ((await ask("SubjectAccessReview")) ?? local());
}
