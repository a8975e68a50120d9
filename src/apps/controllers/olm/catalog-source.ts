import { CONFIG_MAP } from "../../../core/k8s/kinds.js";
import type { KubeObject } from "../../../core/k8s/object.js";
import { digestOf } from "../../../core/primitives/digest.js";
import { counted, durationOf, messageOf, PawlError } from "../../../core/primitives/index.js";
import { type JsonObject, stringAt } from "../../../core/primitives/json.js";
import type { Catalog } from "../../../inputs/repositories/olm/index.js";
import type { Context, Task } from "../../../io/runtime/context.js";
import type { Again } from "../../../io/runtime/controller.js";
import { cacheKey } from "../../../io/runtime/informer.js";
import { controller } from "../../../io/runtime/reconcile-loop.js";
import { recordEvent } from "../events.js";
import { timestamp, writeStatus } from "../status.js";
import { inSameNamespace, RESYNC_MS } from "./api.js";
import { CATALOG_PODS, StartingError } from "./catalog-pod.js";
import { pullSecretsOf, readCatalog } from "./catalog-reading.js";
import type { Catalogs } from "./catalogs.js";
import { CATALOG_SOURCES } from "./views.js";

/** OLM's, for an interval that cannot be read. */
const FALLBACK_POLL_MS = 900_000;
const SHORTEST_POLL_MS = 1000;
/** A server does not say when its content changes. */
const SERVER_POLL_MS = 300_000;
const MAX_PROBLEMS = 5;

function pollOf(source: KubeObject): Again | undefined {
  const interval = stringAt(source, "spec", "updateStrategy", "registryPoll", "interval");
  if (interval !== undefined)
    return { againInMs: Math.max(durationOf(interval) ?? FALLBACK_POLL_MS, SHORTEST_POLL_MS) };
  return stringAt(source, "spec", "address") && !stringAt(source, "spec", "image")
    ? { againInMs: SERVER_POLL_MS }
    : undefined;
}

function summaryOf({ packages, problems, digest }: Catalog): string {
  const size = `${counted(packages.size, "package")}${digest ? `, from ${digest}` : ""}.`;
  const some = problems.slice(0, MAX_PROBLEMS).map(({ message }) => message);
  return problems.length === 0 ? size : `${size} ${counted(problems.length, "problem")}: ${some.join("; ")}`;
}

function report(source: KubeObject, state: string, fields: JsonObject, { cluster }: Context): Promise<void> {
  return writeStatus(cluster, source, (current) => {
    const before = (field: string): string | undefined => stringAt(current, "status", "connectionState", field);
    const { address = before("address"), ...others } = fields;
    const lastConnect = before("lastObservedState") === state ? before("lastConnect") : timestamp();
    return { connectionState: { lastObservedState: state, lastConnect, address }, ...others };
  });
}

async function refresh(catalogs: Catalogs, source: KubeObject, context: Context): Promise<void> {
  const key = cacheKey(source.metadata);
  const held = catalogs.get(key);
  const options = { dockerConfigs: await pullSecretsOf(source, context) };
  const readWith = digestOf([source.metadata.uid, source.spec, options]);
  const known = held?.readWith === readWith ? held.catalog : undefined;
  const { catalog, address } = await readCatalog(source, known, { ...options, signal: context.signal }, context);
  catalogs.set(key, { catalog, readWith, options });
  await report(source, "READY", { address, reason: undefined, message: summaryOf(catalog) }, context);
}

export function catalogSourceController(catalogs: Catalogs): Task {
  return controller({
    resource: CATALOG_SOURCES,
    owns: [CATALOG_PODS],
    watches: [
      {
        selection: {
          ...CONFIG_MAP,
          metadataOnly: true,
          slim: ({ metadata: { name, namespace, uid, resourceVersion }, ...type }) => ({
            ...type,
            metadata: { name, namespace, uid, resourceVersion },
          }),
        },
        affects: (configMap, source) =>
          inSameNamespace(configMap, source) && stringAt(source, "spec", "configMap") === configMap.metadata.name,
      },
    ],
    onStart(_, { informer }) {
      informer(CATALOG_SOURCES).subscribe(({ before, after }) => {
        if (before && !after) catalogs.set(cacheKey(before.metadata), undefined);
      });
    },
    resyncMs: RESYNC_MS,
    rateLimit: { firstMs: 1000 },
    async reconcile(source, context) {
      await refresh(catalogs, source, context);
      return pollOf(source);
    },
    async onFailure(source, error, context) {
      const [key, message] = [cacheKey(source.metadata), messageOf(error)];
      catalogs.set(key, { options: {}, ...catalogs.get(key), problem: message });
      if (error instanceof StartingError) return report(source, "CONNECTING", { reason: undefined, message }, context);
      if (stringAt(source, "status", "message") === message) return;
      const reason = error instanceof PawlError ? "CatalogUnreadable" : "RegistryServerError";
      await report(source, "TRANSIENT_FAILURE", { reason, message }, context);
      await recordEvent(context, source, { type: "Warning", reason, message });
    },
  });
}
