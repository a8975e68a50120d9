import { asksHelmToKeep } from "../../k8s/hooks.js";
import { isKind, NAMESPACE, PVC, STATEFUL_SET, VOLUME } from "../../k8s/kinds.js";
import { keyOf, refOf } from "../../k8s/object.js";
import type { EffectOf } from "../../release/effects/effect.js";
import { DATA_AT_STAKE, findingOf, namesBeside } from "../../release/effects/findings.js";
import { type Facts, isOffline } from "../../release/facts.js";
import { belongsTo } from "../../release/ownership/labels.js";
import { pruneCandidatesOf } from "../../release/prune-candidates.js";
import { keepAnnotationOf } from "../../release/upgrade-method.js";
import type { Found, Rule, Upgrade } from "../rule.js";

/** Pawl detaches a PVC before it deletes the owner. No other installer does. */
function underAnotherInstaller({ object, claims }: EffectOf<"detached">, facts: Facts): Found {
  const names = namesBeside(object, claims);
  return {
    severity: isOffline(facts) ? "warning" : "error",
    object: refOf(object),
    message: `would be deleted, and Kubernetes would then delete ${names}, unless pawl applies the upgrade`,
    remedy: isKind(object, STATEFUL_SET)
      ? "First set spec.persistentVolumeClaimRetentionPolicy.whenDeleted to Retain, in the version that runs."
      : `First remove the owner references of ${names}.`,
  };
}

/** Pawl keeps the data that leaves a release. Helm deletes it. */
function* prunedByInstaller({ release, facts }: Upgrade): Iterable<Found> {
  for (const { live, fate } of pruneCandidatesOf(release, facts)) {
    if (fate !== "keep" || !isKind(live, PVC, VOLUME, NAMESPACE)) continue;
    const { method } = facts;
    if (asksHelmToKeep(live) && !method?.keepAnnotation) continue;
    const maker = facts.installers.traits(facts.installers.of(live));
    const { title } = method ?? maker;
    if (!(method?.stored?.has(keyOf(live)) ?? maker.prunesData)) continue;
    yield {
      severity: "error",
      object: refOf(live),
      message: `is not in the new version, so ${title} would delete it with ${isKind(live, NAMESPACE) ? "all that is in it" : "its data"}`,
      remedy: `Keep it in the new version, or annotate the live object with ${keepAnnotationOf(method)}.`,
    };
  }
}

export const dataAtStake: Rule = {
  name: DATA_AT_STAKE,
  summary: "Data that the plan would make Kubernetes delete, strand or replace",
  *check(upgrade) {
    const { facts, options } = upgrade;
    const isByPawl = options.installs || options.adopt;
    if (!isByPawl) yield* prunedByInstaller(upgrade);
    for (const effect of facts.effects) {
      const isAverted = isByPawl || (!isOffline(facts) && "object" in effect && belongsTo(effect.object, facts.id));
      const finding =
        effect.type === "detached" && !isAverted ? underAnotherInstaller(effect, facts) : findingOf(effect);
      if (finding) yield finding;
    }
    yield* facts.unknownEffects;
  },
};
