import { conditionOf } from "../../../core/k8s/conditions.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { listed } from "../../../core/primitives/index.js";
import { booleanAt, type JsonObject, numberAt, objectAt, stringAt } from "../../../core/primitives/json.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { writeStatus } from "../status.js";
import { BINDING, CLASSES, FINALIZER, INSTANCE, PLANS, type Resource, type Whereabouts } from "./api.js";
import { BrokerOperation } from "./broker-operation.js";
import { isWithdrawn, longestPollOf, type Offer, offerAt, offerFor, specText, whereaboutsOf } from "./offers.js";
import {
  fillSpec,
  namespaceUid,
  parametersOf,
  platformContext,
  refuseBorrowedId,
  scrubberFor,
  showRetryableError,
} from "./requests.js";
import { isWaiting, RetryableError } from "./retryable-error.js";

/** In case the watch that would tell of a binding's end is broken. */
const RECOUNT_MS = 30_000;
const READY = ["ProvisionedSuccessfully", "The instance is provisioned."] as const;

function isProvisioned({ status }: Resource): boolean {
  return status?.provisionStatus === "Provisioned";
}

/** The Service Catalog kept no `atBroker`, so for an instance of its making that is worked out once. */
async function inherit(context: Context, instance: Resource): Promise<void> {
  if (instance.status?.atBroker || instance.status?.deprovisionStatus !== "Required") return;
  const where = whereaboutsOf(await offerFor(context, instance), specText(instance, "externalID"));
  const planID = stringAt(instance, "status", "externalProperties", "clusterServicePlanExternalID") ?? where.planID;
  await writeStatus(context.cluster, instance, () => ({ atBroker: { ...where, planID } }));
}

async function brokerOperationOf(context: Context, instance: Resource): Promise<BrokerOperation> {
  await inherit(context, instance);
  const brokerOperation: BrokerOperation = new BrokerOperation(context, instance, {
    removal: "Deprovision",
    removalField: "deprovisionStatus",
    acceptsIncomplete: true,
    longestPollMs: longestPollOf((await offerAt(context, instance.status?.atBroker)).plan),
    scrub: await scrubberFor(context, instance),
    onSuccess(body) {
      const {
        inProgressProperties: externalProperties,
        atBroker,
        dashboardURL,
        currentOperation,
      } = brokerOperation.status;
      const planID = stringAt(externalProperties, "clusterServicePlanExternalID") ?? "";
      const fields = {
        provisionStatus: "Provisioned",
        atBroker: atBroker && { ...atBroker, planID },
        externalProperties,
        inProgressProperties: undefined,
        dashboardURL: stringAt(body, "dashboard_url") ?? dashboardURL,
      };
      return currentOperation === "Update"
        ? brokerOperation.succeed(fields, "InstanceUpdatedSuccessfully", "The instance is updated.")
        : brokerOperation.succeed(fields, ...READY);
    },
  });
  return brokerOperation;
}

function checkUpdate({ serviceClass, plan }: Offer, former: Partial<Offer>, where: Whereabouts): void {
  if (specText(serviceClass, "externalID") !== where.serviceID)
    throw new RetryableError("ReferencesNonexistentServiceClass", "An instance cannot move to another class.");
  const mayMove = booleanAt(former.plan, "spec", "planUpdatable") ?? booleanAt(serviceClass, "spec", "planUpdatable");
  if (specText(plan, "externalID") !== where.planID && !mayMove)
    throw new RetryableError(
      "PlanNotUpdatable",
      `The class ${specText(serviceClass, "externalName")} allows no change of plan.`,
    );
}

