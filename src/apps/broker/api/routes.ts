import { type BrokerRecord, bindingName, instanceName, isRemoval } from "../state/records.js";
import { type Answer, GONE, malformed, noSuch, Refusal } from "./answers.js";
import { bind, fetchBinding, unbind } from "./bindings.js";
import type { Broker, Call } from "./call.js";
import { deprovision, fetchInstance, provision, update } from "./instances.js";

const RETRY_AFTER_SECONDS = 1;

/** One read, whichever replica does the work. */
async function poll({ store, worker }: Broker, { instanceId, bindingId, query }: Call): Promise<Answer> {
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

export type Handler = (broker: Broker, call: Call) => Answer | Promise<Answer>;

export interface Route {
  /** For logs and metrics. */
  name: string;
  handler: Handler;
  instanceId: string;
  bindingId: string;
}

function catalog({ services }: Broker): Answer {
  return { status: 200, body: { services: [...services.values()].map(({ entry }) => entry) } };
}

const INSTANCE = "/v2/service_instances/([^/]+)";
const BINDING = `${INSTANCE}/service_bindings/([^/]+)`;

const TABLE: [path: string, methods: Record<string, [name: string, handler: Handler]>][] = [
  ["/v2/catalog", { GET: ["catalog", catalog] }],
  [
    INSTANCE,
    {
      PUT: ["provision", provision],
      PATCH: ["update", update],
      GET: ["fetch-instance", fetchInstance],
      DELETE: ["deprovision", deprovision],
    },
  ],
  [`${INSTANCE}/last_operation`, { GET: ["poll-instance", poll] }],
  [BINDING, { PUT: ["bind", bind], GET: ["fetch-binding", fetchBinding], DELETE: ["unbind", unbind] }],
  [`${BINDING}/last_operation`, { GET: ["poll-binding", poll] }],
];

const ROUTES = TABLE.map(([path, methods]) => ({ pattern: new RegExp(`^${path}/?$`), methods }));

function decoded(segment = ""): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw malformed("An ID in the path is not percent-encoded UTF-8.");
  }
}

/** It takes the path as it was sent: a URL parser would resolve an ID such as `..` away. */
export function routeFor(method: string, path: string): Route {
  for (const { pattern, methods } of ROUTES) {
    const match = pattern.exec(path);
    if (!match) continue;
    const [name, handler] = methods[method] ?? [];
    if (name && handler) return { name, handler, instanceId: decoded(match[1]), bindingId: decoded(match[2]) };
    const allow = Object.keys(methods).join(", ");
    throw new Refusal(405, `This path takes ${allow}.`, {}, { allow });
  }
  throw new Refusal(404, "There is no such path. The catalog is at /v2/catalog.");
}
