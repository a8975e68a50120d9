import { counted, messageOf, TimeoutError } from "../../../core/primitives/index.js";
import { pause } from "../../../io/http/abort.js";
import { playbookOf, type Services } from "../services/service.js";
import { isMarked, listMarkers } from "../state/markers.js";
import {
  type BindingRecord,
  type BrokerRecord,
  type InstanceRecord,
  isOf,
  isRunning,
  releasesOf,
} from "../state/records.js";
import { beginUnbind } from "../state/unbinding.js";
import { type Attempt, type Driver, isPassing, OperationFailure } from "./attempt.js";
import { playbookDriver } from "./playbook-driver.js";
import { releaseDriver } from "./release-driver.js";

const LIST_EVERY_MS = 500;

export interface Workshop {
  services: Services;
  /** Has this replica start on a record's operation at once. */
  take: (record: BrokerRecord) => void;
}

function driverFor({ services }: Workshop, { serviceId, playbook }: InstanceRecord): Driver {
  const service = services.get(serviceId);
  // The service's present image, or one that was named wrongly could never run its deprovision.
  if (playbook) return playbookDriver(service, playbookOf(service) ?? playbook);
  return releaseDriver(service, service?.making.kind === "release" ? service.making : undefined);
}

function succeeded<R extends BrokerRecord>(record: R, description: string): R {
  return { ...record, pod: undefined, operation: { ...record.operation, state: "succeeded", description } };
}

async function install(attempt: Attempt<InstanceRecord>, workshop: Workshop): Promise<void> {
  const learnt = await driverFor(workshop, attempt.record).install(attempt);
  await attempt.finish((record) => ({
    ...succeeded(record, record.wanted ? "Updated." : "Provisioned."),
    ...learnt,
    attributes: record.wanted ?? record.attributes,
    wanted: undefined,
    isUsable: true,
  }));
}

/** The instance is already marked, so no binding that this list lacks can ever be confirmed. */
async function removeBindings(attempt: Attempt<InstanceRecord>, { take }: Workshop): Promise<void> {
  const { store, signal, timing } = attempt;
  const startedAt = performance.now();
  for (;;) {
    const bindings = await store.bindingsOf(attempt.record.instanceId);
    const outcomes = await Promise.all(bindings.map((binding) => beginUnbind(store, binding)));
    const left = bindings.filter((_, index) => outcomes[index] !== "removed" && outcomes[index] !== "absent");
    const [first] = left;
    if (!first) return;
    for (const [index, outcome] of outcomes.entries())
      if (typeof outcome === "object" && outcome !== bindings[index]?.record) take(outcome);
    const waiting = `waiting on ${counted(left.length, "binding")}: ${first.record.operation.description}`;
    if (timing.timeoutMs > 0 && performance.now() - startedAt > timing.timeoutMs)
      throw new OperationFailure(`Unbinding ${new TimeoutError(timing.timeoutMs).message}, ${waiting}`);
    attempt.describe(`Unbinding first, ${waiting}`);
    await pause(LIST_EVERY_MS, signal);
  }
}

async function deprovision(attempt: Attempt<InstanceRecord>, workshop: Workshop): Promise<void> {
  await removeBindings(attempt, workshop);
  // What a binding left whose record was lost would keep the namespace alive.
  const own = releasesOf(attempt.record).map(({ name }) => name);
  for (const { release, isInstance } of await listMarkers(attempt.store, attempt.record.instanceId))
    if (!isInstance && !own.includes(release.name))
      await attempt.uninstall(release, { discardHome: release.namespace === release.name });
  await driverFor(workshop, attempt.record).remove(attempt);
  await attempt.finish(() => undefined);
}

async function instanceOf({ store, record }: Attempt<BindingRecord>): Promise<InstanceRecord | undefined> {
  const instance = (await store.instance(record.instanceId))?.record;
  return isOf(record, instance) ? instance : undefined;
}

async function bind(attempt: Attempt<BindingRecord>, workshop: Workshop): Promise<void> {
  const instance = await instanceOf(attempt);
  if (!instance?.isUsable) throw new OperationFailure("The instance is being deleted.");
  if (attempt.record.stage !== "touched") await attempt.save((record) => ({ ...record, stage: "touched" }));
  const response = await driverFor(workshop, instance).bind(attempt, instance);
  await attempt.finish((record) => ({ ...succeeded(record, "Bound."), response }));
}

/** Its release may also have gone from under its record, as when its namespace is deleted. */
async function isInstanceStaying(attempt: Attempt<BindingRecord>): Promise<boolean> {
  const instance = await instanceOf(attempt);
  return !!instance && !isRunning(instance, "deprovision") && isMarked(attempt.cluster, instance.release);
}

/** A login that cannot be revoked keeps its binding, unless its whole instance is going. */
async function unbind(attempt: Attempt<BindingRecord>, workshop: Workshop): Promise<void> {
  const instance = await instanceOf(attempt);
  try {
    if (!instance) throw new OperationFailure("Its instance has gone.");
    await driverFor(workshop, instance).unbind(attempt, instance);
  } catch (error) {
    if (attempt.signal.aborted || isPassing(error) || (await isInstanceStaying(attempt))) throw error;
    attempt.log.error("Removing a binding without its unbind action", { error: messageOf(error) });
    for (const release of releasesOf(attempt.record))
      await attempt.uninstall(release, { discardHome: release.namespace === release.name });
  }
  await attempt.finish(() => undefined);
}

/** Carries the record's operation through to its success. */
export function carryOut(attempt: Attempt, workshop: Workshop): Promise<void> {
  const { action } = attempt.record.operation;
  if (action === "bind" || action === "unbind")
    return { bind, unbind }[action](attempt as Attempt<BindingRecord>, workshop);
  return (action === "deprovision" ? deprovision : install)(attempt as Attempt<InstanceRecord>, workshop);
}
