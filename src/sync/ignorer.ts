import { checkedRule } from "../plan/ignore/check.ts";
import { ignorerOf } from "../plan/ignore/ignorer.ts";
import { PathFinder } from "../plan/ignore/jq.ts";
import type { IgnoreRule, Ignorer } from "../plan/ignore/rule.ts";
import { FairleadError } from "../resource/errors.ts";

/** It rejects if a rule is malformed. The ignorer throws if an expression computes a value or runs too long. */
export async function loadIgnorer(rules: readonly IgnoreRule[]): Promise<Ignorer> {
  if (!Array.isArray(rules)) throw new FairleadError("input", "ignoreDifferences must be a list of rules.");
  const checked = rules.map((rule, index) => checkedRule(rule, `ignoreDifferences[${index}]`));
  if (!checked.some((rule) => rule.jqPathExpressions?.length)) return ignorerOf(checked);
  const { loadJq } = await import("jq-wasm/inline");
  return ignorerOf(checked, new PathFinder(await loadJq()));
}
