import { type CrdShape, crdShape } from "../../k8s/crd.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { keyOf, refOf } from "../../k8s/object.js";
import { counted, listed } from "../../primitives/index.js";
import { UnlistableError } from "../../release/existing-objects.js";
import { type Facts, isOffline } from "../../release/facts.js";
import type { NotChecked } from "../../release/finding.js";
import { pruneCandidatesOf } from "../../release/prune-candidates.js";
import { whyUnlisted } from "../existing/survey.js";
import type { Rule, Upgrade } from "../rule.js";

function wordsForNone(facts: Facts): string {
  if (!isOffline(facts)) return "It has no objects";
  return facts.existing.areComplete
    ? "None of its objects is in --objects"
    : "Whether it has objects is not known offline";
}

/** What hangs on a CRD, in words. */
async function stakeOf(crd: CrdShape, upgrade: Upgrade, gaps: NotChecked[]): Promise<string> {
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
    if (count === 0) return wordsForNone(facts);
    words = `It has ${counted(count, "object")}, which the new version may no longer manage`;
    for await (const { kind } of uids.size > 0 ? existing.ownedBy(uids) : [])
      owned.set(kind, (owned.get(kind) ?? 0) + 1);
  } catch (error) {
    if (!(error instanceof UnlistableError)) throw error;
    gaps.push({ what: `the objects of ${crd.name}, and what they own`, why: whyUnlisted(error, upgrade) });
  }
  const kinds = [...owned].map(([kind, number]) => counted(number, kind));
  return kinds.length > 0 ? `${words}. They own ${listed(kinds, kinds.length)}` : words;
}

export const crdRemoved: Rule = {
  name: "crd-removed",
  summary: "A CRD that the new version no longer has",
  async *check(upgrade) {
    const { release, facts } = upgrade;
    for (const { entry, live, fate } of pruneCandidatesOf(release, facts)) {
      // One that an earlier revision kept has been reported.
      if (!isKind(live, CRD) || entry.kept || fate === "unshare") continue;
      const gaps: NotChecked[] = [];
      const stake = await stakeOf(crdShape(live), upgrade, gaps);
      const origin = facts.previous?.manifests.find(({ object }) => keyOf(object) === keyOf(live))?.origin;
      yield {
        severity: "warning",
        object: refOf(live),
        ...(origin && { origin }),
        message: `is not in the new version. ${stake}`,
        remedy:
          "pawl keeps the CRD, but a tool that prunes it deletes its objects and all that they own. " +
          "Migrate or delete the objects while the old operator still runs their finalizers.",
      };
      yield* gaps;
    }
  },
};
