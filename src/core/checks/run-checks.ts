import { hookOf } from "../k8s/hooks.js";
import { keyOf } from "../k8s/object.js";
import { secretScrubber } from "../k8s/secrets.js";
import { isWorkload } from "../k8s/workload.js";
import { groupBy } from "../primitives/index.js";
import { bySeverity, type CheckResult, type NotChecked, remedyOf, verdictOf } from "../release/finding.js";
import type { Upgrade } from "./rule.js";
import { RULES } from "./rules.js";
import { type Waiver, withWaivers } from "./waivers.js";

/** The failures that live in an operator's code, where new code would run. */
function undecidable({ release, facts, options }: Upgrade): NotChecked[] {
  const runsNewCode = release.manifests.some(
    ({ object }) => isWorkload(object) && !hookOf(object) && !facts.upToDate.has(keyOf(object)),
  );
  if (!runsNewCode || options.rehearses) return [];
  const what =
    "whether the new code restarts or breaks what it manages, migrates its data safely, honours old finalizers, " +
    "fits its memory limit, or needs an intermediate version";
  return [
    {
      what,
      why: 'no manifest shows that; "pawl rehearse" runs the code on a copy, and the release notes tell the rest',
    },
  ];
}

/** A create-only object that exists stays as it is, whatever its manifest says. So does another's CRD. */
function asItWillBe(upgrade: Upgrade): Upgrade {
  const { release, facts } = upgrade;
  if (!release.payload && facts.skippedCrds.length === 0) return upgrade;
  const manifests = release.manifests.map((manifest) => {
    const key = keyOf(manifest.object);
    const stays = manifest.slot?.createOnly ? facts.upToDate.has(key) : manifest.beforeHooks && facts.shared.has(key);
    const live = stays ? facts.live.get(key) : undefined;
    return live ? { ...manifest, object: live } : manifest;
  });
  return { ...upgrade, release: { ...release, manifests } };
}

/** Runs every rule. The findings come gravest first, with no credential in them. */
export async function runChecks(given: Upgrade, waivers: readonly Waiver[] = []): Promise<CheckResult> {
  const upgrade = asItWillBe(given);
  // What pawl would skip is of no interest where another installer upgrades.
  const found = upgrade.release.notes.filter(({ rule }) => !upgrade.facts.method || rule !== "hook-skipped");
  const notChecked: NotChecked[] = [];
  for (const rule of RULES) {
    for await (const result of rule.check(upgrade, [...found])) {
      if ("what" in result) notChecked.push(result);
      else found.push({ rule: rule.name, ...result });
    }
  }
  const scrub = secretScrubber([
    ...given.release.manifests.map(({ object }) => object),
    ...upgrade.facts.live.values(),
  ]);
  const findings = found
    .map(({ remedyParts, ...finding }) => {
      const parts = (remedyParts ?? [finding.remedy]).map((part) => (typeof part === "string" ? scrub(part) : part));
      return withWaivers({ ...finding, message: scrub(finding.message), ...remedyOf(parts) }, waivers);
    })
    .sort(bySeverity);
  const gaps = [...notChecked, ...undecidable(upgrade), ...(given.release.notChecked ?? [])];
  return {
    verdict: verdictOf(findings),
    findings,
    // Several workloads may run one image.
    notChecked: [...groupBy(gaps, ({ what, why }) => `${what}: ${why}`).values()].map(([{ what, why }]) => ({
      what,
      why: scrub(why),
    })),
  };
}
