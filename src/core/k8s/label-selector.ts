import { objectsAt, stringAt, stringMapAt, stringsAt } from "../primitives/json.js";

interface Requirement {
  key: string;
  operator: string;
  values: string[];
}

function requirementsOf(selector: unknown): Requirement[] {
  return [
    ...Object.entries(stringMapAt(selector, "matchLabels")).map(([key, value]) => ({
      key,
      operator: "In",
      values: [value],
    })),
    ...objectsAt(selector, "matchExpressions").map((expression) => ({
      key: stringAt(expression, "key") ?? "",
      operator: stringAt(expression, "operator") ?? "",
      values: stringsAt(expression, "values"),
    })),
  ];
}

/** Whether a LabelSelector (`matchLabels`, `matchExpressions`) selects these labels. An empty one selects all. */
export function selectorMatches(selector: unknown, labels: Readonly<Record<string, string>> = {}): boolean {
  return requirementsOf(selector).every(({ key, operator, values }) => {
    const value = stringAt(labels, key);
    if (operator === "Exists") return value !== undefined;
    if (operator === "DoesNotExist") return value === undefined;
    return (value !== undefined && values.includes(value)) === (operator === "In");
  });
}

/** A LabelSelector as the `labelSelector` query parameter takes it. */
export function formatSelector(selector: unknown): string {
  return requirementsOf(selector)
    .map(({ key, operator, values }) => {
      if (operator === "Exists") return key;
      if (operator === "DoesNotExist") return `!${key}`;
      if (operator === "In" && values.length === 1) return `${key}=${values[0]}`;
      return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
    })
    .join(",");
}
