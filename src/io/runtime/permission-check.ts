import { describePermission, permissionsOfRule } from "../../core/k8s/rbac.js";
import { listed, PawlError } from "../../core/primitives/index.js";
import { booleanAt } from "../../core/primitives/json.js";
import type { CallOptions, Cluster } from "../kube/cluster.js";
import type { Grant } from "./permissions.js";

/** One verb on one resource, in a namespace or else in the whole cluster. */
export interface Access {
  verb: string;
  group: string;
  resource: string;
  name?: string;
  namespace: string | undefined;
}

/** Its message names everything that is missing, on one line. */
export class MissingPermissionsError extends PawlError {
  override readonly name = "MissingPermissionsError";
  readonly missing: readonly Access[];

  constructor(operator: string, missing: readonly Access[]) {
    super(
      `${operator} may not ${describeAll(missing)}. ` +
        "Its roles may be those of another version: apply the ones that came with this image.",
    );
    this.missing = missing;
  }
}

function describeAll(accesses: readonly Access[]): string {
  const verbsByTarget = new Map<string, string[]>();
  for (const access of accesses) {
    const scope = access.namespace === undefined ? "across the cluster" : `in namespace ${access.namespace}`;
    const target = `${describePermission({ ...access, verb: "" })} ${scope}`;
    verbsByTarget.set(target, [...(verbsByTarget.get(target) ?? []), access.verb]);
  }
  return [...verbsByTarget].map(([target, verbs]) => `${listed(verbs, Infinity)}${target}`).join(", nor ");
}

async function isAllowed(cluster: Cluster, access: Access, { signal }: CallOptions): Promise<boolean> {
  const [resource, subresource] = access.resource.split("/");
  const { body } = await cluster.request({
    method: "POST",
    path: "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
    body: {
      apiVersion: "authorization.k8s.io/v1",
      kind: "SelfSubjectAccessReview",
      spec: { resourceAttributes: { ...access, resource, subresource } },
    },
    signal,
  });
  return booleanAt(body, "status", "allowed") === true;
}

/** Asks the server, so the answer holds whichever authorizer it uses. */
export async function missingPermissions(
  cluster: Cluster,
  grants: readonly Grant[],
  options: CallOptions = {},
): Promise<Access[]> {
  const all = grants.flatMap(({ namespace, rules }) =>
    rules.flatMap(permissionsOfRule).flatMap((wanted) => ("url" in wanted ? [] : [{ ...wanted, namespace }])),
  );
  const distinct = [...new Map(all.map((access) => [JSON.stringify(access), access])).values()];
  const verdicts = await Promise.all(distinct.map((access) => isAllowed(cluster, access, options)));
  return distinct.filter((_, index) => !verdicts[index]);
}
