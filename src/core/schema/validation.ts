import type { FieldPath } from "../primitives/json.js";

export interface Violation {
  path: FieldPath;
  /** In the spirit of the server's words, without the path or the value. A rule's own message may quote values. */
  message: string;
  /** For a rule: words that come from the CRD alone, and so quote no value. */
  fixedMessage?: string;
  value: unknown;
  /** The schema's keyword, such as `type`, `required` or `x-kubernetes-list-type`; `cel` for a rule; or `metadata`. */
  keyword: string;
}

/** A rule or pattern that gave no verdict. */
export interface Unevaluated {
  path: FieldPath;
  rule: string;
  why: string;
}

export interface Validation {
  violations: Violation[];
  unevaluated: Unevaluated[];
}

/** What is wrong with one value, before its place is known. */
export type Fault = Pick<Violation, "keyword" | "message">;
