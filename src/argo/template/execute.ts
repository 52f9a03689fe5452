/** Executes a parsed Go template. */

import { FairleadError } from "../../core/errors.ts";
import { getIn, isFields } from "../../core/json.ts";
import type { StepBudget } from "./budget.ts";
import { isEncoding, mayTakeLong } from "./functions/all.ts";
import { refuse, type TemplateFunction } from "./functions/define.ts";
import type { ParsedTemplate, TemplateBlock, TemplateNode, TemplatePipeline, TemplateTerm } from "./parse.ts";
import { checkLength, formatValue, GoObject, isEmpty, isNil, sortEntries } from "./values.ts";

export interface TemplateOptions {
  /** Whether a missing key is an error, as with `missingkey=error`. */
  readonly isStrict: boolean;
  readonly budget: StepBudget;
  readonly functions: ReadonlyMap<string, TemplateFunction>;
  /** Gives what is written for an action, in place of its plain text. */
  readonly print?: (action: PrintedAction) => string;
}

/** An action that is about to be written. */
export interface PrintedAction {
  readonly text: string;
  readonly term: TemplateTerm;
  /** The arguments of its last call. */
  readonly args: readonly unknown[];
  /** What has been written before it. */
  readonly output: string;
  /** Whether the template has encoded a text or spelt it out. */
  isDeliberate(text: string): boolean;
}

interface Scope {
  readonly dot: unknown;
  readonly variables: Map<string, unknown>;
  readonly outer?: Scope;
}

type Jump = "break" | "continue" | undefined;

const createRootScope = (dot: unknown): Scope => ({ dot, variables: new Map([["$", dot]]) });
const createChildScope = (outer: Scope, dot = outer.dot): Scope => ({ dot, variables: new Map(), outer });

export function executeTemplate(program: ParsedTemplate, data: unknown, options: TemplateOptions): string {
  return new TemplateExecution(program, options).execute(data);
}

class TemplateExecution {
  readonly #program: ParsedTemplate;
  readonly #options: TemplateOptions;
  /** The deliberate texts in the present action, without the space around them. */
  readonly #deliberate = new Set<string>();
  /** The deliberate texts that a variable or the dot carries to a later action. */
  readonly #carried = new Set<string>();
  #lastArguments: readonly unknown[] = [];
  #output = "";

  constructor(program: ParsedTemplate, options: TemplateOptions) {
    this.#program = program;
    this.#options = options;
  }

  execute(data: unknown): string {
    const jump = this.#runNodes(this.#program.body, createRootScope(data));
    if (jump) refuse(`{{${jump}}} is outside {{range}}`);
    return this.#output;
  }

