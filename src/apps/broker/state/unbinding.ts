import { type BindingRecord, isRunning, newOperation, withOperation } from "./records.js";
import type { Removal, Store, Stored } from "./store.js";

/**
 * Deletes a binding for which nothing has run, in one write, and otherwise starts its unbind. It gives the record whose
 * unbind is then running, or else what became of the one that was read.
 */
export async function beginUnbind(
  store: Store,
  stored: Stored<BindingRecord>,
  user?: string,
): Promise<BindingRecord | Removal> {
  const { record } = stored;
  if (isRunning(record, "unbind")) return record;
  if (record.stage !== "touched") return store.remove(stored);
  return (await store.write(withOperation(record, newOperation("unbind", user)), stored))?.record ?? "changed";
}
