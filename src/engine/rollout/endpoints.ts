import { isServedBy } from "../../core/checks/webhooks/servers.js";
import { runsOnce } from "../../core/k8s/jobs.js";
import { ENDPOINT_SLICE, isKind, SERVICE } from "../../core/k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../../core/k8s/object.js";
import { ReferenceGraph } from "../../core/k8s/reference-graph.js";
import { referencesOf } from "../../core/k8s/references.js";
import { groupBy, listed } from "../../core/primitives/index.js";
import { booleanAt, objectsAt, stringAt } from "../../core/primitives/json.js";
import type { Finding } from "../../core/release/finding.js";
import type { Plan } from "../../core/release/step.js";
import { listAll, type Reader, readLive, unlessForbidden } from "../../io/kube/reading.js";
import type { ServedService } from "../ledger/record.js";
import { hasPods, podsOf } from "./examination.js";
import type { Seen } from "./object-cache.js";
import { type Run, StepFailure } from "./run.js";
import { Pending } from "./waits.js";

/** For the endpoints controller, and for pods that an operator labels once they lead. */
const GRACE_MS = { real: 60_000, sandbox: 5000 };

/** The names of the ports that have a ready endpoint, by Service. Undefined if they may not be read. */
async function readServedPorts(
  reader: Reader,
  namespace: string | undefined,
): Promise<Map<string, string[]> | undefined> {
  const slices = await listAll(reader, { ...ENDPOINT_SLICE, namespace }).catch(unlessForbidden);
  const ready = slices?.filter((slice) =>
    objectsAt(slice, "endpoints").some((each) => booleanAt(each, "conditions", "ready") !== false),
  );
  const groups = ready && groupBy(ready, ({ metadata }) => metadata.labels?.["kubernetes.io/service-name"] ?? "");
  const portsOf = (slice: KubeObject): string[] =>
    objectsAt(slice, "ports").map((port) => stringAt(port, "name") ?? "");
  return groups && new Map([...groups].map(([name, same]) => [name, [...new Set(same.flatMap(portsOf))]]));
}

/** The Services with endpoints that a plan may affect: its own, and those of others that select a workload which it changes. */
export async function findServedServices(reader: Reader, plan: Plan, seen: Seen): Promise<ServedService[]> {
  const changing = [...seen.live].flatMap(([key, live]) => (!seen.upToDate.has(key) && !runsOnce(live) ? live : []));
  const own = new Set(plan.objects.map(({ object }) => keyOf(object)));
  const inNamespace = async (namespace: string | undefined, near: KubeObject[]): Promise<ServedService[]> => {
    const all = [...((await readServedPorts(reader, namespace)) ?? [])].map(([name, ports]) => ({
      service: { ...SERVICE, namespace, name },
      ports,
    }));
    const hasOthers = all.some(({ service }) => !own.has(keyOf(service)) && !seen.live.has(keyOf(service)));
    const others =
      (hasOthers ? await listAll(reader, { ...SERVICE, namespace }).catch(unlessForbidden) : undefined) ?? [];
    // What an operator has made is that operator's to correct.
    const dependent = others
      .filter((service) => !service.metadata.ownerReferences && near.some((each) => isServedBy(service, each)))
      .map(keyOf);
    return all.filter(({ service }) => own.has(keyOf(service)) || dependent.includes(keyOf(service)));
  };
  const groups = groupBy(
    changing.filter((live) => hasPods(live) || isKind(live, SERVICE)),
    ({ metadata }) => metadata.namespace,
  );
  return (await Promise.all([...groups].map(([namespace, near]) => inNamespace(namespace, near)))).flat();
}

/** Why a Service lacks endpoints that it had. Undefined if that is meant: it or its port has gone, or its pods were scaled away. */
async function lossOf(
  run: Run,
  { service: ref, ports }: ServedService,
  served: readonly string[] | undefined,
): Promise<string | undefined> {
  if (served && ports.every((port) => served.includes(port))) return undefined;
  const service = await readLive(run, ref).catch(unlessForbidden);
  const references = service ? referencesOf(service) : [];
  const lost = objectsAt(service, "spec", "ports")
    .map((port) => stringAt(port, "name") ?? "")
    .filter((port) => ports.includes(port) && !served?.includes(port));
  if (references.length === 0 || (served && lost.length === 0)) return undefined;
  const graph = new ReferenceGraph(run.plan.objects.map(({ object }) => object));
  const resolutions = references.map((reference) => graph.follow(reference));
  const lack = resolutions.find((each) => each.lack)?.lack;
  const pods = lack ? [] : await Promise.all((resolutions[0]?.targets ?? []).map((workload) => podsOf(run, workload)));
  if (!lack && pods.flat().every(({ metadata }) => metadata.deletionTimestamp)) return undefined;
  return `it had endpoints before the upgrade, and has none${served ? ` for its port ${listed(lost)}` : ""}${lack ? `, since ${lack}` : ""}`;
}

async function awaitIn(run: Run, services: [ServedService, ...ServedService[]]): Promise<void> {
  await run.waits.until(services[0].service, async (waitedMs) => {
    const served = await readServedPorts(run, services[0].service.namespace);
    for (const each of served ? services : []) {
      const message = await lossOf(run, each, served?.get(each.service.name));
      const finding: Finding = {
        rule: "reference-broken",
        severity: "error",
        object: refOf(each.service),
        message: message ?? "",
        remedy: "",
      };
      if (!message || run.isWaived(finding)) continue;
      if (waitedMs < GRACE_MS[(await run.isSandbox()) ? "sandbox" : "real"])
        return new Pending(message, { culprit: each.service });
      // The version that a rollback returns to is the best there is.
      if (run.revision.operation !== "rollback") throw new StepFailure(message, each.service);
      run.report({ ...finding, severity: "warning" });
    }
    return undefined;
  });
}

/** Waits until each Service that had endpoints has them again. */
export async function awaitEndpoints(run: Run): Promise<void> {
  const groups = groupBy(run.plan.servedServices ?? [], ({ service }) => service.namespace);
  await Promise.all([...groups.values()].map((services) => awaitIn(run, services)));
}
