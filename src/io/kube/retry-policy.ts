import { stringAt } from "../../core/primitives/json.js";
import type { ApiError } from "./api-error.js";
import type { ApiRequest } from "./cluster.js";
import { JSON_PATCH } from "./wire.js";

export const API_BACKOFF = { firstMs: 100, longestMs: 2000, jitter: 0.5 };

/** The server answers 500 to many a faulty object too, so only the faults known to pass are retried for long. */
const PASSING_FAULT = new RegExp(
  [
    "etcdserver: (request timed out|leader changed|no leader|not leader|too many requests|server stopped)",
    "rpc error: code = (Unavailable|DeadlineExceeded)",
    "context deadline exceeded",
    "connection (refused|reset by peer)",
    "client connection lost",
    "apiserver is shutting down",
    "resource quota evaluation timed out",
  ].join("|"),
);

/** These quote an object's content or a webhook's own network error, which may look like the above. */
const NOT_THE_SERVERS_FAULT =
  /failed (calling|to call) webhook|conversion webhook|admission webhook|failed to (create|convert) /;

/** Any other 500 may be of either sort, and gets this many attempts, which take less than a second. */
const UNCERTAIN_ATTEMPTS = 4;

/** Admission lost a race to update a quota's usage. Callers would take it to mean that their object exists. */
const QUOTA_RACE = "Operation cannot be fulfilled on resourcequotas";

const REVIEW_PATH = /^\/apis\/(authorization|authentication)\.k8s\.io\//;

/** Whether doing it twice does no more than doing it once. The second time may be refused with a 409. */
export function isRepeatable({ method, path, query, body, contentType }: ApiRequest): boolean {
  if (query?.dryRun) return true;
  if (method === "POST") return REVIEW_PATH.test(path) || Boolean(stringAt(body, "metadata", "name"));
  return contentType !== JSON_PATCH;
}

/** Whether a later attempt may fare better, and is safe. `failures` counts this one. */
export function isWorthRetrying(error: ApiError, repeatable: boolean, failures: number): boolean {
  // The server turns these away before it acts.
  if (error.status === 429) return true;
  if (!repeatable || NOT_THE_SERVERS_FAULT.test(error.message)) return false;
  if (error.status === 500)
    return failures < UNCERTAIN_ATTEMPTS || error.reason === "ServerTimeout" || PASSING_FAULT.test(error.message);
  return [502, 503, 504].includes(error.status);
}

/** On a write of a quota itself, the same words are an ordinary conflict. */
export function lostQuotaRace({ method }: ApiRequest, error: ApiError): boolean {
  return method === "POST" && error.status === 409 && error.message.startsWith(QUOTA_RACE);
}
