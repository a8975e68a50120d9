import { counted, listed } from "../../../../core/primitives/index.js";
import type { Operator, Requirement } from "../catalog.js";
import { compareVersions } from "../range.js";
import type { Offer } from "./offers.js";
import { celRulesIn, describeApi, describeRequirement } from "./requirement.js";
import type { Clash, DeadEnd, Need } from "./search.js";

export interface Scene {
  installed: readonly Operator[];
  offers: () => Offer[];
  /** Why a CEL rule could not run, by its text. */
  celDefects: ReadonlyMap<string, string>;
}

/** Of a longer chain of dependencies, only the ends are told. */
const MAX_LINKS = 3;

function named(operator: Operator, { installed }: Scene): string {
  return installed.includes(operator) ? `the installed ${operator.name}` : operator.name;
}

function needText({ owner, requirement }: Need, scene: Scene): string {
  const subject = scene.installed.includes(owner) ? `The installed ${owner.name}` : owner.name;
  const reason = requirement.failureMessage ? ` ("${requirement.failureMessage.trim()}")` : "";
  return `${subject} needs ${describeRequirement(requirement)}${reason}`;
}

function absenceText(requirement: Requirement, scene: Scene): string {
  const defect = celRulesIn(requirement).flatMap((rule) => scene.celDefects.get(rule) ?? [])[0];
  if (defect) return `but the rule cannot be evaluated: ${defect}`;
  if (requirement.type !== "package") return "which no catalog offers";
  const bundles = scene.offers().filter(({ bundle }) => bundle.packageName === requirement.packageName);
  const versions = [...new Set(bundles.map(({ bundle }) => bundle.version))].sort((a, b) => compareVersions(b, a));
  return versions.length > 0 ? `but the catalogs offer only ${listed(versions)}` : "which no catalog offers";
}

function clashText({ candidate, other, api }: Clash, scene: Scene): string {
  const why = api ? `both provide ${describeApi(api)}` : "a package is installed in one version only";
  return `${candidate.name} cannot stand beside ${named(other, scene)}: ${why}.`;
}

/** Follows the most preferred choices down to what stopped them. */
export function explain(failure: Clash | DeadEnd, scene: Scene): string {
  const sentences: string[] = [];
  let step: Clash | DeadEnd | undefined = failure;
  for (; step && "need" in step; step = step.first) {
    const { need, providers } = step;
    const several = providers > 1 ? `, and none of the ${counted(providers, "bundle")} that fit can be used` : "";
    const ending = providers === 0 ? `, ${absenceText(need.requirement, scene)}` : several;
    sentences.push(`${needText(need, scene)}${ending}.`);
  }
  const hidden = sentences.length - MAX_LINKS;
  if (hidden > 1) sentences.splice(1, hidden, `That leads through ${hidden} more dependencies.`);
  return [...sentences, ...(step ? [clashText(step, scene)] : [])].join(" ");
}
