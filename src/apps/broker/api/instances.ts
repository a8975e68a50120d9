import { type JsonObject, jsonEqual } from "../../../core/primitives/json.js";
import { admitInstance } from "../services/admission.js";
import { type Plan, planOf, playbookOf, type Service } from "../services/service.js";
import { listMarkers } from "../state/markers.js";
import {
  type Attributes,
  beingDeprovisioned,
  type InstanceRecord,
  isRunning,
  newOperation,
  withOperation,
} from "../state/records.js";
import type { Stored } from "../state/store.js";
import { type Answer, asyncRequired, busy, GONE, malformed, noSuch, Refusal } from "./answers.js";
import {
  type Broker,
  type Call,
  checkService,
  neededText,
  optionalMap,
  optionalText,
  planIn,
  publicPart,
  serviceIdToDelete,
  serviceIn,
  settingsFrom,
} from "./call.js";
import { placeInstance } from "./placement.js";
import { attributesAfter, isRepeatOf, updateIn } from "./update.js";

// Each handler reads the record, decides, and writes on condition that nothing came between. Otherwise it starts again.

function described({ dashboardUrl, release }: InstanceRecord): JsonObject {
  return {
    dashboard_url: dashboardUrl,
    metadata: { attributes: { namespace: release.namespace, release: release.name } },
  };
}

function accepted(call: Call, instance: InstanceRecord): Answer {
  if (!call.acceptsIncomplete) throw asyncRequired();
  const { id, action } = instance.operation;
  return { status: 202, body: { ...(action !== "deprovision" && described(instance)), operation: id } };
}

/** Undefined if another write came first. */
async function begin(
  { store, worker }: Broker,
  call: Call,
  instance: InstanceRecord,
  basis: Stored<InstanceRecord> | undefined,
): Promise<Answer | undefined> {
  const answer = accepted(call, instance);
  if (!(await store.write(instance, basis))) return undefined;
  worker.take(instance);
  return answer;
}

/** Every operation on an instance takes time, so a caller that says it cannot wait needs no other answer. */
function requireAsync({ acceptsIncomplete }: Call): void {
  if (acceptsIncomplete === false) throw asyncRequired();
}

function refuseIfBusy(instance: InstanceRecord): void {
  if (isRunning(instance)) throw busy(`The instance's ${instance.operation.action} is still in progress.`);
}

export function refuseUnlessUsable(instance: InstanceRecord): void {
  refuseIfBusy(instance);
  if (!instance.isUsable)
    throw new Refusal(422, `The instance's ${instance.operation.action} has failed.`, { instance_usable: false });
}

function checkMaintenance({ body }: Call, plan: Plan): void {
  const version = optionalText(optionalMap(body, "maintenance_info") ?? {}, "version");
  if (version === undefined || version === plan.maintenanceVersion) return;
  const offered = plan.maintenanceVersion ? `is at ${plan.maintenanceVersion}` : "has no maintenance_info";
  throw new Refusal(422, `The plan ${plan.name} ${offered}.`, { error: "MaintenanceInfoConflict" });
}

type Order = Pick<InstanceRecord, "serviceId" | "organization" | "space"> &
  Pick<Attributes, "planId" | "parameters" | "context">;

function essenceOf({ serviceId, organization, space, planId, parameters, context }: Order): unknown {
  return [serviceId, organization, space, planId, parameters, optionalText(context, "namespace") ?? ""];
}

function newInstance(broker: Broker, call: Call, service: Service, order: Order): InstanceRecord {
  const { planId, parameters, context, ...owner } = order;
  const { name: planName, create, maintenanceVersion } = planIn(service, planId);
  const settings = settingsFrom(create, parameters);
  if (service.making.kind === "playbook" && !service.making.playbook)
    throw new Refusal(422, `The service ${service.name} names no image, so it cannot be provisioned.`);
  return admitInstance(service, {
    kind: "instance",
    instanceId: call.instanceId,
    ...owner,
    release: placeInstance(broker, service.name, context),
    attributes: { planId, planName, parameters, settings, context, maintenanceVersion },
    isUsable: false,
    secrets: {},
    outputs: {},
    operation: newOperation("provision", call.user),
    earlier: [],
  });
}

