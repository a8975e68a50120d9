import { DEPLOYMENT, isKind, JOB, POD, STATEFUL_SET } from "../../k8s/kinds.js";
import { selectorMatches } from "../../k8s/label-selector.js";
import { type KubeObject, keyOf, nameOf, type TypeRef } from "../../k8s/object.js";
import { amountOf } from "../../k8s/quantity.js";
import { counted, groupBy, listed } from "../../primitives/index.js";
import { booleanAt, numberAt, objectAt, stringAt, valueAt } from "../../primitives/json.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { Manifest } from "../../release/release.js";
import { listKnown } from "../neighbours.js";
import { type Found, placeOf, type Upgrade } from "../rule.js";
import { mayBeUnavailable, podSpecPath, replacesPods, replicasOf, serversOf } from "../workloads.js";
import { podOf } from "./pod-of.js";
import { isCountedBy, usageOf } from "./usage.js";

const QUOTA = { apiVersion: "v1", kind: "ResourceQuota" };
const LIMIT_RANGE = { apiVersion: "v1", kind: "LimitRange" };
/** Sums of fractions such as 0.1 are not exact. */
const ROUNDING = 1 + 1e-12;

/** What counting says of one workload's rollout. */
export interface Room {
  shortage?: Found;
  /** One more of its pods does not fit now, which explains a refused dry run. */
  isFull: boolean;
}

interface Rollout {
  manifest: Manifest;
  pod: KubeObject;
  replicas: number;
  /** Its pods of today. */
  old: KubeObject[];
  /** How many replicas may be missing while they are replaced. Undefined if the old pods stay. */
  unavailable?: number;
}

/** One namespace. */
interface Site {
  rollouts: Rollout[];
  pods: KubeObject[];
  limitRanges: KubeObject[];
}

/** One workload's share of one resource. */
interface Share {
  rollout: Rollout;
  now: number;
  each: number;
  atEnd: number;
  /** The least with which the rollout never stalls. */
  atPeak: number;
}

/**
 * A rolling update adds a pod and then stops an old one, and is merely slower where the rest of its surge does not fit.
 * The need changes steadily from step to step, so it is greatest at the first or the last.
 */
export function peakOf(replicas: number, unavailable: number, size: number, old: readonly number[]): number {
  const atStep = (ready: number): number => {
    const staying = Math.min(old.length, Math.max(0, replicas - unavailable - ready));
    return (ready + 1) * size + staying * Math.min(...old, Number.MAX_VALUE);
  };
  const firstHop = Math.max(0, replicas - unavailable - old.length);
  return replicas === 0 ? 0 : Math.max(atStep(Math.min(firstHop, replicas - 1)), atStep(replicas - 1));
}

function keepsOldPods(workload: KubeObject): boolean {
  const strategy = objectAt(workload, "spec", "updateStrategy");
  const isPartial = (numberAt(strategy, "rollingUpdate", "partition") ?? 0) > 0;
  return booleanAt(workload, "spec", "paused") === true || strategy?.type === "OnDelete" || isPartial;
}

/** A pod that is stopping, or that a Job runs, frees its share by itself. */
function lasts({ metadata }: KubeObject): boolean {
  return !metadata.deletionTimestamp && !metadata.ownerReferences?.some((owner) => isKind(owner, JOB));
}

function rolloutOf(manifest: Manifest, pods: readonly KubeObject[], { facts }: Upgrade): Rollout {
  const { object } = manifest;
  const live = facts.live.get(keyOf(object));
  const replicas = replicasOf(object, live);
  const selector = valueAt(live, "spec", "selector");
  const old = live ? pods.filter((pod) => lasts(pod) && selectorMatches(selector, pod.metadata.labels)) : [];
  const dryRun = facts.dryRuns.get(manifest);
  const isMadeAnew = dryRun?.outcome === "refused" && dryRun.asNew === "accepted";
  const replaces = !facts.upToDate.has(keyOf(object)) && replacesPods(manifest, facts) && !keepsOldPods(object);
  const rolling = mayBeUnavailable(dryRun?.outcome === "accepted" ? dryRun.result : object, replicas);
  return {
    manifest,
    pod: podOf(object),
    replicas,
    old,
    unavailable: isMadeAnew ? replicas : replaces ? rolling : undefined,
  };
}

function sum(amounts: readonly number[]): number {
  return amounts.reduce((total, amount) => total + amount, 0);
}

function shareOf(rollout: Rollout, each: number, old: readonly number[]): Share {
  const { replicas, unavailable } = rollout;
  const common = { rollout, each, now: sum(old) };
  if (unavailable !== undefined)
    return { ...common, atEnd: replicas * each, atPeak: peakOf(replicas, unavailable, each, old) };
  const atEnd = sum(old.toSorted((a, b) => a - b).slice(0, replicas)) + Math.max(0, replicas - old.length) * each;
  return { ...common, atEnd, atPeak: atEnd };
}

function quantityText(amount: number, resource: string): string {
  const exact = Number(amount.toPrecision(12));
  if (!/memory|storage|hugepages/.test(resource) || exact === 0) return String(exact);
  const power = [4, 3, 2, 1].find((each) => exact % 1024 ** each === 0);
  return power ? `${exact / 1024 ** power}${"KMGT"[power - 1]}i` : String(exact);
}

