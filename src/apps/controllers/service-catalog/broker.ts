import { conditionOf } from "../../../core/k8s/conditions.js";
import { fullNameOf, type KubeObject, keyOf, nameOf } from "../../../core/k8s/object.js";
import { durationOf, listed } from "../../../core/primitives/index.js";
import { type JsonObject, jsonEqual, numberAt, objectAt, stringAt } from "../../../core/primitives/json.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { deleteByUid } from "../guarded-apply.js";
import { conditionsFor, timestamp, writeStatus } from "../status.js";
import { BROKERS, CLASS, FINALIZER, INSTANCE, PLAN, type Resource } from "./api.js";
import { offersIn } from "./catalog-import.js";
import { API_VERSIONS, BrokerClient } from "./client.js";
import { specText } from "./offers.js";
import { showRetryableError } from "./requests.js";
import { RetryableError } from "./retryable-error.js";

const RELIST_MS = { unlessGiven: 24 * 3_600_000, shortest: 1000 };
const RECOUNT_MS = 30_000;

async function fetchCatalog(context: Context, broker: KubeObject): Promise<{ catalog: JsonObject; version: string }> {
  const client = await BrokerClient.of(context, broker);
  let summary = "";
  for (const version of API_VERSIONS) {
    const reply = await client.send({ method: "GET", path: "/v2/catalog", version });
    if (reply.status === 200 && reply.body) return { catalog: reply.body, version };
    summary = reply.summary;
    if (reply.status !== 412) break;
  }
  throw new RetryableError("ErrorFetchingCatalog", `${summary.replace(/\.$/, "")}.`);
}

async function listOffers({ cluster }: Context): Promise<KubeObject[]> {
  const offers: KubeObject[] = [];
  for (const type of [CLASS, PLAN]) for await (const offer of cluster.list(type)) offers.push(offer);
  return offers;
}

function isOf(broker: KubeObject, offer: KubeObject): boolean {
  return specText(offer, "clusterServiceBrokerName") === broker.metadata.name;
}

/** The instances that the broker may hold. */
async function instancesAt({ cluster }: Context, broker: KubeObject): Promise<Resource[]> {
  const instances: Resource[] = [];
  for await (const instance of cluster.list(INSTANCE) as AsyncIterable<Resource>)
    if (instance.status?.atBroker?.broker === broker.metadata.name && instance.status.deprovisionStatus === "Required")
      instances.push(instance);
  return instances;
}

/** What the broker no longer offers stays, marked, for as long as an instance uses it. */
async function syncOffers(context: Context, broker: KubeObject, wanted: readonly KubeObject[]): Promise<void> {
  const { cluster } = context;
  const present = new Map((await listOffers(context)).map((offer) => [keyOf(offer), offer]));
  const taken = wanted.flatMap((offer) => present.get(keyOf(offer)) ?? []).find((offer) => !isOf(broker, offer));
  if (taken) {
    const other = specText(taken, "clusterServiceBrokerName");
    throw new RetryableError("ErrorSyncingCatalog", `${nameOf(taken)} is already offered by the broker ${other}.`);
  }
  const mark = (offer: KubeObject, removedFromBrokerCatalog: boolean): Promise<void> =>
    writeStatus(cluster, offer, () => ({ removedFromBrokerCatalog }));
  for (const offer of wanted) {
    const before = present.get(keyOf(offer));
    if (!before) await mark(await cluster.create(offer), false);
    else
      await mark(
        jsonEqual(before.spec, offer.spec) ? before : await cluster.replace({ ...before, spec: offer.spec }),
        false,
      );
    present.delete(keyOf(offer));
  }
  const withdrawn = [...present.values()].filter((offer) => isOf(broker, offer));
  const instances = withdrawn.length > 0 ? await instancesAt(context, broker) : [];
  const inUse = new Set(instances.flatMap(({ status }) => [status?.atBroker?.serviceID, status?.atBroker?.planID]));
  for (const offer of withdrawn)
    await (inUse.has(specText(offer, "externalID")) ? mark(offer, true) : deleteByUid(cluster, offer));
}

async function reconcile(broker: KubeObject, context: Context): Promise<Again | void> {
  const { generation } = broker.metadata;
  const isManual = specText(broker, "relistBehavior") === "Manual";
  const everyMs = Math.max(RELIST_MS.shortest, durationOf(specText(broker, "relistDuration")) ?? RELIST_MS.unlessGiven);
  const dueInMs = Date.parse(stringAt(broker, "status", "lastCatalogRetrievalTime") ?? "") + everyMs - Date.now();
  if (
    numberAt(broker, "status", "reconciledGeneration") === generation &&
    conditionOf(broker, "Ready")?.status === "True"
  ) {
    if (isManual) return;
    if (dueInMs > 0) return { againInMs: dueInMs };
  }
  const { catalog, version } = await fetchCatalog(context, broker);
  await syncOffers(context, broker, offersIn(broker, catalog));
  await writeStatus(context.cluster, broker, (current) => ({
    reconciledGeneration: generation,
    lastCatalogRetrievalTime: timestamp(),
    brokerAPIVersion: version,
    conditions: conditionsFor(current, [
      { type: "Ready", status: "True", reason: "FetchedCatalog", message: "The catalog is imported." },
    ]),
  }));
  return isManual ? undefined : { againInMs: everyMs };
}

/** Without its broker an instance could never be deprovisioned. */
async function cleanUp(broker: KubeObject, context: Context): Promise<Again | void> {
  const instances = await instancesAt(context, broker);
  if (instances.length > 0) {
    const message = `Its instances must be deleted first: ${listed(instances.map(fullNameOf), 5)}.`;
    await showRetryableError(broker, new RetryableError("DeletionBlockedByExistingInstances", message), context);
    return { againInMs: RECOUNT_MS };
  }
  for (const offer of await listOffers(context)) if (isOf(broker, offer)) await deleteByUid(context.cluster, offer);
}

export function brokerController(): Task {
  return controller({
    resource: BROKERS,
    watches: [
      {
        selection: INSTANCE,
        affects: (instance, { metadata }) =>
          !!metadata.deletionTimestamp && objectAt(instance, "status", "atBroker")?.broker === metadata.name,
      },
    ],
    reconcile,
    finalizer: { name: FINALIZER, cleanUp },
    onFailure: showRetryableError,
  });
}
