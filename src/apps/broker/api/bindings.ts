import { type JsonObject, jsonEqual } from "../../../core/primitives/json.js";
import { admitBinding } from "../services/admission.js";
import { type Plan, planOf, type Service } from "../services/service.js";
import {
  type BindingRecord,
  type BindRequest,
  bindingName,
  type InstanceRecord,
  isBound,
  isOf,
  isRunning,
  newOperation,
  randomName,
  withOperation,
} from "../state/records.js";
import type { Stored } from "../state/store.js";
import { beginUnbind } from "../state/unbinding.js";
import { type Answer, busy, GONE, malformed, noSuch, Refusal } from "./answers.js";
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
import { refuseUnlessUsable } from "./instances.js";

/** Platforms give up after 60 s. */
const MAX_WAIT_MS = 50_000;
const FIRST_WITH_ASYNC_BINDINGS = 14;

function mayPoll({ acceptsIncomplete, minorVersion }: Call): boolean {
  return acceptsIncomplete === true && minorVersion >= FIRST_WITH_ASYNC_BINDINGS;
}

function described({ response, expiry }: BindingRecord): JsonObject {
  return { ...response, metadata: expiry };
}

function accepted({ operation }: BindingRecord): Answer {
  return { status: 202, body: { operation: operation.id } };
}

/** For a caller that cannot poll. Undefined once the record has gone. A 5xx makes the platform clean up and retry. */
async function awaitEnd(
  { store, worker }: Broker,
  call: Call,
  started: BindingRecord,
): Promise<BindingRecord | undefined> {
  const name = bindingName(call.instanceId, call.bindingId);
  for (const deadline = performance.now() + MAX_WAIT_MS; ; ) {
    await worker.change(name, call.signal);
    const binding = (await store.read<BindingRecord>(name))?.record;
    if (binding?.name !== started.name) return undefined;
    const { id, state, description } = binding.operation;
    if (id !== started.operation.id || state === "succeeded") return binding;
    if (state === "failed") throw new Refusal(500, description);
    if (performance.now() > deadline) throw new Refusal(504, `It has not finished yet, and goes on: ${description}`);
  }
}

function requestIn(broker: Broker, { body }: Call): { request: BindRequest; serviceId?: string } {
  const predecessor = optionalText(body, "predecessor_binding_id");
  const idIn = predecessor === undefined ? neededText : optionalText;
  const [serviceId, planId] = [idIn(body, "service_id"), idIn(body, "plan_id")];
  const service = serviceId === undefined ? undefined : serviceIn(broker, serviceId);
  if (service && planId) planIn(service, planId);
  optionalMap(body, "context");
  if (predecessor) return { serviceId, request: { predecessor, parameters: {}, resource: {} } };
  const given = optionalMap(body, "bind_resource") ?? {};
  const resource = { ...given, app_guid: optionalText(given, "app_guid") ?? optionalText(body, "app_guid") };
  return { serviceId, request: { planId, parameters: optionalMap(body, "parameters") ?? {}, resource } };
}

async function predecessorOf(
  { store }: Broker,
  instance: InstanceRecord,
  plan: Plan,
  id: string,
): Promise<BindingRecord> {
  if (!plan.isRotatable) throw malformed(`Bindings of the plan ${plan.name} cannot be rotated.`);
  const binding = (await store.binding(instance.instanceId, id))?.record;
  if (!binding || !isOf(binding, instance) || !isBound(binding))
    throw malformed("predecessor_binding_id names no binding of this instance.");
  if (binding.expiry && Date.parse(binding.expiry.expires_at) <= Date.now())
    throw malformed("The predecessor has expired.");
  return binding;
}

async function newBinding(
  broker: Broker,
  call: Call,
  instance: InstanceRecord,
  request: BindRequest,
): Promise<BindingRecord> {
  const service: Service = serviceIn(broker, instance.serviceId);
  if (request.planId !== undefined && request.planId !== instance.attributes.planId)
    throw malformed(`plan_id is not that of the instance, whose plan is ${instance.attributes.planName}.`);
  const plan = planOf(service, instance.attributes.planId);
  if (!plan?.isBindable) throw malformed(`Instances of the plan ${instance.attributes.planName} cannot be bound.`);
  const { parameters, resource } = request.predecessor
    ? await predecessorOf(broker, instance, plan, request.predecessor)
    : request;
  if (service.requiresApp && !resource.app_guid)
    throw new Refusal(422, "A binding of this service needs bind_resource.app_guid.", { error: "RequiresApp" });
  return admitBinding(service, instance, {
    kind: "binding",
    instanceId: instance.instanceId,
    bindingId: call.bindingId,
    serviceId: service.id,
    instanceRelease: instance.release,
    name: randomName(service.name),
    request,
    parameters,
    resource,
    settings: settingsFrom(plan.bind, parameters),
    stage: "claimed",
    secrets: {},
    response: {},
    operation: newOperation("bind", call.user),
    earlier: [],
  });
}

