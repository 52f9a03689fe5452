import { isFields, toJson } from "../../resource/json.ts";
import type { JsonPath, Operand, Operator, Selector, Test } from "./parse-path.ts";

/** A map's values come in the order of their keys, so that the first result does not depend on the server. */
function childrenOf(value: unknown): readonly unknown[] {
  if (Array.isArray(value)) return value;
  return isFields(value)
    ? Object.keys(value)
        .sort()
        .map((key) => value[key])
    : [];
}

function withDescendants(value: unknown): unknown[] {
  return [value, ...childrenOf(value).flatMap(withDescendants)];
}

function compare(left: unknown, operator: Operator, right: unknown): boolean {
  if (operator === "==" || operator === "!=") return (toJson(left) === toJson(right)) === (operator === "==");
  if (typeof left !== typeof right || (typeof left !== "number" && typeof left !== "string")) return false;
  if (left === right) return operator.endsWith("=");
  return left < (right as typeof left) === operator.startsWith("<");
}

function valuesOf(operand: Operand, item: unknown, root: unknown): unknown[] {
  if (operand.is === "literal") return [operand.value];
  return select(operand.path, operand.from === "item" ? item : root, root);
}

function passes(test: Test, item: unknown, root: unknown): boolean {
  switch (test.is) {
    case "any":
      return test.tests.some((each) => passes(each, item, root));
    case "all":
      return test.tests.every((each) => passes(each, item, root));
    case "not":
      return !passes(test.test, item, root);
    case "exists":
      return valuesOf(test.operand, item, root).length > 0;
    case "comparison": {
      // As in kubectl, an item that lacks the field passes no comparison, not even `!=`.
      const [left, right] = [valuesOf(test.left, item, root), valuesOf(test.right, item, root)];
      return left.length === 1 && right.length === 1 && compare(left[0], test.operator, right[0]);
    }
  }
}

function pick(selector: Selector, value: unknown, root: unknown): readonly unknown[] {
  const items: readonly unknown[] = Array.isArray(value) ? value : [];
  switch (selector.is) {
    case "key":
      return isFields(value) && Object.hasOwn(value, selector.key) ? [value[selector.key]] : [];
    case "index":
      return [items.at(selector.index)];
    case "slice":
      return items.slice(selector.from, selector.to).filter((_, index) => index % selector.by === 0);
    case "wildcard":
      return childrenOf(value);
    case "filter":
      return childrenOf(value).filter((item) => passes(selector.test, item, root));
  }
}

/** Every value that the path leads to. What is absent or of another shape gives none. */
export function select(path: JsonPath, start: unknown, root: unknown = start): unknown[] {
  let values = [start];
  for (const { deep, selectors } of path) {
    values = (deep ? values.flatMap(withDescendants) : values)
      .flatMap((value) => selectors.flatMap((selector) => pick(selector, value, root)))
      .filter((value) => value !== undefined);
  }
  return values;
}
