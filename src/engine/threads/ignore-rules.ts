/** Loads `ignoreDifferences` rules, whose jq expressions run in a worker. */
import { FairleadError } from "../../core/errors.ts";
import { formatRef, toRef } from "../../core/identity.ts";
import type { FieldPath } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import { SECOND } from "../../core/units.ts";
import { createIgnorer, createRuleFinder } from "../../plan/diff/ignore/ignorer.ts";
import { type IgnoreRule, IgnoreRuleError, type IgnorerSource, parseIgnoreRule } from "../../plan/diff/ignore/rules.ts";
import { runJob } from "./pool.ts";

/** How long an expression may run. Argo CD allows 1 s, and this jq is slower on a large CRD. */
const TIME_LIMIT = 3 * SECOND;
const LIMITS = [100, 500, TIME_LIMIT];

export function checkIgnoreRules(rules: unknown): void {
  if (!Array.isArray(rules)) throw new FairleadError("input", "ignoreDifferences must be a list of rules.");
}

/** Runs the expressions of one list of rules, one at a time. After one has failed, it runs no more. */
function createEvaluator(signal: AbortSignal | undefined) {
  const owner = {};
  const evaluate = async (expression: string, { kind }: IgnoreRule, object?: KubeObject) => {
    const options = { limits: LIMITS, accounts: [expression, owner], signal };
    const result = await runJob({ type: "jq", expression, object }, options);
    if (typeof result === "object") return result;
    const where = object ? `, on ${formatRef(toRef(object))},` : "";
    const problem = result ?? `ran for more than ${TIME_LIMIT / SECOND}s`;
    throw new IgnoreRuleError(`ignoreDifferences for ${kind}: the expression '${expression}'${where} ${problem}.`);
  };
  let last: Promise<readonly FieldPath[]> = Promise.resolve([]);
  return (rules: readonly IgnoreRule[], object?: KubeObject): Promise<readonly FieldPath[]> => {
    last = last.then(async () => {
      const found: (readonly FieldPath[])[] = [];
      for (const rule of rules) {
        for (const expression of rule.jqPathExpressions ?? []) found.push(await evaluate(expression, rule, object));
      }
      return found.flat();
    });
    return last;
  };
}

/** Compiles ignore rules, and rejects a malformed one. The source rejects if an expression computes or runs too long. */
export async function loadIgnorer(rules: readonly IgnoreRule[], signal?: AbortSignal): Promise<IgnorerSource> {
  checkIgnoreRules(rules);
  const checked = rules.map((rule, index) => parseIgnoreRule(rule, `ignoreDifferences[${index}]`));
  const evaluate = createEvaluator(signal);
  await evaluate(checked);
  const findRules = createRuleFinder(checked);
  const selected = new WeakMap<KubeObject, readonly FieldPath[]>();
  const ignorer = createIgnorer(findRules, (object) => selected.get(object) ?? []);
  return async (pairs) => {
    for (const [declared, live] of pairs) {
      const matching = findRules(live).filter((rule) => rule.jqPathExpressions?.length);
      for (const object of matching.length > 0 ? [declared, live] : []) {
        if (!selected.has(object)) selected.set(object, await evaluate(matching, object));
      }
    }
    return ignorer;
  };
}
