import { createContext, Script } from "node:vm";
import type { Jq, JqResult } from "jq-wasm/inline";
import { FairleadError } from "../../resource/errors.ts";
import { at, isFields, listAt, numberAt, type Path, toJson } from "../../resource/json.ts";

/** Argo CD allows 1 s, which a busy machine can need for a large CRD. */
const TIME_LIMIT_MS = 3000;
const NO_ENVIRONMENT = "{} as $ENV | def env: {};";
/** As in Argo CD, an expression that fails on an object, as `.absent[]` does, ignores nothing in it. */
const ON_ERROR = 'if tostring | startswith("Invalid path expression") then null else [] end';

/** Runs jq path expressions within a time limit. What jq says of an object never leaves here: it quotes values. */
export class PathFinder {
  readonly #jq: Jq;
  /** Its timeout stops WebAssembly too. */
  readonly #watchdog = new Script("task()");
  readonly #context = createContext();
  /** An instance that is stopped in mid-run has a broken heap. */
  #stoppedBy: FairleadError | undefined;

  constructor(jq: Jq) {
    this.#jq = jq;
  }

  /** `name` is how an error names the expression. */
  check(expression: string, name: string): void {
    const { exitCode, stderr } = this.#run(`empty | path(${expression}\n)`, null, name);
    if (exitCode === 0) return;
    const reason = /error: (.*?)(?: \(Unix shell.*| at <top-level>.*)?$/m.exec(stderr)?.[1];
    throw new FairleadError("input", `${name} is not valid jq${reason ? `: ${reason}` : ""}.`);
  }

  /** The fields of `value` that the expression selects. */
  find(expression: string, value: unknown, name: string): Path[] {
    const { stdout } = this.#run(`try [path(${expression}\n)] catch (${ON_ERROR})`, value, name);
    const paths = parsed(stdout);
    if (Array.isArray(paths) && paths.every(Array.isArray)) return paths.flatMap((path) => resolved(path, value));
    throw new FairleadError("input", `${name} must select fields, as .spec.replicas does, and not compute a value.`);
  }

  #run(program: string, input: unknown, name: string): JqResult {
    if (this.#stoppedBy) throw this.#stoppedBy;
    const text = toJson(input);
    this.#context.task = () => this.#jq.raw(text, `${NO_ENVIRONMENT} ${program}`, ["-c"]);
    try {
      return this.#watchdog.runInContext(this.#context, { timeout: TIME_LIMIT_MS });
    } catch (error) {
      const isLate = at(error, "code") === "ERR_SCRIPT_EXECUTION_TIMEOUT";
      const problem = isLate ? `ran for more than ${TIME_LIMIT_MS / 1000}s` : "needs more memory than jq has";
      this.#stoppedBy = new FairleadError("input", `${name} ${problem}.`);
      throw this.#stoppedBy;
    } finally {
      this.#context.task = undefined;
    }
  }
}

function parsed(output: string): unknown {
  try {
    return JSON.parse(output);
  } catch {
    return undefined;
  }
}

/** jq's paths also lead to fields that are absent, count from a list's end, and hold slices. */
function resolved([step, ...rest]: readonly unknown[], value: unknown): Path[] {
  if (value === undefined) return [];
  if (step === undefined) return [[]];
  const from = (key: string | number) => resolved(rest, at(value, key)).map((path) => [key, ...path]);
  if (typeof step === "string") return from(step);
  const indexes = [...listAt(value).keys()];
  if (!isFields(step)) return from(indexes.at(Number(step)) ?? -1);
  const slice = indexes.slice(numberAt(step, "start"), numberAt(step, "end"));
  if (rest.length === 0) return slice.map((index) => [index]);
  const items = slice.map((index) => at(value, index));
  return resolved(rest, items).map(([index, ...path]) => [(slice[0] ?? 0) + Number(index), ...path]);
}
