import { stringAt, valueAt } from "../../../core/primitives/json.js";
import type { Reply } from "./client.js";

/**
 * What an answer to a provision, an update or a bind means. `again`: nothing happened, and a repeat may work.
 * `refused`: nothing happened, and a repeat will not help. `unsure`: something may exist that nobody knows of.
 */
export type Verdict = "done" | "polls" | "again" | "refused" | "unsure";

/** These are about the caller or the moment, and not about the request. */
const PASSING = new Set([401, 403, 408, 412, 429]);

/** The specification's table for orphan mitigation. */
export function verdictOf({
  status,
  body,
  mayHaveArrived,
}: Pick<Reply, "status" | "body" | "mayHaveArrived">): Verdict {
  if (status === 0) return mayHaveArrived ? "unsure" : "again";
  if (status === 200) return body ? "done" : "again";
  if (status === 201) return body ? "done" : "unsure";
  if (status === 202) return body && typeof (valueAt(body, "operation") ?? "") === "string" ? "polls" : "unsure";
  if (status < 300 || status >= 500) return "unsure";
  return status < 400 || PASSING.has(status) || stringAt(body, "error") === "ConcurrencyError" ? "again" : "refused";
}
