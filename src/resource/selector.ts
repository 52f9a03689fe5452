import { fieldsAt, listAt, textAt, textsAt } from "./json.ts";
import type { Labels } from "./object.ts";

interface Requirement {
  readonly key: string;
  readonly operator: string;
  readonly values: readonly string[];
}

function requirementsOf(selector: unknown): Requirement[] {
  return [
    ...Object.entries(fieldsAt(selector, "matchLabels")).map(([key, value]) => ({
      key,
      operator: "In",
      values: [String(value)],
    })),
    ...listAt(selector, "matchExpressions").map((expression) => ({
      key: textAt(expression, "key") ?? "",
      operator: textAt(expression, "operator") ?? "",
      values: textsAt(expression, "values"),
    })),
  ];
}

/** Whether a LabelSelector takes these labels. An absent or empty one takes all. */
export function selects(selector: unknown, labels: Labels = {}): boolean {
  return requirementsOf(selector).every(({ key, operator, values }) => {
    const value = textAt(labels, key);
    const holds = operator.endsWith("In") ? value !== undefined && values.includes(value) : value !== undefined;
    return holds === (operator === "In" || operator === "Exists");
  });
}

export function selectorKeys(selector: unknown): string[] {
  return requirementsOf(selector).map(({ key }) => key);
}

/** A LabelSelector as the `labelSelector` parameter takes it. */
export function formatSelector(selector: unknown): string {
  return requirementsOf(selector)
    .map(({ key, operator, values }) => {
      if (operator === "Exists") return key;
      if (operator === "DoesNotExist") return `!${key}`;
      return `${key} ${operator.toLowerCase()} (${values.join(",")})`;
    })
    .join(",");
}
