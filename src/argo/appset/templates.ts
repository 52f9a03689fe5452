/** Renders a set's templates, as Go templates or by plain substitution. */
import { randomUUID } from "node:crypto";
import { type FieldPath, type Fields, getIn, getText, isFields } from "../../core/json.ts";
import { parseYaml } from "../../source/parse/manifests.ts";
import { catchOverflow, StepBudget } from "../template/budget.ts";
import { executeTemplate, type PrintedAction } from "../template/execute.ts";
import { FUNCTIONS, MUTATORS } from "../template/functions/all.ts";
import { type ParsedTemplate, TemplateParser } from "../template/parse.ts";
import { copyValue, formatNonNil } from "../template/values.ts";
import { blameField, UnsupportedError } from "./spec.ts";

/** Whether a lone text is read as a boolean or a number. 1.10, 007 and null are not, as they would not come back. */
function isTyped(text: string): boolean {
  return /^(?:true|false)$/.test(text) || (Number.isFinite(Number(text)) && String(Number(text)) === text);
}

type Guard = (text: string) => string;

/** Passes what an action prints through `guard`, unless the template has encoded it or spelt it out. */
function printGuarded({ text, term, args, isDeliberate }: PrintedAction, guard: Guard): string {
  if (isDeliberate(text)) return text;
  const last = term.type === "call" ? term.name : undefined;
  if (last === "squote") return `'${guard(text.slice(1, -1))}'`;
  // In `[{{ join ", " .files }}]` the commas are the template's, and only the items are values.
  const [joint, items] = last === "join" ? args : [];
  if (typeof joint !== "string" || !isDeliberate(joint)) return guard(text);
  return formatNonNil([items].flat()).map(guard).join(joint);
}

/**
 * Parses what `render` makes, in which each value that it passes through `guard` stays text, whatever quotes, colons or
 * line breaks it holds. A word stands in for the value until the YAML has been read.
 */
function parseGuardedYaml(render: (guard: Guard) => string): unknown {
  const word = `x${randomUUID().replaceAll("-", "")}`;
  const standIns = new RegExp(`${word}(\\d+)x`, "g");
  const alone = new RegExp(String.raw`(?<=^|[\s[{,]|":)${standIns.source}(?=$|[\s\]},])`, "g");
  const texts: string[] = [];
  // The same text gets the same word, as an anchor and its alias must.
  const words = new Map<string, string>();
  const source = render((text) => {
    const standIn = text && (words.get(text) ?? `${word}${texts.push(text) - 1}x`);
    words.set(text, standIn);
    return standIn;
  }).replace(alone, (standIn, index: string) => {
    const text = texts[Number(index)] ?? "";
    return isTyped(text) ? text : standIn;
  });
  const restore = (value: unknown): unknown => {
    if (typeof value === "string") return value.replace(standIns, (_, index: string) => texts[Number(index)] ?? "");
    if (Array.isArray(value)) return value.map(restore);
    return isFields(value) ? Object.fromEntries(Object.entries(value).map((entry) => entry.map(restore))) : value;
  };
  // A template that is one value and nothing else can only mean that the value is the YAML.
  if (source.trim() === `${word}0x`) return parseYaml(texts[0] ?? "", "as rendered")[0];
  return restore(parseYaml(source, "as rendered")[0]);
}

type TemplateMode = { readonly goTemplate?: boolean; readonly goTemplateOptions?: readonly string[] };

/** Renders the templates of one set, each in one pass, so that a value is never taken for a template. */
export class TemplateRenderer {
  readonly isGo: boolean;
  readonly budget = new StepBudget("the set");
  readonly #isStrict: boolean;
  readonly #programs = new Map<string, ParsedTemplate>();

  constructor({ goTemplate = false, goTemplateOptions = [] }: TemplateMode) {
    this.isGo = goTemplate;
    this.#isStrict = goTemplateOptions.at(-1) === "missingkey=error";
  }

  /** Renders every text in a value, keys too. `path` is where the value is in the set. */
  fill<T>(value: T, params: Fields, path: FieldPath): T {
    return this.budget.time(() => mapTexts(value, path, (text) => this.#render(text, params))) as T;
  }

  /** Renders a template of YAML, and parses the result. With no parameters it only parses. */
  renderYaml(source: string, params: Fields | undefined, path: FieldPath): unknown {
    const parse = () => parseGuardedYaml((guard) => (params ? this.#render(source, params, guard) : source));
    return blameField(path, () => this.budget.time(parse));
  }

  /** Finds the mistakes that need no parameters to show. */
  check(value: unknown, path: FieldPath): void {
    if (this.isGo) mapTexts(value, path, (text) => void this.#parse(text));
  }

  #render(source: string, params: Fields, guard?: Guard): string {
    if (!source.includes("{{")) return source;
    const { budget } = this;
    if (!this.isGo) return budget.payFor(substitute(source, params, guard));
    const program = this.#parse(source);
    const mutates = MUTATORS.some((name) => program.functions.has(name));
    const print = guard && ((action: PrintedAction) => printGuarded(action, guard));
    const options = { isStrict: this.#isStrict, budget, functions: FUNCTIONS, print };
    return catchOverflow(() => executeTemplate(program, mutates ? budget.payFor(copyValue(params)) : params, options));
  }

  #parse(source: string): ParsedTemplate {
    const program = this.#programs.get(source) ?? catchOverflow(() => new TemplateParser(source).parse());
    this.#programs.set(source, program);
    const unknown = [...program.functions].find((name) => !FUNCTIONS.has(name));
    if (unknown === undefined) return program;
    const looksPlain = new RegExp(String.raw`\{\{\s*${unknown}[\w.]*\s*\}\}`).test(source);
    const hint = looksPlain ? `. If it is a parameter, goTemplate needs a dot before it: .${unknown}` : "";
    throw new UnsupportedError(`the function ${unknown} is not supported${hint}`);
  }
}

/** Fills in a plain template. As in Argo CD, an unknown name stays. The `$` spares each open brace a scan. */
function substitute(source: string, params: Fields, guard = (text: string) => text): string {
  return source.replace(/\{\{(.*?)(\}\}|$)/gs, (whole, name: string, end: string) => {
    const value = end ? getText(params, name.trim()) : undefined;
    return value === undefined ? whole : guard(value);
  });
}

function mapTexts(value: unknown, path: FieldPath, change: (text: string) => unknown): unknown {
  if (typeof value === "string") return blameField(path, () => change(value));
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, [...path, index], change));
  if (!isFields(value)) return value;
  const mapEntry = (key: string) => [key, getIn(value, key)].map((each) => mapTexts(each, [...path, key], change));
  return Object.fromEntries(Object.keys(value).map(mapEntry));
}