/** Undefined if the provision has failed, and may be tried again. */
function answerToRepeat(call: Call, order: Order, instance: InstanceRecord): Answer | undefined {
  // The specification asks this of a broker that only works asynchronously, whatever exists already.
  if (!call.acceptsIncomplete) throw asyncRequired();
  const isGoing = instance.operation.action === "deprovision";
  if (isGoing) refuseUnlessUsable(instance);
  if (!jsonEqual(essenceOf(order), essenceOf({ ...instance, ...instance.attributes })))
    throw new Refusal(409, "An instance with this ID exists, and has other attributes.");
  if (isRunning(instance, "provision")) return accepted(call, instance);
  refuseIfBusy(instance);
  return instance.isUsable ? { status: 200, body: described(instance) } : undefined;
}

export async function provision(broker: Broker, call: Call): Promise<Answer> {
  requireAsync(call);
  const { body } = call;
  const order: Order = {
    serviceId: neededText(body, "service_id"),
    planId: neededText(body, "plan_id"),
    organization: neededText(body, "organization_guid"),
    space: neededText(body, "space_guid"),
    parameters: optionalMap(body, "parameters") ?? {},
    context: optionalMap(body, "context") ?? {},
  };
  const service = serviceIn(broker, order.serviceId);
  checkMaintenance(call, planIn(service, order.planId));
  for (;;) {
    const stored = await broker.store.instance(call.instanceId);
    const repeat = stored && answerToRepeat(call, order, stored.record);
    if (repeat) return repeat;
    const instance = stored
      ? admitInstance(service, withOperation(stored.record, newOperation("provision", call.user)))
      : newInstance(broker, call, service, order);
    const answer = await begin(broker, call, instance, stored);
    if (answer) return answer;
  }
}

export async function update(broker: Broker, call: Call): Promise<Answer> {
  requireAsync(call);
  const service = serviceIn(broker, neededText(call.body, "service_id"));
  const change = updateIn(call, service);
  for (;;) {
    const stored = await broker.store.instance(call.instanceId);
    if (!stored) throw noSuch("instance");
    const { record } = stored;
    checkService(record, service.id);
    const plan = change.plan ?? planOf(service, record.attributes.planId);
    if (!plan) throw malformed(`The plan ${record.attributes.planName} is no longer in the catalog; name another.`);
    checkMaintenance(call, plan);
    if (record.wanted && isRepeatOf(record.attributes, record.wanted, change)) return accepted(call, record);
    refuseUnlessUsable(record);
    const wanted = attributesAfter(record.attributes, change, service, plan);
    const instance = admitInstance(service, { ...withOperation(record, newOperation("update", call.user)), wanted });
    const answer = await begin(broker, call, instance, stored);
    if (answer) return answer;
  }
}

export async function fetchInstance({ store, services }: Broker, { instanceId }: Call): Promise<Answer> {
  const instance = (await store.instance(instanceId))?.record;
  if (!instance) throw noSuch("instance");
  if (!instance.isUsable && instance.operation.action === "provision")
    throw new Refusal(404, "The instance has not been provisioned.");
  refuseIfBusy(instance);
  const { planId, parameters, maintenanceVersion } = instance.attributes;
  const service = services.get(instance.serviceId);
  const body = {
    service_id: instance.serviceId,
    plan_id: planId,
    parameters: publicPart(parameters, service && planOf(service, planId)?.create),
    maintenance_info: maintenanceVersion && { version: maintenanceVersion },
    ...described(instance),
  };
  return { status: 200, body };
}

/** A 410 would make the platform forget an instance that still runs, if only its record has been lost. */
async function lostInstance({ store, services }: Broker, call: Call): Promise<InstanceRecord | undefined> {
  const marker = (await listMarkers(store, call.instanceId)).find(({ isInstance }) => isInstance);
  if (!marker) return undefined;
  const { serviceId, release, planName } = marker;
  return {
    kind: "instance",
    instanceId: call.instanceId,
    serviceId,
    organization: "",
    space: "",
    release,
    attributes: { planId: "", planName, parameters: {}, settings: {}, context: {} },
    isUsable: false,
    secrets: {},
    outputs: {},
    playbook: playbookOf(services.get(serviceId)),
    operation: newOperation("deprovision", call.user),
    earlier: [],
  };
}

/** It is accepted whatever else goes on: it stops a provision or an update, and takes leftover bindings with it. */
export async function deprovision(broker: Broker, call: Call): Promise<Answer> {
  requireAsync(call);
  const serviceId = serviceIdToDelete(call);
  for (;;) {
    const stored = await broker.store.instance(call.instanceId);
    const instance = stored ? beingDeprovisioned(stored.record, call.user) : await lostInstance(broker, call);
    if (!instance) return GONE;
    checkService(instance, serviceId);
    if (stored && isRunning(stored.record, "deprovision")) return accepted(call, stored.record);
    const answer = await begin(broker, call, instance, stored);
    if (answer) return answer;
  }
}