/** The other rollouts are taken to run in the order that leaves most room. */
function shortageOf(
  share: Share,
  shares: readonly Share[],
  used: number,
  quota: KubeObject,
  resource: string,
): Found | undefined {
  const { rollout, now, each, atEnd, atPeak } = share;
  const hard = amountOf(valueAt(quota, "spec", "hard", resource)) ?? Infinity;
  const others = shares.filter((other) => other !== share);
  const growing = others.filter((other) => other.atEnd > other.now);
  const rest = used - now + sum(others.map((other) => Math.min(0, other.atEnd - other.now)));
  const together = atEnd > now ? rest + atEnd + sum(growing.map((other) => other.atEnd - other.now)) : 0;
  const needed = Math.max(rest + atPeak, together);
  if (each === 0 || needed <= hard * ROUNDING) return undefined;
  const isSurge = Math.max(rest + atEnd, together) <= hard * ROUNDING;
  const names = growing.map((other) => nameOf(other.rollout.manifest.object));
  const beside = isSurge
    ? " while old pods still run"
    : names.length > 0 && needed === together
      ? ` beside ${listed(names)}`
      : "";
  const [total, limit] = [needed, hard].map((amount) => quantityText(amount, resource));
  const orElse =
    isSurge && rollout.unavailable === 0
      ? "let an old pod go first, with maxSurge: 0 and maxUnavailable: 1"
      : "lower the replicas or the pods' requests and limits";
  return {
    severity: "error",
    ...placeOf(rollout.manifest, podSpecPath(rollout.manifest.object)),
    message: `to bring up ${counted(rollout.replicas, "replica")}${beside}, its Namespace needs ${resource}=${total}, and ${nameOf(quota)} allows ${limit}`,
    remedy: `Raise the quota's ${resource} to ${total}, or ${orElse}.`,
  };
}

function countAgainst(
  quota: KubeObject,
  { rollouts, pods, limitRanges }: Site,
  rooms: Map<Manifest, Room | ReadError>,
): void {
  for (const [resource, hard] of Object.entries(objectAt(quota, "spec", "hard") ?? {})) {
    const taken = (among: readonly KubeObject[]): number[] =>
      among.map((pod) => (isCountedBy(quota, pod) ? usageOf(pod, resource) : 0));
    const shares = rollouts.map((rollout) => {
      const each = isCountedBy(quota, rollout.pod, limitRanges) ? usageOf(rollout.pod, resource, limitRanges) : 0;
      return shareOf(rollout, each, taken(rollout.old));
    });
    const [lasting, used] = [sum(taken(pods.filter(lasts))), sum(taken(pods))];
    for (const share of shares) {
      const room = rooms.get(share.rollout.manifest);
      if (!room || room instanceof ReadError) continue;
      room.shortage ??= shortageOf(share, shares, lasting, quota, resource);
      room.isFull ||= share.each > 0 && used + share.each > (amountOf(hard) ?? Infinity) * ROUNDING;
    }
  }
}

/** As they will be when the workloads are applied. Those that leave the release are pruned only afterwards. */
async function inForce(type: TypeRef, namespace: string, upgrade: Upgrade): Promise<KubeObject[] | ReadError> {
  const live = await listKnown({ ...type, namespace }, upgrade);
  if (live instanceof ReadError) return live;
  const wanted = upgrade.release.manifests
    .map(({ object }) => object)
    .filter((object) => isKind(object, type) && object.metadata.namespace === namespace);
  return [...new Map([...live, ...wanted].map((object) => [keyOf(object), object])).values()];
}

async function roomsIn(
  namespace: string,
  starting: readonly Manifest[],
  upgrade: Upgrade,
): Promise<Map<Manifest, Room | ReadError>> {
  const forAll = (answer: () => Room | ReadError): Map<Manifest, Room | ReadError> =>
    new Map(starting.map((manifest) => [manifest, answer()]));
  const quotas = await inForce(QUOTA, namespace, upgrade);
  if (quotas instanceof ReadError) return forAll(() => quotas);
  if (quotas.length === 0) return new Map();
  const [limitRanges, all] = await Promise.all([
    inForce(LIMIT_RANGE, namespace, upgrade),
    listKnown({ ...POD, namespace }, upgrade),
  ]);
  if (limitRanges instanceof ReadError) return forAll(() => limitRanges);
  if (all instanceof ReadError) return forAll(() => all);
  const pods = all.filter((pod) => !["Succeeded", "Failed"].includes(stringAt(pod, "status", "phase") ?? ""));
  const rollouts = countable(upgrade)
    .filter(({ object }) => object.metadata.namespace === namespace)
    .map((manifest) => rolloutOf(manifest, pods, upgrade));
  const rooms = forAll(() => ({ isFull: false }));
  for (const quota of quotas) countAgainst(quota, { rollouts, pods, limitRanges }, rooms);
  for (const { manifest, pod } of rollouts) {
    const [room, unclear] = [
      rooms.get(manifest),
      quotas.find((quota) => isCountedBy(quota, pod, limitRanges) === undefined),
    ];
    if (unclear && room && !("shortage" in room && room.shortage))
      rooms.set(manifest, new ReadError(`only the server can tell whether ${nameOf(unclear)} counts them`));
  }
  return rooms;
}

/** A DaemonSet's count is for the scheduler to say, and a Job gets by with one pod at a time. */
function countable({ release }: Upgrade): Manifest[] {
  return serversOf(release).filter(({ object }) => isKind(object, DEPLOYMENT, STATEFUL_SET));
}

/** Holds all the pods that these workloads need at once against the quotas of their namespaces. */
export async function roomsFor(
  starting: ReadonlySet<Manifest>,
  upgrade: Upgrade,
): Promise<Map<Manifest, Room | ReadError>> {
  const workloads = upgrade.facts.cluster ? countable(upgrade).filter((manifest) => starting.has(manifest)) : [];
  const byNamespace = groupBy(workloads, ({ object }) => object.metadata.namespace ?? "");
  const rooms = await Promise.all([...byNamespace].map(([namespace, group]) => roomsIn(namespace, group, upgrade)));
  return new Map(rooms.flatMap((each) => [...each]));
}
