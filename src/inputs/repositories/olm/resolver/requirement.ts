import { apiVersionOf } from "../../../../core/k8s/object.js";
import { shortened } from "../../../../core/primitives/index.js";
import { stringAt } from "../../../../core/primitives/json.js";
import type { Api, Operator, Requirement } from "../catalog.js";
import { lenientRange, type Range } from "../range.js";

export type CelTest = (rule: string, operator: Operator) => boolean;
export type Meets = (operator: Operator, requirement: Requirement) => boolean;

export function isSameApi(a: Api, b: Api): boolean {
  return a.kind === b.kind && a.group === b.group && a.version === b.version;
}

export function celRulesIn(requirement: Requirement): string[] {
  if (requirement.type === "cel") return [requirement.rule];
  return "constraints" in requirement ? requirement.constraints.flatMap(celRulesIn) : [];
}

/** Whether one operator is what a requirement asks for. */
export function matcher(cel: CelTest): Meets {
  const ranges = new Map<string, Range>();
  const rangeOf = (text: string): Range => {
    const range = ranges.get(text) ?? lenientRange(text);
    ranges.set(text, range);
    return range;
  };
  const meets: Meets = (operator, requirement) => {
    switch (requirement.type) {
      case "package":
        return operator.packageName === requirement.packageName && rangeOf(requirement.range)(operator.version);
      case "api":
        return operator.provides.some((api) => isSameApi(api, requirement.api));
      case "label":
        return (operator.properties ?? []).some(
          ({ type, value }) => type === "olm.label" && stringAt(value, "label") === requirement.label,
        );
      case "cel":
        return cel(requirement.rule, operator);
      case "all":
        return requirement.constraints.every((part) => meets(operator, part));
      case "any":
        return requirement.constraints.some((part) => meets(operator, part));
      case "not":
        return !requirement.constraints.some((part) => meets(operator, part));
    }
  };
  return meets;
}

export function describeApi({ group, version, kind }: Api): string {
  return `the API ${kind} (${apiVersionOf(group, version)})`;
}

/** What follows "needs". */
export function describeRequirement(requirement: Requirement): string {
  switch (requirement.type) {
    case "package":
      return `the package ${requirement.packageName} ${requirement.range}`;
    case "api":
      return describeApi(requirement.api);
    case "label":
      return `a bundle labelled ${requirement.label}`;
    case "cel":
      return `a bundle for which \`${shortened(requirement.rule.trim().replace(/\s+/g, " "), 200)}\` holds`;
    default: {
      const quantity = requirement.type === "not" ? "none" : requirement.type;
      return `one bundle with ${quantity} of [${requirement.constraints.map(describeRequirement).join(", ")}]`;
    }
  }
}
