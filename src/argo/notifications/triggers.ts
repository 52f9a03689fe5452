/** The triggers that users write, whose conditions are expressions. */
import { hash } from "node:crypto";
import * as z from "zod/mini";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { parseSettingsField } from "../settings/objects.ts";
import { TIME_METHODS } from "../template/time.ts";
import { formatValue } from "../template/values.ts";
import { BUILTINS, type ExpressionScope, evaluate } from "./expr/evaluate.ts";
import { type Expression, parseExpression, type Vocabulary } from "./expr/parse.ts";

export interface TriggerCondition {
  /** What stands for it in the mark of a message, as Argo CD makes it. */
  readonly key: string;
  readonly when: Expression;
  readonly oncePer?: Expression;
  /** The names of its templates. */
  readonly send: readonly string[];
  /** Whether it may turn true by time alone. */
  readonly readsClock: boolean;
}

/** How a condition stands for one Application. */
export interface ConditionResult {
  readonly key: string;
  readonly holds: boolean;
  /** It is sent once for each value of this. With none, it is sent each time that the condition turns true. */
  readonly oncePer: string;
  readonly templates: readonly string[];
  /** Why it could not be evaluated, which counts as false. */
  readonly error?: string;
}

const source = z.pipe(z.union([z.string(), z.boolean()]), z.transform(String));
const CONDITIONS = z.array(
  z.object({
    when: z._default(source, ""),
    oncePer: z._default(source, ""),
    send: z._default(z.array(z.string()), []),
  }),
);

/** A condition is evaluated before each write of a status. So it cannot wait for Git, and its results are no place for a secret. */
const VOCABULARY: Vocabulary = {
  variables: ["app", "appProject", "context", "time", "strings", "sync", "repo"],
  methods: [
    ...TIME_METHODS,
    ...["Now", "Parse", "ReplaceAll", "ToUpper", "ToLower", "GetInfoItem"],
    ...["RepoURLToHTTPS", "FullNameByRepoURL", "QueryEscape"],
  ],
  builtins: BUILTINS,
};

function parseField(field: string, text: string): Expression {
  try {
    return parseExpression(text, VOCABULARY);
  } catch (error) {
    if (!(error instanceof FairleadError)) throw error;
    throw new FairleadError(
      "input",
      `In ${field}: ${text.trim().replace(/\s+/g, " ").slice(0, 200)}, ${error.message}.`,
    );
  }
}

export function parseTrigger(value: unknown, name: string): TriggerCondition[] {
  return parseSettingsField(CONDITIONS, value ?? [], name).map(({ when, oncePer, send }, index) => ({
    key: `[${index}].${hash("sha1", when, "base64url")}`,
    when: parseField("when", when || "false"),
    oncePer: oncePer ? parseField("oncePer", oncePer) : undefined,
    send,
    readsClock: /\b[Nn]ow\s*\(/.test(when + oncePer),
  }));
}

function tryEvaluate(expression: Expression, scope: ExpressionScope): unknown {
  try {
    return evaluate(expression, scope);
  } catch (error) {
    // An Application's own values reach built-in functions, which may throw anything.
    return error instanceof FairleadError ? error : new FairleadError("input", getMessage(error));
  }
}

export function evaluateCondition(
  { key, when, oncePer, send }: TriggerCondition,
  scope: ExpressionScope,
): ConditionResult {
  const result = tryEvaluate(when, scope);
  const once = result === true && oncePer ? tryEvaluate(oncePer, scope) : "";
  return {
    key,
    holds: result === true,
    oncePer: once instanceof FairleadError ? "" : formatValue(once),
    templates: send,
    error: result instanceof FairleadError ? result.message : undefined,
  };
}