/**
 * A deprovision marks the instance and then lists its bindings; a bind stores its claim and then reads the instance.
 * So at least one of the two sees the other. Any replica may settle a claim, since its maker may have died.
 */
async function settleClaim(
  { store, worker }: Broker,
  claim: Stored<BindingRecord>,
): Promise<Stored<BindingRecord> | undefined> {
  const instance = (await store.instance(claim.record.instanceId))?.record;
  if (!isOf(claim.record, instance) || !instance.isUsable) {
    await store.remove(claim);
    return undefined;
  }
  const confirmed = await store.write({ ...claim.record, stage: "confirmed" }, claim);
  if (confirmed) worker.take(confirmed.record);
  return confirmed;
}

async function answerToBind(broker: Broker, call: Call, binding: BindingRecord, isNew: boolean): Promise<Answer> {
  if (isBound(binding)) return { status: isNew ? 201 : 200, body: described(binding) };
  if (mayPoll(call)) return accepted(binding);
  if (!isNew) throw busy("The binding is still being made.");
  const ended = await awaitEnd(broker, call, binding);
  if (!ended || !isBound(ended)) throw busy("The binding was deleted while it was being made.");
  return { status: 201, body: described(ended) };
}

function checkRepeat(binding: BindingRecord, instance: InstanceRecord, request: BindRequest): void {
  if (isRunning(binding, "unbind") || !isOf(binding, instance)) throw busy("A binding with this ID is being deleted.");
  if (binding.operation.action === "unbind") throw new Refusal(422, "The binding's unbind has failed; repeat that.");
  if (!jsonEqual(binding.request, request))
    throw new Refusal(409, "A binding with this ID exists, and has other parameters.");
}

export async function bind(broker: Broker, call: Call): Promise<Answer> {
  const { store, worker } = broker;
  const { serviceId, request } = requestIn(broker, call);
  /** The operations that this call has tried to begin. */
  const own = new Set<string>();
  const put = (binding: BindingRecord, basis?: Stored<BindingRecord>): Promise<Stored<BindingRecord> | undefined> => {
    own.add(binding.operation.id);
    return store.write(binding, basis);
  };
  for (;;) {
    let stored = await store.binding(call.instanceId, call.bindingId);
    const instance = (await store.instance(call.instanceId))?.record;
    if (!instance) throw noSuch("instance");
    checkService(instance, serviceId ?? instance.serviceId);
    // Once its own binding stands, an update that has begun since is no reason to refuse.
    if (!stored || !own.has(stored.record.operation.id)) refuseUnlessUsable(instance);
    stored ??= await put(await newBinding(broker, call, instance, request));
    if (stored?.record.stage === "claimed") stored = await settleClaim(broker, stored);
    if (!stored) continue;
    const { record } = stored;
    checkRepeat(record, instance, request);
    if (record.operation.state !== "failed") return answerToBind(broker, call, record, own.has(record.operation.id));
    if (own.has(record.operation.id)) throw new Refusal(500, record.operation.description);
    const retry = await put(withOperation(record, newOperation("bind", call.user)), stored);
    if (!retry) continue;
    worker.take(retry.record);
    return answerToBind(broker, call, retry.record, true);
  }
}

export async function fetchBinding({ store, services }: Broker, { instanceId, bindingId }: Call): Promise<Answer> {
  const binding = (await store.binding(instanceId, bindingId))?.record;
  if (!binding || !isBound(binding)) throw noSuch("binding");
  const instance = (await store.instance(instanceId))?.record;
  if (!isOf(binding, instance) || !instance.isUsable) throw noSuch("binding");
  const service = services.get(binding.serviceId);
  const schema = service && planOf(service, instance.attributes.planId)?.bind;
  return { status: 200, body: { ...described(binding), parameters: publicPart(binding.parameters, schema) } };
}

export async function unbind(broker: Broker, call: Call): Promise<Answer> {
  const { store, worker } = broker;
  const serviceId = serviceIdToDelete(call);
  for (;;) {
    const stored = await store.binding(call.instanceId, call.bindingId);
    if (!stored) return GONE;
    checkService(stored.record, serviceId);
    const outcome = await beginUnbind(store, stored, call.user);
    if (outcome === "changed") continue;
    if (outcome === "absent") return GONE;
    if (outcome === "removed") return stored.record.stage === "claimed" ? GONE : { status: 200, body: {} };
    worker.take(outcome);
    if (mayPoll(call)) return accepted(outcome);
    if (!(await awaitEnd(broker, call, outcome))) return { status: 200, body: {} };
  }
}