async function request(context: Context, instance: Resource, brokerOperation: BrokerOperation): Promise<Again | void> {
  const { name, namespace = "", uid, generation } = instance.metadata;
  const [offer, parameters] = [await offerFor(context, instance), await parametersOf(context, instance)];
  const present = isProvisioned(instance) ? instance.status?.atBroker : undefined;
  const wanted = whereaboutsOf(offer, present?.instanceID ?? specText(instance, "externalID"));
  if (wanted.planID !== present?.planID && (isWithdrawn(offer.serviceClass) || isWithdrawn(offer.plan)))
    throw new RetryableError("ReferencesDeletedServicePlan", "The broker no longer offers this plan.");
  const [className, planName] = [specText(offer.serviceClass, "externalName"), specText(offer.plan, "externalName")];
  const properties = {
    clusterServicePlanExternalName: planName,
    clusterServicePlanExternalID: wanted.planID,
    parameterChecksum: digestOf([uid, parameters ?? {}, numberAt(instance, "spec", "updateRequests") ?? 0]),
  };
  const fields = {
    inProgressProperties: properties,
    userSpecifiedClassName: className,
    userSpecifiedPlanName: planName,
  };
  const platform = await platformContext(context, namespace, name);
  const body: JsonObject = { service_id: wanted.serviceID, plan_id: wanted.planID, context: platform, parameters };
  if (!present) {
    await refuseBorrowedId(context, instance, wanted.instanceID);
    const owners = { organization_guid: platform.clusterid, space_guid: await namespaceUid(context, namespace) };
    return brokerOperation.ask(
      "Provision",
      wanted,
      { ...body, ...owners },
      { ...fields, provisionStatus: "NotProvisioned" },
    );
  }
  const isAsApplied = digestOf(properties) === digestOf(objectAt(instance, "status", "externalProperties") ?? {});
  // After an update that failed or went unanswered, the broker may hold anything.
  if (isAsApplied && !instance.status?.inProgressProperties)
    return brokerOperation.succeed({ observedGeneration: generation, reconciledGeneration: generation }, ...READY);
  checkUpdate(offer, await offerAt(context, present), present);
  const change = {
    plan_id: wanted.planID === present.planID ? undefined : wanted.planID,
    previous_values: { plan_id: present.planID },
  };
  return brokerOperation.ask("Update", present, { ...body, ...change }, fields);
}

async function reconcile(instance: Resource, context: Context): Promise<Again | void> {
  await fillSpec(context, instance, { externalID: instance.status?.atBroker?.instanceID ?? instance.metadata.uid });
  const brokerOperation = await brokerOperationOf(context, instance);
  const resumed = brokerOperation.resume();
  if (resumed) return resumed;
  const isSettled = conditionOf(instance, "Ready")?.status === "True" || conditionOf(instance, "Failed");
  if (instance.status?.reconciledGeneration === instance.metadata.generation && isSettled) return;
  return request(context, instance, brokerOperation);
}

async function cleanUp(instance: Resource, context: Context): Promise<Again | void> {
  const { name, namespace } = instance.metadata;
  const brokerOperation = await brokerOperationOf(context, instance);
  // From the server: a binding that this list lacks will see the deletion before it asks the broker.
  const bindings: string[] = [];
  for await (const binding of context.cluster.list({ ...BINDING, namespace }))
    if (stringAt(binding, "spec", "instanceRef", "name") === name) bindings.push(binding.metadata.name);
  if (bindings.length === 0 || !brokerOperation.mayExist) return brokerOperation.remove();
  const message = `Its bindings must be deleted first: ${listed(bindings, 10)}.`;
  await brokerOperation.report({}, { status: "False", reason: "DeprovisionBlockedByExistingCredentials", message });
  return { againInMs: RECOUNT_MS };
}

export function instanceController(): Task {
  const isUnsettled = (_: unknown, { status, metadata }: Resource): boolean =>
    status?.reconciledGeneration !== metadata.generation && !status?.currentOperation;
  return controller<Resource>({
    resource: INSTANCE,
    watches: [
      { selection: CLASSES, affects: isUnsettled },
      { selection: PLANS, affects: isUnsettled },
      {
        selection: BINDING,
        affects: (binding, { metadata: { name, namespace, deletionTimestamp } }) =>
          !!deletionTimestamp &&
          binding.metadata.namespace === namespace &&
          stringAt(binding, "spec", "instanceRef", "name") === name,
      },
    ],
    reconcile,
    finalizer: { name: FINALIZER, cleanUp },
    onFailure: showRetryableError,
    isWaiting,
    // A reconcile may wait a minute for a slow broker.
    concurrency: 32,
  });
}
