import { WAIVABLE_NAMES } from "../../core/checks/rules.js";
import { parseWaiver } from "../../core/checks/waivers.js";
import type { KubeObject } from "../../core/k8s/object.js";
import { type Advice, InputError, spelled } from "../../core/primitives/index.js";
import type { ReleaseOptions } from "../../engine/operations/prepare.js";
import { parseMapping } from "../../inputs/sources/mapping-file.js";

const PREFIX = "pawl.dev/";
const CHOICES = ["allow", "repair", "convert", "adopt", "retry"].map((name) => `${PREFIX}${name}`);

/** The annotations that stand for the command line's flags. */
export function optionAnnotationsOf({ metadata }: KubeObject): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => CHOICES.includes(key)));
}

function isSet(choices: Record<string, string>, name: string): boolean {
  const value = choices[`${PREFIX}${name}`] ?? "false";
  if (value !== "true" && value !== "false")
    throw new InputError(`the annotation ${PREFIX}${name} must be "true" or "false"`);
  return value === "true";
}

export function optionsIn(choices: Record<string, string>): ReleaseOptions {
  const { [`${PREFIX}allow`]: allowed = "", [`${PREFIX}convert`]: mapping } = choices;
  const waivers = allowed
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((text) => parseWaiver(text, WAIVABLE_NAMES, `the annotation ${PREFIX}allow`));
  const convert = mapping === undefined ? undefined : parseMapping(mapping, `annotation ${PREFIX}convert`);
  // Whoever may read a status need not be allowed to read the objects that a finding is about.
  return { waivers, convert, repair: isSet(choices, "repair"), adopt: isSet(choices, "adopt"), visibleNamespaces: [] };
}

/** Spells the engine's options as the annotations of the object that asked for the work. */
export function withAnnotations(parts: Advice | string, holder: "Subscription" | "ClusterVersion"): string {
  return spelled(parts, ({ option, value = option === "convert" ? undefined : "true" }) => {
    return `the ${holder}'s annotation ${PREFIX}${option}${value === undefined ? "" : `: "${value}"`}`;
  });
}
