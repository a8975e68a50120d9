import { ApiError } from "../../kube/api-error.js";
import { ClusterAccessError } from "../../model/errors.js";
import { booleanAt, type JsonObject } from "../../model/json.js";
import { describePermission, identityOf } from "../../model/rbac.js";
import type { Grant, StepOf } from "../../model/step.js";
import { unlessForbidden } from "../reading.js";
import type { Run } from "../run.js";
import { Pending } from "../waits.js";

const REVIEWS = "/apis/authorization.k8s.io/v1";
const ANSWER_WITHIN_MS = 5000;

function attributesOf({ permission, namespace }: Grant): JsonObject {
  const { verb } = permission;
  if ("url" in permission) return { nonResourceAttributes: { verb, path: permission.url } };
  const [resource, subresource] = permission.resource.split("/");
  return {
    resourceAttributes: { verb, group: permission.group, resource, subresource, name: permission.name, namespace },
  };
}

/** Undefined if the caller may not ask. A namespace's admin may ask only about that namespace. */
async function isAllowed(
  run: Run,
  { object }: StepOf<"confirm-permissions">,
  grant: Grant,
): Promise<boolean | undefined> {
  const spec = { ...identityOf({ namespace: object.namespace ?? "", name: object.name }), ...attributesOf(grant) };
  const ask = async (kind: string, namespace?: string): Promise<boolean> => {
    const path = `${REVIEWS}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase()}s`;
    const body = { apiVersion: "authorization.k8s.io/v1", kind, metadata: { namespace }, spec };
    const answer = await run.cluster.request({ method: "POST", path, body, signal: run.signal });
    return booleanAt(answer.body, "status", "allowed") === true;
  };
  const answer = await ask("SubjectAccessReview").catch(unlessForbidden);
  if (answer !== undefined || !grant.namespace) return answer;
  return ask("LocalSubjectAccessReview", grant.namespace).catch(unlessForbidden);
}

export async function confirmPermissions(run: Run, step: StepOf<"confirm-permissions">): Promise<void> {
  for (const grant of step.grants) {
    const allowed = await run.waits.until(step.object, async () => {
      const answer = await isAllowed(run, step, grant);
      return answer === false ? new Pending(`it may not yet ${describePermission(grant.permission)}`) : answer;
    });
    if (!allowed)
      return run.cannotVerify(step.object, "you may not ask the server whether its permissions are in force");
  }
}

const NO_ANSWER = /no endpoints available|error trying to reach service|no service port/;

/** Asks through the API server, which is the caller that counts. Any answer will do, an error too. */
export async function awaitAnswer(run: Run, { object, backend }: StepOf<"await-answer">): Promise<void> {
  if (await run.isSandbox()) return run.cannotVerify(object, "the sandbox runs no process that could answer");
  const path = `/api/v1/namespaces/${backend.namespace}/services/https:${backend.name}:${backend.port}/proxy/`;
  await run.waits.until(object, async () => {
    try {
      await run.cluster.request({ method: "GET", path, retry: false, timeoutMs: ANSWER_WITHIN_MS, signal: run.signal });
    } catch (error) {
      if (error instanceof ClusterAccessError) {
        // A 401 is the Service's own, and so an answer.
        return /\b401\b|credentials/.test(error.message)
          ? undefined
          : new Pending(`it does not answer: ${error.message}`);
      }
      if (!(error instanceof ApiError)) throw error;
      if (NO_ANSWER.test(error.message)) return new Pending(`it does not answer: ${error.message}`);
      if (error.status === 403 && error.message.includes("services/proxy")) {
        run.cannotVerify(object, "its pods are ready, but you may not call it to see whether it answers");
      }
    }
    return undefined;
  });
}
