import type { TypeRef } from "../../core/k8s/object.js";
import { PawlError } from "../../core/primitives/index.js";
import { objectsAt, stringAt } from "../../core/primitives/json.js";

export interface StatusCause {
  reason: string;
  message: string;
  field: string;
}

/** The API server's refusal, from its Status object. */
export class ApiError extends PawlError {
  override readonly name = "ApiError";
  readonly status: number;
  /** Such as `Conflict` or `Invalid`; empty if the server gave none. */
  readonly reason: string;
  readonly causes: StatusCause[];
  /** What the refusal is about, which on a 404 may be the namespace or a role instead of the object. */
  readonly about: { kind: string | undefined; name: string | undefined };

  constructor(status: number, body: unknown) {
    const text = typeof body === "string" ? body.trim().slice(0, 500) : stringAt(body, "message");
    super(text || `the server answered ${status}`);
    this.status = status;
    this.reason = stringAt(body, "reason") ?? "";
    this.causes = objectsAt(body, "details", "causes").map((cause) => ({
      reason: stringAt(cause, "reason") ?? "",
      message: stringAt(cause, "message") ?? "",
      field: stringAt(cause, "field") ?? "",
    }));
    this.about = { kind: stringAt(body, "details", "kind"), name: stringAt(body, "details", "name") };
  }
}

export class UnknownKindError extends PawlError {
  override readonly name = "UnknownKindError";

  constructor(type: TypeRef) {
    super(`the cluster does not serve ${type.kind} in ${type.apiVersion}`);
  }
}

export function hasStatus(error: unknown, ...statuses: readonly number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}
