import type { KubeObject } from "../../../core/k8s/object.js";
import { valueAt } from "../../../core/primitives/json.js";
import { RetryableError } from "./retryable-error.js";

const REQUIREMENT = /\s*([\w.]+)\s*(?:(==?|!=)\s*([^\s,()]*)|\s(in|notin)\s*\(([^()]*)\))\s*(?:,|$)/y;
const FIELDS: Readonly<Record<string, string[]>> = {
  name: ["metadata", "name"],
  "spec.externalName": ["spec", "externalName"],
  "spec.externalID": ["spec", "externalID"],
  "spec.free": ["spec", "free"],
  "spec.clusterServiceClass.name": ["spec", "clusterServiceClassRef", "name"],
};

/** A broker's `catalogRestrictions`: selectors such as `spec.externalName in (a, b)`, all of which must hold. */
export function restrictionOf(selectors: readonly string[]): (offer: KubeObject) => boolean {
  const tests: ((offer: KubeObject) => boolean)[] = [];
  for (const selector of selectors) {
    for (REQUIREMENT.lastIndex = 0; REQUIREMENT.lastIndex < selector.length; ) {
      const [, field = "", comparison, value, membership, list] = REQUIREMENT.exec(selector) ?? [];
      const path = Object.hasOwn(FIELDS, field) ? FIELDS[field] : undefined;
      if (!path) {
        const advice = `use =, !=, in or notin on ${Object.keys(FIELDS).join(", ")}`;
        throw new RetryableError("ErrorSyncingCatalog", `The restriction "${selector}" cannot be read; ${advice}.`);
      }
      const values = (list?.split(",") ?? [value ?? ""]).map((each) => each.trim());
      const isNegated = comparison === "!=" || membership === "notin";
      tests.push((offer) => values.includes(String(valueAt(offer, ...path))) !== isNegated);
    }
  }
  return (offer) => tests.every((test) => test(offer));
}
