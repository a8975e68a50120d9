import { detailsOf } from "../../core/checks/details.js";
import type { CheckOptions, Upgrade } from "../../core/checks/rule.js";
import { runChecks } from "../../core/checks/run-checks.js";
import type { Waiver } from "../../core/checks/waivers.js";
import type { CheckResult } from "../../core/release/finding.js";
import type { Release } from "../../core/release/release.js";
import type { DetailOptions, Details } from "../../core/release/reports/details.js";
import type { Cluster } from "../../io/kube/cluster.js";
import { type Observation, type ObserveOptions, observe } from "../observe/observe.js";
import { type EvidenceOptions, evidenceFor } from "./evidence.js";

/** What a user may say about the rules, to any operation that runs them. */
export interface RuleOptions
  extends EvidenceOptions,
    Pick<CheckOptions, "handover" | "rehearses" | "replacesOlm" | "visibleNamespaces"> {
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

/** Compares a placed release with the cluster, and runs every rule. Writes nothing. */
export async function assess(cluster: Cluster, placed: Release, options: AssessOptions): Promise<Assessment> {
  const { release, facts } = await observe(cluster, placed, options);
  const evidence = await evidenceFor(release, facts, options);
  return { release, facts, result: await runChecks({ release, facts, options, evidence }, options.waivers) };
}
