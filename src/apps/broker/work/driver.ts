import type { JsonObject } from "../../../core/primitives/json.js";
import type { BindingRecord, InstanceRecord } from "../state/records.js";
import type { Attempt } from "./attempt.js";

/**
 * What one kind of service does for each operation. Another replica may repeat any of it from the top. A failure is an
 * `OperationFailure`.
 */
export interface Driver {
  /** Provisions or updates, and gives what the record learns from it. */
  install(attempt: Attempt<InstanceRecord>): Promise<Partial<InstanceRecord>>;
  remove(attempt: Attempt<InstanceRecord>): Promise<void>;
  /** Gives the binding's response. */
  bind(attempt: Attempt<BindingRecord>, instance: InstanceRecord): Promise<JsonObject>;
  unbind(attempt: Attempt<BindingRecord>, instance: InstanceRecord): Promise<void>;
}
