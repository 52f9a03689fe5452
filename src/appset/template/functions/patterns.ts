/** Regular expressions in Go's syntax, which take linear time. */
import { type Matcher, RE2JS } from "re2js";
import { checkedLength } from "../budget.ts";
import { count, type Functions, fixed, refuse, text } from "./define.ts";

function pattern(value: unknown): RE2JS {
  const source = text(value);
  try {
    return RE2JS.compile(source);
  } catch {
    return refuse("the regular expression is not valid");
  }
}

/** Go takes no empty match right after another match. */
function* matchesOf(expression: RE2JS, value: string): Generator<Matcher> {
  const matcher = expression.matcher(value);
  for (let end = -1; matcher.find(); end = matcher.end()) if (matcher.end() !== end) yield matcher;
}

function replaced(expression: RE2JS, value: string, replacement: (match: Matcher) => string): string {
  let [result, end] = ["", 0];
  for (const match of matchesOf(expression, value)) {
    result += value.slice(end, match.start()) + replacement(match);
    end = match.end();
    checkedLength(result.length);
  }
  return result + value.slice(end);
}

/** `$1`, `${1}` and `$name`. A group that there is not stands for nothing. */
function expanded(template: string, expression: RE2JS, match: Matcher): string {
  return template.replace(/\$(?:\$|(\w+)|\{(\w+)\})/g, (_, bare?: string, braced?: string) => {
    const name = bare ?? braced;
    if (name === undefined) return "$";
    const group = /^\d+$/.test(name) ? Number(name) : expression.namedGroups()[name];
    return typeof group === "number" && group <= expression.groupCount() ? (match.group(group) ?? "") : "";
  });
}

function found(expression: RE2JS, value: string, most: number): string[] {
  const all = Array.from(matchesOf(expression, value), (match) => match.group() ?? "");
  return most < 0 ? all : all.slice(0, most);
}

export const PATTERNS: Functions = {
  regexMatch: fixed([pattern, text], (expression, value) => expression.test(value)),
  regexFind: fixed([pattern, text], (expression, value) => found(expression, value, 1)[0] ?? ""),
  regexFindAll: fixed([pattern, text, count], found),
  regexReplaceAll: fixed([pattern, text, text], (expression, value, template) =>
    replaced(expression, value, (match) => expanded(template, expression, match)),
  ),
  regexReplaceAllLiteral: fixed([pattern, text, text], (expression, value, literal) =>
    replaced(expression, value, () => literal),
  ),
  regexSplit: fixed([pattern, text, count], (expression, value, most) =>
    most === 0 ? [] : expression.split(value, most),
  ),
  regexQuoteMeta: fixed([text], RE2JS.quote),
};
