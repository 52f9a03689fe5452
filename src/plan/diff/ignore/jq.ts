/** Runs jq path expressions. What jq says of an object never leaves here, as it quotes values. */
import type { Jq, JqResult } from "jq-wasm/inline";
import { type FieldPath, getIn, getList, getNumber, isFields, parseJson, toJson } from "../../../core/json.ts";

const NO_ENVIRONMENT = "{} as $ENV | def env: {};";
/** The handler of an expression's error. As in Argo CD, one that fails, as `.absent[]` does, ignores nothing. */
const ON_ERROR = 'if tostring | startswith("Invalid path expression") then null else [] end';

function run(jq: Jq, program: string, input: unknown): JqResult {
  return jq.raw(toJson(input), `${NO_ENVIRONMENT} ${program}`, ["-c"]);
}

/** Why an expression does not compile, in words that read on from its name. */
export function checkExpression(jq: Jq, expression: string): string | undefined {
  const { exitCode, stderr } = run(jq, `empty | path(${expression}\n)`, null);
  if (exitCode === 0) return undefined;
  const reason = /error: (.*?)(?: \(Unix shell.*| at <top-level>.*)?$/m.exec(stderr)?.[1];
  return `is not valid jq${reason ? `: ${reason}` : ""}`;
}

/** The fields of `value` that the expression selects, each once, or what is wrong with the expression. */
export function findExpressionPaths(jq: Jq, expression: string, value: unknown): FieldPath[] | string {
  const paths = parseJson(run(jq, `try [path(${expression}\n)] catch (${ON_ERROR})`, value).stdout);
  if (!Array.isArray(paths) || !paths.every(Array.isArray)) {
    return "must select fields, as .spec.replicas does, and not compute a value";
  }
  const resolved = paths.flatMap((path) => resolveJqPath(path, value));
  return [...new Map(resolved.map((path) => [toJson(path), path])).values()];
}

/** The fields behind a path of jq's, which may be to an absent field, count from a list's end, or hold slices. */
function resolveJqPath([step, ...rest]: readonly unknown[], value: unknown): FieldPath[] {
  if (value === undefined) return [];
  if (step === undefined) return [[]];
  const from = (key: string | number) => resolveJqPath(rest, getIn(value, key)).map((path) => [key, ...path]);
  if (typeof step === "string") return from(step);
  const list = getList(value);
  const at = Math.trunc(Number(step));
  if (!isFields(step)) return Array.isArray(value) ? from(at < 0 ? list.length + at : at) : [];
  const slice = [...list.keys()].slice(getNumber(step, "start"), getNumber(step, "end"));
  if (rest.length === 0) return slice.map((index) => [index]);
  const items = slice.map((index) => getIn(value, index));
  return resolveJqPath(rest, items).map(([index, ...path]) => [(slice[0] ?? 0) + Number(index), ...path]);
}
