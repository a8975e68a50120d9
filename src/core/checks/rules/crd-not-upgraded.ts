import { crdShape } from "../../k8s/crd.js";
import { CRD, isKind } from "../../k8s/kinds.js";
import { nameOf } from "../../k8s/object.js";
import { accountOf } from "../../k8s/workload.js";
import { counted, listed } from "../../primitives/index.js";
import { releaseRef } from "../../release/release.js";
import type { SkippedCrd } from "../../release/upgrade-method.js";
import { acceptsMore, isOlderCrd } from "../../schema/crd-age.js";
import { ANYWHERE, allowsForSomeName, Policy, READ_VERBS } from "../permissions/policy.js";
import type { Rule, Upgrade } from "../rule.js";
import { hookApplyingCrds, skippedCrdsRemedy } from "../skipped-crds.js";
import { serversOf } from "../workloads.js";

const MAX_NAMED = 4;

function isOutdated({ manifest: { object }, live }: SkippedCrd): boolean {
  return live !== undefined && acceptsMore(object, live) && !isOlderCrd(object, live);
}

/** A chart often ships the CRDs of an optional feature, which no account may read while that is off. */
function isUsed({ manifest }: SkippedCrd, { release }: Upgrade): boolean {
  const { group, plural: resource } = crdShape(manifest.object);
  const policy = Policy.of(release);
  const granted = serversOf(release).flatMap(({ object }) => policy.rolesGrantedTo(accountOf(object)));
  return (
    granted.length === 0 || READ_VERBS.some((verb) => allowsForSomeName(granted, { verb, group, resource }, ANYWHERE))
  );
}

function namesOf(crds: readonly SkippedCrd[]): string {
  return listed(
    crds.map(({ manifest }) => manifest.object.metadata.name),
    MAX_NAMED,
  );
}

export const crdNotUpgraded: Rule = {
  name: "crd-not-upgraded",
  summary: "A chart's crds/ that the upgrade leaves out, so that new code runs on old CRDs",
  *check(upgrade) {
    const { release, facts } = upgrade;
    const crds = facts.skippedCrds.filter(({ manifest }) => isKind(manifest.object, CRD));
    const [outdated, absent] = [crds.filter(isOutdated), crds.filter(({ live }) => !live)];
    const [first] = [...outdated, ...absent];
    if (!first) return;
    const states = [
      outdated.length > 0 &&
        `${counted(outdated.length, "CRD stays", "CRDs stay")} older than the chart's (${namesOf(outdated)})`,
      absent.length > 0 && `${counted(absent.length, "new CRD is", "new CRDs are")} not installed (${namesOf(absent)})`,
    ].filter(Boolean);
    const job = hookApplyingCrds(release, "after");
    const cause = facts.method
      ? `${facts.method.title} does not apply crds/ in an upgrade`
      : "pawl leaves a CRD of crds/ to whoever installed it";
    yield {
      severity: !job && [...outdated, ...absent].some((crd) => isUsed(crd, upgrade)) ? "warning" : "info",
      object: releaseRef(facts.id),
      origin: first.manifest.origin,
      message: `${cause}, so ${states.join(", and ")}${job ? `, unless the hook ${nameOf(job)} applies them` : ""}`,
      remedy: facts.method
        ? skippedCrdsRemedy(upgrade)
        : "Upgrade those CRDs first, with the tool or the release that owns them.",
    };
  },
};
