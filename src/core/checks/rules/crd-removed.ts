import { type CrdShape, crdShape } from "../../k8s/crd.js";
import { asksHelmToKeep } from "../../k8s/hooks.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { type KubeObject, keyOf, refOf } from "../../k8s/object.js";
import { counted, listed } from "../../primitives/index.js";
import { Commands } from "../../release/commands.js";
import { UnlistableError } from "../../release/existing-objects.js";
import { type Facts, isOffline } from "../../release/facts.js";
import type { NotChecked } from "../../release/finding.js";
import { pruneCandidatesOf } from "../../release/prune-candidates.js";
import { keepAnnotationOf } from "../../release/upgrade-method.js";
import { whyUnlisted } from "../existing/survey.js";
import type { Found, Rule, Upgrade } from "../rule.js";

function wordsForNone(facts: Facts): string {
  if (!isOffline(facts)) return "It has no objects";
  return facts.existing.areComplete
    ? "None of its objects is in --objects"
    : "Whether it has objects is not known offline";
}

/** What hangs on a CRD, in words. Undefined if it has no objects. */
async function stakeOf(crd: CrdShape, upgrade: Upgrade, gaps: NotChecked[], fate: string): Promise<string | undefined> {
  const { facts } = upgrade;
  const { existing } = facts;
  const uids = new Set<string>();
  const owned = new Map<string, number>();
  let count = 0;
  let words = "Its objects could not be counted";
  try {
    for await (const { object, standIn } of existing.of(crd)) {
      if (!standIn) count++;
      if (!standIn && object.metadata.uid) uids.add(object.metadata.uid);
    }
    if (count === 0) return undefined;
    words = `It has ${counted(count, "object")}, which ${fate}`;
    for await (const { kind } of uids.size > 0 ? existing.ownedBy(uids) : [])
      owned.set(kind, (owned.get(kind) ?? 0) + 1);
  } catch (error) {
    if (!(error instanceof UnlistableError)) throw error;
    gaps.push({ what: `the objects of ${crd.name}, and what they own`, why: whyUnlisted(error, upgrade) });
  }
  const kinds = [...owned].map(([kind, number]) => counted(number, kind));
  return kinds.length > 0 ? `${words}. They own ${listed(kinds, kinds.length)}` : words;
}

type Judgement = Pick<Found, "severity" | "message" | "remedy">;

async function whenDeleted(live: KubeObject, title: string, upgrade: Upgrade, gaps: NotChecked[]): Promise<Judgement> {
  const { facts } = upgrade;
  const stake = await stakeOf(crdShape(live), upgrade, gaps, "would go with it");
  const { command } = new Commands(facts.cluster?.access).on("annotate", live, keepAnnotationOf(facts.method));
  return {
    severity: stake ? "error" : isOffline(facts) ? "warning" : "info",
    message: `is not among the new version's templates, so ${title} would delete it. ${stake ?? wordsForNone(facts)}`,
    remedy: `To keep it, run this first:\n${command}`,
  };
}

async function whenKept(live: KubeObject, upgrade: Upgrade, gaps: NotChecked[]): Promise<Judgement> {
  const { facts, options } = upgrade;
  const stake = await stakeOf(crdShape(live), upgrade, gaps, "the new version may no longer manage");
  const isHarmless = !stake && facts.method !== undefined && !isOffline(facts);
  return {
    severity: options.operation === "rollback" || isHarmless ? "info" : "warning",
    message: `is not in the new version. ${stake ?? wordsForNone(facts)}`,
    remedy:
      "pawl keeps the CRD, but a tool that prunes it deletes its objects and all that they own. " +
      "Migrate or delete the objects while the old operator still runs their finalizers.",
  };
}

export const crdRemoved: Rule = {
  name: "crd-removed",
  summary: "A CRD that the new version no longer has",
  async *check(upgrade) {
    const { release, facts } = upgrade;
    const { method } = facts;
    for (const { entry, live, fate } of pruneCandidatesOf(release, facts)) {
      // One that an earlier revision kept has been reported.
      if (!isKind(live, CRD) || entry.kept || fate === "unshare") continue;
      const gaps: NotChecked[] = [];
      const isDeleted = method !== undefined && method.stored?.has(keyOf(live)) === true && !asksHelmToKeep(live);
      const judgement = await (isDeleted
        ? whenDeleted(live, method.title, upgrade, gaps)
        : whenKept(live, upgrade, gaps));
      const origin = facts.previous?.manifests.find(({ object }) => keyOf(object) === keyOf(live))?.origin;
      yield { ...judgement, object: refOf(live), ...(origin && { origin }) };
      yield* gaps;
    }
  },
};
