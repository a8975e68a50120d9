import { isKind, POD } from "../../k8s/kinds.js";
import { keyOf, nameOf } from "../../k8s/object.js";
import { groupBy, listed } from "../../primitives/index.js";
import { ReadError } from "../../release/cluster-reader.js";
import type { NotChecked } from "../../release/finding.js";
import type { Manifest } from "../../release/release.js";
import { admissionOf } from "../pods/admission.js";
import { missingInputsOf } from "../pods/inputs.js";
import { type Room, roomsFor } from "../pods/quota.js";
import type { Found, Rule, Upgrade } from "../rule.js";
import { prunedBy, replacesPods, replicasOf, serversOf, writtenWorkloads } from "../workloads.js";

function startsPods(manifest: Manifest, { facts }: Upgrade): boolean {
  const live = facts.live.get(keyOf(manifest.object));
  const replicas = replicasOf(manifest.object, live);
  return replicas > 0 && (!live || replacesPods(manifest, facts) || replicas > replicasOf(live));
}

/** A Pod has had its own dry run, and a workload that the server refuses makes no pods. */
function awaitsAdmission(manifest: Manifest, { facts }: Upgrade): boolean {
  const dryRun = facts.dryRuns.get(manifest);
  if (isKind(manifest.object, POD)) return dryRun === undefined || dryRun.outcome === "deferred";
  return dryRun?.outcome !== "refused" || dryRun.refusal.status === 403 || dryRun.asNew === "accepted";
}

/** The dry run of one pod, and the count of them all. */
async function answersOn(
  manifest: Manifest,
  room: Room | ReadError | undefined,
  upgrade: Upgrade,
): Promise<(Found | ReadError)[]> {
  if (!(room instanceof ReadError)) {
    const answer = await admissionOf(manifest, room !== undefined && (room.isFull || !!room.shortage), upgrade);
    return [answer ?? [], room?.shortage ?? []].flat();
  }
  const answer = await admissionOf(manifest, false, upgrade);
  const isOnePod = replicasOf(manifest.object, upgrade.facts.live.get(keyOf(manifest.object))) === 1;
  return answer ? [answer] : isOnePod ? [] : [new ReadError(`only one pod was tried: ${room.why}`)];
}

/** One absent Secret is one finding, however many workloads need it. */
function* oncePerCause(results: readonly (Found | NotChecked)[]): Iterable<Found | NotChecked> {
  const causeOf = (each: Found | NotChecked): unknown =>
    "what" in each ? each : `${each.object.namespace} ${each.message}`;
  for (const [first, ...others] of groupBy(results, causeOf).values()) {
    const names = others.flatMap((other) => ("what" in other ? [] : nameOf(other.object)));
    yield "what" in first || names.length === 0
      ? first
      : { ...first, message: `${first.message}. The same goes for ${listed(names, 5)}` };
  }
}

export const podRefused: Rule = {
  name: "pod-refused",
  summary: "Pods that admission would refuse, or that lack an account, a volume or an env source",
  async *check(upgrade): AsyncIterable<Found | NotChecked> {
    const starting = new Set(writtenWorkloads(upgrade).filter((manifest) => startsPods(manifest, upgrade)));
    // A pod that runs on fails at its next restart if the upgrade deletes what it needs.
    const running =
      prunedBy(upgrade).length > 0 ? serversOf(upgrade.release).filter(({ object }) => replicasOf(object) > 0) : [];
    const inputs = [...new Set([...starting, ...running])].map((manifest) =>
      missingInputsOf(manifest, starting.has(manifest), upgrade),
    );
    const rooms = roomsFor(starting, upgrade);
    const admissions = [...starting]
      .filter((manifest) => awaitsAdmission(manifest, upgrade))
      .map(async (manifest) =>
        (await answersOn(manifest, (await rooms).get(manifest), upgrade)).map((answer) => ({ manifest, answer })),
      );
    const [missing, answers] = await Promise.all([Promise.all(inputs), Promise.all(admissions), rooms]);
    yield* oncePerCause(missing.flat());
    const open: { name: string; why: string }[] = [];
    for (const { manifest, answer } of answers.flat()) {
      if (answer instanceof ReadError) open.push({ name: nameOf(manifest.object), why: answer.why });
      else yield answer;
    }
    for (const [why, group] of groupBy(open, (item) => item.why)) {
      yield { what: `whether admission and quotas take the pods of ${listed(group.map(({ name }) => name))}`, why };
    }
  },
};