  #runNodes(nodes: readonly TemplateNode[], scope: Scope): Jump {
    for (const node of nodes) {
      const jump = this.#runNode(node, scope);
      if (jump) return jump;
    }
    return undefined;
  }

  #runNode(node: TemplateNode, scope: Scope): Jump {
    switch (node.type) {
      case "text":
        return this.#write(node.text);
      case "action":
        return this.#runAction(node.pipeline, scope);
      case "break":
      case "continue":
        return node.type;
      case "template": {
        const body = this.#program.definitions.get(node.name);
        if (!body) refuse(`no template is defined as ${node.name}`);
        return this.#runNodes(body, createRootScope(this.#evaluateAction(node.term, scope, ["."])));
      }
      case "range":
        return this.#runRange(node, createChildScope(scope));
      default:
        return this.#runBranch(node, createChildScope(scope));
    }
  }

  #write(text: string): undefined {
    this.#output += this.#options.budget.payFor(text);
    checkLength(this.#output.length);
  }

  #runAction(pipeline: TemplatePipeline, scope: Scope): undefined {
    const value = this.#evaluateAction(pipeline.term, scope, pipeline.variables);
    if (pipeline.variables.length > 0) return bind(pipeline, [value], scope);
    const text = isNil(value) ? "<no value>" : formatValue(value);
    const isDeliberate = (part: string): boolean => this.#deliberate.has(part.trim());
    const action = { text, term: pipeline.term, args: this.#lastArguments, output: this.#output, isDeliberate };
    return this.#write(this.#options.print?.(action) ?? text);
  }

  #runBranch({ type, pipeline, body, otherwise }: TemplateBlock, scope: Scope): Jump {
    const carriers = type === "with" ? [...pipeline.variables, "."] : pipeline.variables;
    const value = this.#evaluateAction(pipeline.term, scope, carriers);
    bind(pipeline, [value], scope);
    if (isEmpty(value)) return this.#runNodes(otherwise, scope);
    return this.#runNodes(body, type === "with" ? createChildScope(scope, value) : scope);
  }

  #runRange({ pipeline, body, otherwise }: TemplateBlock, scope: Scope): Jump {
    const entries = toRangeEntries(this.#evaluate(pipeline.term, scope));
    for (const [key, item] of entries) {
      const turn = { ...createChildScope(scope), dot: item };
      bind(pipeline, [key, item], turn);
      if (this.#runNodes(body, turn) === "break") break;
    }
    return entries.length === 0 ? this.#runNodes(otherwise, scope) : undefined;
  }

  /** Evaluates one action. Trust starts anew, or a value could pass for one that another action has encoded. */
  #evaluateAction(term: TemplateTerm, scope: Scope, carriers: readonly string[]): unknown {
    this.#deliberate.clear();
    const value = this.#evaluate(term, scope);
    if (typeof value === "string" && this.#deliberate.has(value.trim()))
      for (const name of carriers) this.#carried.add(`${name} ${value}`);
    return value;
  }

  #restoreTrust(name: string, value: unknown): unknown {
    return typeof value === "string" && this.#carried.has(`${name} ${value}`) ? this.#trust(value) : value;
  }

  #evaluate(term: TemplateTerm, scope: Scope): unknown {
    this.#options.budget.spend(1);
    switch (term.type) {
      case "literal":
        return this.#trust(term.value);
      case "dot":
        return this.#restoreTrust(".", scope.dot);
      case "variable":
        return this.#restoreTrust(term.name, findDeclaringScope(term.name, scope).variables.get(term.name));
      case "field":
        return this.#getField(
          this.#evaluate(term.of, scope),
          term.name,
          term.args?.map((each) => this.#evaluate(each, scope)),
        );
      case "call":
        return this.#call(term.name, term.args, scope);
    }
  }

  #getField(holder: unknown, name: string, args?: readonly unknown[]): unknown {
    if (holder instanceof GoObject) return holder.call(name, args ?? []);
    if (args) refuse("only a function takes arguments");
    if (holder !== undefined && !isFields(holder)) refuse(`.${name} is asked of something that is not a map`);
    const value = getIn(holder, name);
    if (value !== undefined || !this.#options.isStrict) return value;
    return refuse(`there is no .${name} among the parameters`);
  }

  #call(name: string, terms: readonly TemplateTerm[], scope: Scope): unknown {
    const args: unknown[] = [];
    for (const term of terms) {
      const value = this.#evaluate(term, scope);
      if (name === (isEmpty(value) ? "and" : "or")) return value;
      args.push(value);
    }
    this.#lastArguments = args;
    try {
      const { budget, functions } = this.#options;
      const call = (): unknown => functions.get(name)?.(args);
      const result = budget.payFor(mayTakeLong(name, args) ? budget.guard(call) : call());
      budget.checkTime();
      return isEncoding(name, args, result) ? this.#trust(result) : result;
    } catch (error) {
      if (error instanceof FairleadError) refuse(`${name}: ${error.message}`);
      throw error;
    }
  }

  #trust(value: unknown): unknown {
    if (this.#options.print && typeof value === "string") this.#deliberate.add(value.trim());
    return value;
  }
}

function findDeclaringScope(name: string, scope: Scope | undefined): Scope {
  if (!scope) refuse(`the variable ${name} is not defined`);
  return scope.variables.has(name) ? scope : findDeclaringScope(name, scope.outer);
}

/** Sets a pipeline's variables. One variable takes the last value, as a range's takes the item. */
function bind({ variables, assigns }: TemplatePipeline, values: readonly unknown[], scope: Scope): undefined {
  for (const [index, name] of variables.entries()) {
    (assigns ? findDeclaringScope(name, scope) : scope).variables.set(name, values.at(index - variables.length));
  }
}

function toRangeEntries(value: unknown): (readonly [unknown, unknown])[] {
  if (isNil(value)) return [];
  if (Array.isArray(value)) return [...value.entries()];
  if (isFields(value)) return sortEntries(value);
  return refuse("range needs a list or a map");
}
