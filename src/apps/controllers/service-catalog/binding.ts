import { conditionOf } from "../../../core/k8s/conditions.js";
import { SECRET } from "../../../core/k8s/kinds.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { booleanAt, type JsonObject, objectAt, stringAt, valueAt } from "../../../core/primitives/json.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { writeStatus } from "../status.js";
import { BINDING, FINALIZER, INSTANCE, type Resource, type Whereabouts } from "./api.js";
import { deleteSecret, ownSecret, SECRET_LABEL, writeSecret } from "./binding-secret.js";
import { BrokerOperation } from "./broker-operation.js";
import { pathOf } from "./client.js";
import { longestPollOf, offerAt, specText } from "./offers.js";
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

function instanceNameOf(binding: Resource): string {
  return stringAt(binding, "spec", "instanceRef", "name") ?? "";
}

async function instanceOf(
  { cluster }: Context,
  binding: Resource,
): Promise<Resource & { status: { atBroker: Whereabouts } }> {
  const name = instanceNameOf(binding);
  const instance: Resource | undefined = await cluster.get({
    ...INSTANCE,
    namespace: binding.metadata.namespace,
    name,
  });
  if (!instance) throw new RetryableError("ReferencesNonexistentInstance", `There is no ServiceInstance ${name}.`);
  const { status } = instance;
  if (!status?.atBroker || status.provisionStatus !== "Provisioned" || status.currentOperation)
    throw new RetryableError("ErrorInstanceNotReady", `The ServiceInstance ${name} is not ready.`);
  return { ...instance, status: { ...status, atBroker: status.atBroker } };
}

/** The Service Catalog kept no `atBroker`, so for a binding of its making that is worked out once. */
async function inherit(context: Context, binding: Resource): Promise<void> {
  if (binding.status?.atBroker || binding.status?.unbindStatus !== "Required") return;
  const atBroker = {
    ...(await instanceOf(context, binding)).status.atBroker,
    bindingID: specText(binding, "externalID"),
  };
  const bound = conditionOf(binding, "Ready")?.status === "True" && {
    binding: { name: specText(binding, "secretName") },
    bound: true,
  };
  await writeStatus(context.cluster, binding, () => ({ atBroker, ...bound }));
}

async function bodyFor(context: Context, binding: Resource, where: Whereabouts): Promise<JsonObject> {
  const { namespace = "" } = binding.metadata;
  return {
    service_id: where.serviceID,
    plan_id: where.planID,
    context: await platformContext(context, namespace, instanceNameOf(binding)),
    bind_resource: { app_guid: await namespaceUid(context, namespace) },
    parameters: await parametersOf(context, binding),
  };
}

function checksumOf(binding: Resource): string {
  return digestOf(["parameters", "parametersFrom"].map((key) => valueAt(binding, "spec", key) ?? null));
}

interface Reconcile {
  brokerOperation: BrokerOperation;
  /** Writes the Secret, from this answer of the broker or from a new one. */
  deliver: (answer?: JsonObject) => Promise<void>;
}

async function turnFor(context: Context, binding: Resource, where: Whereabouts | undefined): Promise<Reconcile> {
  const { serviceClass, plan } = await offerAt(context, where);
  const isRetrievable = booleanAt(serviceClass, "spec", "bindingRetrievable") ?? false;
  const fetchAnswer = async (at: Whereabouts): Promise<JsonObject> => {
    // A broker that cannot show a binding gives it again for the same request.
    const reply = await brokerOperation.send(
      isRetrievable
        ? { method: "GET", path: pathOf(at), query: { service_id: at.serviceID, plan_id: at.planID } }
        : { method: "PUT", path: pathOf(at), body: await bodyFor(context, binding, at) },
    );
    if ((reply.status === 200 || reply.status === 201) && reply.body) return reply.body;
    throw new RetryableError("FetchingBindingFailed", `${reply.summary}.`);
  };
  const deliver = async (answer?: JsonObject): Promise<void> => {
    const at = brokerOperation.status.atBroker as Whereabouts;
    // From here on an error concerns only the Secret, and is no reason to bind again or to mitigate.
    const bound = {
      bound: true,
      currentOperation: undefined,
      asyncOpInProgress: false,
      observedGeneration: binding.metadata.generation,
    };
    await writeStatus(context.cluster, binding, () => bound);
    const credentials = objectAt(answer ?? (await fetchAnswer(at)), "credentials") ?? {};
    await writeSecret(context, binding, credentials, {
      type: specText(serviceClass, "externalName") || "service",
      provider: at.broker,
    });
    const name = specText(binding, "secretName");
    await brokerOperation.succeed(
      { binding: { name } },
      "InjectedBindResult",
      `The credentials are in secret/${name}.`,
    );
  };
  const brokerOperation: BrokerOperation = new BrokerOperation(context, binding, {
    removal: "Unbind",
    removalField: "unbindStatus",
    // The credentials of a binding that was polled for have to be fetched.
    acceptsIncomplete: isRetrievable,
    longestPollMs: longestPollOf(plan),
    scrub: await scrubberFor(context, binding),
    onSuccess: deliver,
  });
  return { brokerOperation, deliver };
}

