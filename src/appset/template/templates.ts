import { FairleadError } from "../../resource/errors.ts";
import { at, type Fields, isFields, type Path, textAt } from "../../resource/json.ts";
import { inField, UnsupportedError } from "../problem.ts";
import { Budget } from "./budget.ts";
import { FUNCTIONS, MUTATORS } from "./functions/all.ts";
import { type Program, parse } from "./parse.ts";
import { run, type Setting } from "./run.ts";
import { copyOf } from "./values.ts";
import { yamlWithTexts } from "./yaml.ts";

export interface Dialect {
  readonly goTemplate?: boolean;
  readonly goTemplateOptions?: readonly string[];
}

/** Renders the templates of one set, each in one pass, so that a value is never taken for a template. */
export class Templates {
  readonly isGo: boolean;
  readonly budget = new Budget();
  readonly #setting: Setting;
  readonly #programs = new Map<string, Program>();

  constructor({ goTemplate = false, goTemplateOptions = [] }: Dialect) {
    this.isGo = goTemplate;
    this.#setting = { isStrict: goTemplateOptions.at(-1) === "missingkey=error", budget: this.budget };
  }

  /** Every text in a value, keys too. `path` is where the value is in the set. */
  fill<T>(value: T, params: Fields, path: Path): T {
    return mapTexts(value, path, (text) => this.#render(text, params)) as T;
  }

  /** What a template of YAML stands for. With no parameters it is only YAML. */
  yaml(source: string, params: Fields | undefined, path: Path): unknown {
    return inField(path, () => yamlWithTexts((guard) => (params ? this.#render(source, params, guard) : source)));
  }

  /** Finds the mistakes that need no parameters to show. */
  check(value: unknown, path: Path): void {
    if (this.isGo) mapTexts(value, path, (text) => void this.#programOf(text));
  }

  #render(source: string, params: Fields, guard?: Setting["guard"]): string {
    if (!source.includes("{{")) return source;
    const { budget } = this;
    if (!this.isGo) return budget.payFor(substituted(source, params, guard));
    const program = this.#programOf(source);
    const mutates = MUTATORS.some((name) => program.functions.has(name));
    return bounded(() => run(program, mutates ? budget.payFor(copyOf(params)) : params, { ...this.#setting, guard }));
  }

  #programOf(source: string): Program {
    const program = this.#programs.get(source) ?? bounded(() => parse(source));
    this.#programs.set(source, program);
    const unknown = [...program.functions].find((name) => !FUNCTIONS.has(name));
    if (unknown === undefined) return program;
    const looksPlain = new RegExp(String.raw`\{\{\s*${unknown}[\w.]*\s*\}\}`).test(source);
    const hint = looksPlain ? `. If it is a parameter, goTemplate needs a dot before it: .${unknown}` : "";
    throw new UnsupportedError(`the function ${unknown} is not supported${hint}`);
  }
}

/** As in Argo CD, a name that is no parameter stays as it is written. The `$` keeps open braces from costing a scan each. */
function substituted(source: string, params: Fields, guard = (text: string) => text): string {
  return source.replace(/\{\{(.*?)(\}\}|$)/gs, (whole, name: string, end: string) => {
    const value = end ? textAt(params, name.trim()) : undefined;
    return value === undefined ? whole : guard(value);
  });
}

function mapTexts(value: unknown, path: Path, change: (text: string) => unknown): unknown {
  if (typeof value === "string") return inField(path, () => change(value));
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, [...path, index], change));
  if (!isFields(value)) return value;
  const entryOf = (key: string) => [key, at(value, key)].map((each) => mapTexts(each, [...path, key], change));
  return Object.fromEntries(Object.keys(value).map(entryOf));
}

/** A template may call itself, and a map may be made to hold itself. */
function bounded<T>(work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof RangeError ? new FairleadError("input", "the template is too deep or too large") : error;
  }
}
