import { detailsOf } from "../checks/details.js";
import type { CheckOptions, Upgrade } from "../checks/rule.js";
import { runChecks } from "../checks/run-checks.js";
import type { Waiver } from "../checks/waivers.js";
import type { Cluster } from "../kube/cluster.js";
import type { DetailOptions, Details } from "../model/details.js";
import type { CheckResult } from "../model/finding.js";
import type { Release } from "../model/release.js";
import { type Observation, observe, type ObserveOptions } from "../observe/observe.js";
import { evidenceFor, type EvidenceOptions } from "./evidence.js";

/** What a user may say about the rules, to any operation that runs them. */
export interface RuleOptions
  extends EvidenceOptions,
    Pick<CheckOptions, "handover" | "replacesOlm" | "visibleNamespaces"> {
  waivers?: readonly Waiver[];
}

export interface AssessOptions extends ObserveOptions, RuleOptions, CheckOptions {}

export interface Assessment extends Observation {
  result: CheckResult;
}

/** The part of a report that `details` asks for. */
export async function detailsIfAsked(
  { release, facts }: Pick<Upgrade, "release" | "facts">,
  { findings }: CheckResult,
  { details }: DetailOptions,
): Promise<{ details?: Details }> {
  return details ? { details: await detailsOf({ release, facts, options: { installs: false } }, findings) } : {};
}

/** Holds a placed release against the cluster, and runs every rule. Writes nothing. */
export async function assess(cluster: Cluster, placed: Release, options: AssessOptions): Promise<Assessment> {
  const { release, facts } = await observe(cluster, placed, options);
  const evidence = await evidenceFor(release, facts, options);
  return { release, facts, result: await runChecks({ release, facts, options, evidence }, options.waivers) };
}
