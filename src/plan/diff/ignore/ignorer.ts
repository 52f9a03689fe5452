/** Finds the fields that `ignoreDifferences` rules select, by JSON pointer, jq expression or field manager. */

import { createContext, Script } from "node:vm";
import type { Jq, JqResult } from "jq-wasm/inline";
import { copyStamp } from "../../../core/app.ts";
import { compileGlob } from "../../../core/glob.ts";
import { formatRef, type ObjectRef, toRef } from "../../../core/identity.ts";
import { type FieldPath, getIn, getList, getNumber, isFields, parseJson, toJson } from "../../../core/json.ts";
import type { KubeObject } from "../../../core/object.ts";
import { findOwnedPaths, getOwnership, overlayIgnored } from "./overlay.ts";
import { type IgnoreRule, IgnoreRuleError, type Ignorer } from "./rules.ts";

/** The field that a JSON pointer names in this value: one path, or none if there is no such field. */
function resolvePointer(pointer: string, value: unknown): FieldPath[] {
  const path: (string | number)[] = [];
  let current = value;
  for (const token of pointer.split("/").slice(1)) {
    const name = token.replaceAll("~1", "/").replaceAll("~0", "~");
    const key = Array.isArray(current) ? parseIndex(name, current) : name;
    current = getIn(current, key);
    if (current === undefined) return [];
    path.push(key);
  }
  return [path];
}

/** Parses a pointer's index into a list. Argo CD's library counts a negative one from the end. */
function parseIndex(token: string, list: readonly unknown[]): number {
  if (!/^-?\d+$/.test(token)) return Number.NaN;
  const index = Number(token);
  return index < 0 ? list.length + index : index;
}

/** How long an expression may run. Argo CD allows 1 s, which a busy machine can need for a large CRD. */
const TIME_LIMIT_MS = 3000;
const NO_ENVIRONMENT = "{} as $ENV | def env: {};";
/** The handler of an expression's error. As in Argo CD, one that fails, as `.absent[]` does, ignores nothing. */
const ON_ERROR = 'if tostring | startswith("Invalid path expression") then null else [] end';

/** Runs jq path expressions within a time limit. What jq says of an object never leaves here: it quotes values. */
export class JqPathFinder {
  readonly #jq: Jq;
  /** Enforces the time limit. It stops WebAssembly too. */
  readonly #watchdog = new Script("task()");
  readonly #context = createContext();
  /** The error that ended this instance. One that is stopped in mid-run has a broken heap. */
  #stoppedBy: IgnoreRuleError | undefined;

  constructor(jq: Jq) {
    this.#jq = jq;
  }

  /** Throws if an expression does not compile. `name` is how an error names it. */
  check(expression: string, name: string): void {
    const { exitCode, stderr } = this.#run(`empty | path(${expression}\n)`, null, name);
    if (exitCode === 0) return;
    const reason = /error: (.*?)(?: \(Unix shell.*| at <top-level>.*)?$/m.exec(stderr)?.[1];
    throw new IgnoreRuleError(`${name} is not valid jq${reason ? `: ${reason}` : ""}.`);
  }

  /** The fields of `value` that the expression selects. */
  find(expression: string, value: unknown, name: string): FieldPath[] {
    const { stdout } = this.#run(`try [path(${expression}\n)] catch (${ON_ERROR})`, value, name);
    const paths = parseJson(stdout);
    if (Array.isArray(paths) && paths.every(Array.isArray)) return paths.flatMap((path) => resolveJqPath(path, value));
    throw new IgnoreRuleError(`${name} must select fields, as .spec.replicas does, and not compute a value.`);
  }

  #run(program: string, input: unknown, name: string): JqResult {
    if (this.#stoppedBy) throw this.#stoppedBy;
    const text = toJson(input);
    this.#context.task = () => this.#jq.raw(text, `${NO_ENVIRONMENT} ${program}`, ["-c"]);
    try {
      return this.#watchdog.runInContext(this.#context, { timeout: TIME_LIMIT_MS });
    } catch (error) {
      const isLate = getIn(error, "code") === "ERR_SCRIPT_EXECUTION_TIMEOUT";
      const problem = isLate ? `ran for more than ${TIME_LIMIT_MS / 1000}s` : "needs more memory than jq has";
      this.#stoppedBy = new IgnoreRuleError(`${name} ${problem}.`);
      throw this.#stoppedBy;
    } finally {
      this.#context.task = undefined;
    }
  }
}

/** The fields behind a path of jq's, which may be to an absent field, count from a list's end, or hold slices. */
function resolveJqPath([step, ...rest]: readonly unknown[], value: unknown): FieldPath[] {
  if (value === undefined) return [];
  if (step === undefined) return [[]];
  const from = (key: string | number) => resolveJqPath(rest, getIn(value, key)).map((path) => [key, ...path]);
  if (typeof step === "string") return from(step);
  const indexes = [...getList(value).keys()];
  if (!isFields(step)) return from(indexes.at(Number(step)) ?? -1);
  const slice = indexes.slice(getNumber(step, "start"), getNumber(step, "end"));
  if (rest.length === 0) return slice.map((index) => [index]);
  const items = slice.map((index) => getIn(value, index));
  return resolveJqPath(rest, items).map(([index, ...path]) => [(slice[0] ?? 0) + Number(index), ...path]);
}

/** The test of a rule's objects. As in Argo CD, no group is the core group, while no name or namespace is any. */
function createMatcher({ group = "", kind, name, namespace }: IgnoreRule): (ref: ObjectRef) => boolean {
  const [isGroup, isKind] = [compileGlob(group), compileGlob(kind)];
  const isNamed = (ref: ObjectRef) => (!name || name === ref.name) && (!namespace || namespace === ref.namespace);
  return (ref) => isGroup(ref.group) && isKind(ref.kind) && isNamed(ref);
}

function describeExpression(expression: string, { kind }: IgnoreRule): string {
  return `ignoreDifferences for ${kind}: the expression '${expression}'`;
}

/** Compiles rules into an `Ignorer`. `jq` is needed if a rule has an expression. Throws if one does not compile. */
export function createIgnorer(rules: readonly IgnoreRule[], jq?: JqPathFinder): Ignorer {
  for (const rule of rules) {
    for (const expression of rule.jqPathExpressions ?? []) jq?.check(expression, describeExpression(expression, rule));
  }
  const matchers = rules.map((rule) => ({ rule, matches: createMatcher(rule) }));
  return (declared, live, write) => {
    const ref = toRef(live);
    const matching = matchers.filter(({ matches }) => matches(ref)).map(({ rule }) => rule);
    if (matching.length === 0) return declared;
    const selectPaths = (object: KubeObject) =>
      matching.flatMap((rule) => [
        ...(rule.jsonPointers ?? []).flatMap((pointer) => resolvePointer(pointer, object)),
        ...(rule.jqPathExpressions ?? []).flatMap(
          (text) => jq?.find(text, object, `${describeExpression(text, rule)}, on ${formatRef(ref)},`) ?? [],
        ),
      ]);
    const managers = matching.flatMap((rule) => rule.managedFieldsManagers ?? []);
    const owned = findOwnedPaths(declared, live, getOwnership(live, managers), getOwnership(live));
    const ignored = { declared: [...selectPaths(declared), ...owned], live: selectPaths(live) };
    const overlaid = overlayIgnored(declared, live, ignored, write === "replace");
    // A rule for all labels or annotations must not keep an app from stamping an object that it takes over.
    return overlaid === declared ? declared : copyStamp(declared, overlaid);
  };
}
