import type { JsonObject } from "../../../core/primitives/json.js";

export interface Answer {
  status: number;
  body: JsonObject;
  headers?: Record<string, string>;
}

/** Ends a call with an answer that says why. It is thrown before anything is stored. */
export class Refusal extends Error {
  readonly answer: Answer;

  constructor(status: number, description: string, more: JsonObject = {}, headers?: Answer["headers"]) {
    super(description);
    this.answer = { status, body: { ...more, description }, headers };
  }
}

export const GONE: Answer = { status: 410, body: {} };

export function malformed(description: string): Refusal {
  return new Refusal(400, description);
}

export function busy(description: string): Refusal {
  return new Refusal(422, description, { error: "ConcurrencyError" });
}

export function asyncRequired(): Refusal {
  return new Refusal(422, "This operation takes time; send accepts_incomplete=true.", { error: "AsyncRequired" });
}

export function noSuch(kind: "instance" | "binding"): Refusal {
  return new Refusal(404, `There is no such ${kind}.`);
}
