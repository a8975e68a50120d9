import { type BrokerRecord, bindingName, instanceName, isRemoval } from "../state/records.js";
import { type Answer, GONE, malformed, noSuch } from "./answers.js";
import type { Broker, Call } from "./call.js";

const RETRY_AFTER_SECONDS = 1;

/** One read, whichever replica does the work. */
export async function poll({ store, worker }: Broker, { instanceId, bindingId, query }: Call): Promise<Answer> {
  const name = bindingId ? bindingName(instanceId, bindingId) : instanceName(instanceId);
  const asked = query.get("operation") || undefined;
  const record: BrokerRecord | undefined = (await store.read(name))?.record;
  const isAbsent = !record || (record.kind === "binding" && record.stage === "claimed");
  const known = isAbsent ? [] : [...record.earlier, record.operation];
  const operation = asked === undefined ? known.at(-1) : known.find(({ id }) => id === asked);
  if (!operation) {
    // A finished deletion leaves no record, and another with the same ID may have been made since.
    if (asked === undefined ? worker.sawRemoval(name) : isRemoval(asked)) return GONE;
    throw isAbsent ? noSuch(bindingId ? "binding" : "instance") : malformed("There is no such operation.");
  }
  const { state, description, usable, repeatable } = operation;
  return {
    status: 200,
    body: { state, description, instance_usable: usable, update_repeatable: repeatable },
    headers: state === "in progress" ? { "retry-after": String(RETRY_AFTER_SECONDS) } : undefined,
  };
}
