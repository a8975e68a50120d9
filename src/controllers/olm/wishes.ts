import { WAIVABLE_NAMES } from "../../checks/rules.js";
import { parseWaiver } from "../../checks/waivers.js";
import type { PlanChoices } from "../../engine/prepare.js";
import { InputError } from "../../model/errors.js";
import { type JsonObject, objectAt, stringMapAt } from "../../model/json.js";
import type { KubeObject } from "../../model/object.js";
import { parseMapping } from "../../sources/mapping-file.js";
import { noteOn, PREFIX } from "./api.js";

const CHOICES = ["allow", "repair", "convert", "adopt", "retry"].map((name) => `${PREFIX}${name}`);

/** What a user asks of an install, beside its version. */
export interface Wishes {
  /** A Subscription's `spec.config`. */
  config: JsonObject;
  /** The annotations that stand for the command line's flags. */
  choices: Record<string, string>;
}

function choicesOn({ metadata }: KubeObject): Record<string, string> {
  return Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => CHOICES.includes(key)));
}

export function wishesOf(subscription: KubeObject): Wishes {
  return { config: objectAt(subscription, "spec", "config") ?? {}, choices: choicesOn(subscription) };
}

/** Deleting a Subscription only ends the upgrades, so what it asked for goes on holding. */
export function wishesFor(csv: KubeObject, subscription: KubeObject | undefined): Wishes {
  if (subscription) return wishesOf(subscription);
  let last: unknown;
  try {
    last = JSON.parse(noteOn(csv, "wishes") ?? "{}");
  } catch {
    throw new InputError(`the annotation ${PREFIX}wishes of ${csv.metadata.name} is not JSON; remove it`);
  }
  return { config: objectAt(last, "config") ?? {}, choices: { ...stringMapAt(last, "choices"), ...choicesOn(csv) } };
}

function isSet({ choices }: Wishes, name: string): boolean {
  const value = choices[`${PREFIX}${name}`] ?? "false";
  if (value !== "true" && value !== "false")
    throw new InputError(`the annotation ${PREFIX}${name} must be "true" or "false"`);
  return value === "true";
}

export function choicesIn(wishes: Wishes): PlanChoices {
  const { [`${PREFIX}allow`]: allowed = "", [`${PREFIX}convert`]: mapping } = wishes.choices;
  const waivers = allowed
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((text) => parseWaiver(text, WAIVABLE_NAMES, `the annotation ${PREFIX}allow`));
  const convert = mapping === undefined ? undefined : parseMapping(mapping, `annotation ${PREFIX}convert`);
  return { waivers, convert, repair: isSet(wishes, "repair"), adopt: isSet(wishes, "adopt") };
}
