import type { KubeObject } from "../../../core/k8s/object.js";
import { InputError } from "../../../core/primitives/index.js";
import { type JsonObject, objectAt, stringMapAt } from "../../../core/primitives/json.js";
import { optionAnnotationsOf } from "../options.js";
import { noteOn, PREFIX } from "./api.js";

/** What a user asks of an install, beside its version. */
export interface DesiredSpec {
  /** A Subscription's `spec.config`. */
  config: JsonObject;
  /** The annotations that stand for the command line's flags. */
  choices: Record<string, string>;
}

export function desiredSpecOf(subscription: KubeObject): DesiredSpec {
  return { config: objectAt(subscription, "spec", "config") ?? {}, choices: optionAnnotationsOf(subscription) };
}

/** Deleting a Subscription only ends the upgrades, so what it asked for goes on holding. */
export function desiredSpecFor(csv: KubeObject, subscription: KubeObject | undefined): DesiredSpec {
  if (subscription) return desiredSpecOf(subscription);
  let last: unknown;
  try {
    last = JSON.parse(noteOn(csv, "desired") ?? "{}");
  } catch {
    throw new InputError(`the annotation ${PREFIX}wishes of ${csv.metadata.name} is not JSON; remove it`);
  }
  return {
    config: objectAt(last, "config") ?? {},
    choices: { ...stringMapAt(last, "choices"), ...optionAnnotationsOf(csv) },
  };
}
