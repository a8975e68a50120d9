import { numberAt } from "../../primitives/json.js";
import type { UnlistableError } from "../../release/existing-objects.js";
import { mayQuoteFrom, type Upgrade } from "../rule.js";

/** A conversion webhook's failure may quote an object of any namespace. A denial quotes none. */
export function whyUnlisted(error: UnlistableError, upgrade: Upgrade): string {
  const status = numberAt(error.cause, "status");
  if (status === undefined || status === 403 || mayQuoteFrom(undefined, upgrade)) return error.message;
  return `the server answered ${status} when they were listed`;
}
