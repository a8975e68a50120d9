import { API_SERVICE, DAEMON_SET, isKind, MUTATING_WEBHOOK, SERVICE, VALIDATING_WEBHOOK } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, nameOf, refOf } from "../../k8s/object.js";
import { isWorkload } from "../../k8s/workload.js";
import { formatPath } from "../../primitives/index.js";
import { objectsAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { possibleMakerOf } from "../makers.js";
import { namespaceLabels, shipped } from "../neighbours.js";
import { type Found, placeOf, type Rule, type Upgrade } from "../rule.js";
import { type Call, coversPod, vitalCallsOf } from "../webhooks/calls.js";
import { isServedBy, lackOfServer, serviceRef } from "../webhooks/servers.js";
import {
  isWritten,
  mayBeUnavailable,
  podLabelsOf,
  prunedBy,
  replacesPods,
  replicasOf,
  serversOf,
} from "../workloads.js";

type Result = Found | NotChecked;

async function withoutServer(manifest: Manifest, { backend, path, effect }: Call, upgrade: Upgrade): Promise<Result[]> {
  const lack = await lackOfServer(backend, upgrade);
  if (lack === undefined) return [];
  if (lack instanceof ReadError) return [{ what: `whether ${nameOf(manifest.object)} has a server`, why: lack.why }];
  const service = serviceRef(backend);
  // Some operators make their webhook's Service, or point the caller at it, when they start.
  const maker = shipped(service, upgrade) ? undefined : possibleMakerOf(service, upgrade);
  return [
    {
      severity: maker ? "warning" : "error",
      ...placeOf(manifest, path),
      message: `${effect}: ${lack}${maker ? `, unless ${nameOf(maker)} makes it` : ""}`,
      remedy: "Name a Service and a port that lead to the server's pods, or ship that server.",
    },
  ];
}

function* blockingItself(manifest: Manifest, { backend, path, webhook }: Call, upgrade: Upgrade): Iterable<Result> {
  const { release, facts } = upgrade;
  const service = shipped(serviceRef(backend), upgrade);
  if (!webhook || !service) return;
  const labels = namespaceLabels(backend.namespace, upgrade);
  const server = serversOf(release).find(
    ({ object }) => isServedBy(service, object) && coversPod(webhook, podLabelsOf(object), labels),
  );
  if (!server) return;
  const name = nameOf(server.object);
  if (objectsAt(webhook, "matchConditions").length > 0) {
    yield { what: `whether ${nameOf(manifest.object)} blocks the pods of ${name}`, why: "its matchConditions decide" };
    return;
  }
  const [old, registered] = [facts.live.get(keyOf(server.object)), facts.live.get(keyOf(manifest.object))];
  const replicas = replicasOf(server.object, old);
  const isInForce = objectsAt(registered, "webhooks").some(
    (each) =>
      each.name === webhook.name &&
      each.failurePolicy !== "Ignore" &&
      coversPod(each, podLabelsOf(server.object), labels),
  );
  const isStopped =
    old !== undefined && replacesPods(server, facts) && mayBeUnavailable(server.object, replicas) >= replicasOf(old);
  const isSure = isInForce && isStopped && !isKind(server.object, DAEMON_SET);
  yield {
    severity: isSure ? "error" : "warning",
    ...placeOf(manifest, path.slice(0, 2)),
    message: `fails closed on the pods of its own server, ${name}: ${isSure ? "this rollout stops them all first, and none can start again" : "if they are ever all down, none can start again"}`,
    remedy: `Leave ${backend.namespace} out with a namespaceSelector, or those pods with an objectSelector${isSure ? ", before this upgrade" : ""}.`,
  };
}

/** Callers that outlive a Service which the upgrade deletes. Operators often register them at run time. */
async function* leftBehind(upgrade: Upgrade): AsyncIterable<Result> {
  const { facts } = upgrade;
  const pruned = new Set(prunedBy(upgrade).map(keyOf));
  if (!prunedBy(upgrade).some((object) => isKind(object, SERVICE))) return;
  const types = [VALIDATING_WEBHOOK, MUTATING_WEBHOOK, API_SERVICE];
  const lists = await Promise.all(types.map(async (type) => (await facts.cluster?.list(type)) ?? []));
  const unanswered = lists.find((list) => list instanceof ReadError);
  if (unanswered)
    yield { what: "webhooks from elsewhere that call a Service which this upgrade deletes", why: unanswered.why };
  const all = [...facts.live.values(), ...lists.flatMap((list) => (list instanceof ReadError ? [] : list))];
  const staying = new Map(all.map((object): [string, KubeObject] => [keyOf(object), object]));
  for (const caller of staying.values()) {
    const calls = vitalCallsOf(caller, caller).filter(({ backend }) => pruned.has(keyOf(serviceRef(backend))));
    if (calls.length === 0 || pruned.has(keyOf(caller)) || shipped(caller, upgrade)) continue;
    for (const { backend, path, effect } of calls) {
      yield {
        severity: "error",
        object: refOf(caller),
        path: formatPath(path),
        message: `${effect}: it stays, while the upgrade deletes ${nameOf(serviceRef(backend))}`,
        remedy: "Keep the Service in the release, or first stop this object from calling it.",
      };
    }
  }
}

export const webhookUnsafe: Rule = {
  name: "webhook-unsafe",
  summary: "A fail-closed webhook, converter or APIService without its server, or one that blocks its own pods",
  async *check(upgrade) {
    const { release, facts } = upgrade;
    const serves = (object: KubeObject): boolean => isWorkload(object) || isKind(object, SERVICE);
    const serversChange =
      release.manifests.some((manifest) => serves(manifest.object) && isWritten(manifest, upgrade)) ||
      prunedBy(upgrade).some(serves);
    for (const manifest of release.manifests.filter((each) => serversChange || isWritten(each, upgrade))) {
      for (const call of vitalCallsOf(manifest.object, facts.live.get(keyOf(manifest.object)))) {
        yield* await withoutServer(manifest, call, upgrade);
        yield* blockingItself(manifest, call, upgrade);
      }
    }
    yield* leftBehind(upgrade);
  },
};
