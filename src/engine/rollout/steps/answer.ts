import { ClusterAccessError } from "../../../core/primitives/index.js";
import type { StepOf } from "../../../core/release/step.js";
import { ApiError } from "../../../io/kube/api-error.js";
import type { Run } from "../run.js";
import { Pending } from "../waits.js";

const ANSWER_WITHIN_MS = 5000;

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
