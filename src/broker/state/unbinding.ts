import { type BindingRecord, isRunning, newOperation, withOperation } from "./records.js";
import type { Store, Stored } from "./store.js";

/**
 * Deletes a binding for which nothing has run, in one write, and otherwise starts its unbind. It gives the record whose
 * unbind is then running, or `changed` if another write came first.
 */
export async function beginUnbind(
  store: Store,
  stored: Stored<BindingRecord>,
  user?: string,
): Promise<BindingRecord | "removed" | "changed"> {
  const { record } = stored;
  if (isRunning(record, "unbind")) return record;
  if (record.stage !== "touched") return (await store.remove(stored)) ? "removed" : "changed";
  return (await store.write(withOperation(record, newOperation("unbind", user)), stored))?.record ?? "changed";
}