async function request(context: Context, binding: Resource): Promise<Again> {
  const instance = await instanceOf(context, binding);
  if (instance.metadata.deletionTimestamp)
    throw new RetryableError(
      "ErrorInstanceNotReady",
      `The ServiceInstance ${instance.metadata.name} is being deleted.`,
    );
  const where = { ...instance.status.atBroker, bindingID: specText(binding, "externalID") };
  const { serviceClass, plan } = await offerAt(context, where);
  if (!(booleanAt(plan, "spec", "bindable") ?? booleanAt(serviceClass, "spec", "bindable") ?? true))
    throw new RetryableError("ErrorNonbindableServiceClass", "The instance's plan cannot be bound.");
  await Promise.all([ownSecret(context, binding), refuseBorrowedId(context, binding, where.bindingID)]);
  const { brokerOperation } = await turnFor(context, binding, where);
  return brokerOperation.ask("Bind", where, await bodyFor(context, binding, where), {
    parameterChecksum: checksumOf(binding),
  });
}

async function reconcile(binding: Resource, context: Context): Promise<Again | void> {
  const { uid, name } = binding.metadata;
  const [externalID, secretName] = [
    binding.status?.atBroker?.bindingID ?? uid,
    stringAt(binding, "status", "binding", "name") ?? name,
  ];
  await fillSpec(context, binding, { externalID, secretName });
  await inherit(context, binding);
  const { brokerOperation, deliver } = await turnFor(context, binding, binding.status?.atBroker);
  const isReconciled = binding.status?.reconciledGeneration === binding.metadata.generation;
  if (!binding.status?.bound)
    return (
      brokerOperation.resume() ??
      (isReconciled && conditionOf(binding, "Failed") ? undefined : request(context, binding))
    );
  if ((binding.status.parameterChecksum ?? checksumOf(binding)) !== checksumOf(binding))
    throw new RetryableError(
      "ErrorWithParameters",
      "A binding's parameters cannot change. Put them back, or make another binding.",
    );
  const isWell =
    isReconciled && conditionOf(binding, "Ready")?.status === "True" && (await ownSecret(context, binding));
  if (!isWell) await deliver();
}

/** The plan may have changed since the bind, and a broker may refuse one that it no longer offers. */
async function followPlan({ cluster }: Context, binding: Resource): Promise<void> {
  const { atBroker } = binding.status ?? {};
  if (!atBroker) return;
  const ref = { ...INSTANCE, namespace: binding.metadata.namespace, name: instanceNameOf(binding) };
  const instance: Resource | undefined = await cluster.get(ref);
  const now = instance?.status?.atBroker;
  if (now?.instanceID === atBroker.instanceID && now.planID !== atBroker.planID)
    await writeStatus(cluster, binding, () => ({ atBroker: { ...atBroker, planID: now.planID } }));
}

async function cleanUp(binding: Resource, context: Context): Promise<Again | void> {
  await inherit(context, binding);
  await followPlan(context, binding);
  const again = await (await turnFor(context, binding, binding.status?.atBroker)).brokerOperation.remove();
  if (again) return again;
  const secret = await ownSecret(context, binding).catch((error: unknown) => {
    if (!(error instanceof RetryableError)) throw error;
  });
  if (secret) await deleteSecret(context, secret);
}

export function bindingController(): Task {
  return controller<Resource>({
    resource: BINDING,
    owns: [{ ...SECRET, labelSelector: SECRET_LABEL, metadataOnly: true }],
    watches: [
      {
        selection: INSTANCE,
        affects: ({ metadata: { name, namespace } }, binding) =>
          !binding.status?.bound && binding.metadata.namespace === namespace && instanceNameOf(binding) === name,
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
