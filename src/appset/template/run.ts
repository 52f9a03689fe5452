import { FairleadError } from "../../resource/errors.ts";
import { at, isFields } from "../../resource/json.ts";
import { type Budget, checkedLength } from "./budget.ts";
import { FUNCTIONS, isEncoding } from "./functions/all.ts";
import type { Block, Node, Pipeline, Program, Term } from "./parse.ts";
import { isEmpty, isNil, present, show, sortedEntries } from "./values.ts";

export interface Setting {
  /** `missingkey=error` */
  readonly isStrict: boolean;
  readonly budget: Budget;
  /** Rewrites each value that is printed, unless the template has encoded it or spelt it out. */
  readonly guard?: (text: string) => string;
}

interface Scope {
  readonly dot: unknown;
  readonly variables: Map<string, unknown>;
  readonly outer?: Scope;
}

type Jump = "break" | "continue" | undefined;

const refusal = (problem: string): FairleadError => new FairleadError("input", problem);
const topScope = (dot: unknown): Scope => ({ dot, variables: new Map([["$", dot]]) });
const within = (outer: Scope, dot = outer.dot): Scope => ({ dot, variables: new Map(), outer });

export function run(program: Program, data: unknown, setting: Setting): string {
  return new Run(program, setting).output(data);
}

class Run {
  readonly #program: Program;
  readonly #setting: Setting;
  /** The texts that need no guard in the present action, without the space around them. */
  readonly #deliberate = new Set<string>();
  /** The same, for those that a variable or the dot carries to a later action. */
  readonly #carried = new Set<string>();
  #lastArguments: readonly unknown[] = [];
  #output = "";

  constructor(program: Program, setting: Setting) {
    this.#program = program;
    this.#setting = setting;
  }

  output(data: unknown): string {
    const jump = this.#nodes(this.#program.body, topScope(data));
    if (jump) throw refusal(`{{${jump}}} is outside {{range}}`);
    return this.#output;
  }

  #nodes(nodes: readonly Node[], scope: Scope): Jump {
    for (const node of nodes) {
      const jump = this.#node(node, scope);
      if (jump) return jump;
    }
    return undefined;
  }

  #node(node: Node, scope: Scope): Jump {
    switch (node.type) {
      case "text":
        return this.#write(node.text);
      case "action":
        return this.#action(node.pipeline, scope);
      case "break":
      case "continue":
        return node.type;
      case "template": {
        const body = this.#program.definitions.get(node.name);
        if (!body) throw refusal(`no template is defined as ${node.name}`);
        return this.#nodes(body, topScope(this.#valueOf({ term: node.term, variables: ["."] }, scope)));
      }
      case "range":
        return this.#range(node, within(scope));
      default:
        return this.#branch(node, within(scope));
    }
  }

  #write(text: string): undefined {
    this.#output += this.#setting.budget.payFor(text);
    checkedLength(this.#output.length);
  }

  #action(pipeline: Pipeline, scope: Scope): undefined {
    const value = this.#valueOf(pipeline, scope);
    if (pipeline.variables.length > 0) return bind(pipeline, [value], scope);
    const text = isNil(value) ? "<no value>" : show(value);
    const { guard } = this.#setting;
    if (!guard || this.#deliberate.has(text.trim())) return this.#write(text);
    const last = pipeline.term.type === "call" ? pipeline.term.name : undefined;
    if (last === "squote") return this.#write(`'${guard(text.slice(1, -1))}'`);
    // In `[{{ join ", " .files }}]` the commas are the template's, and only the items are values.
    const [joint, items] = last === "join" ? this.#lastArguments : [];
    if (typeof joint !== "string" || !this.#deliberate.has(joint.trim())) return this.#write(guard(text));
    return this.#write(present([items].flat()).map(guard).join(joint));
  }

  #branch({ type, pipeline, body, otherwise }: Block, scope: Scope): Jump {
    const value = this.#valueOf(pipeline, scope, type === "with" ? ["."] : []);
    bind(pipeline, [value], scope);
    if (isEmpty(value)) return this.#nodes(otherwise, scope);
    return this.#nodes(body, type === "with" ? within(scope, value) : scope);
  }

  #range({ pipeline, body, otherwise }: Block, scope: Scope): Jump {
    const entries = entriesOf(this.#value(pipeline.term, scope));
    for (const [key, item] of entries) {
      const turn = { ...within(scope), dot: item };
      bind(pipeline, [key, item], turn);
      if (this.#nodes(body, turn) === "break") break;
    }
    return entries.length === 0 ? this.#nodes(otherwise, scope) : undefined;
  }

  /** Trust starts anew in each action, or a value could pass for one that another action has encoded. */
  #valueOf(
    { term, variables }: Pick<Pipeline, "term" | "variables">,
    scope: Scope,
    carriers: readonly string[] = [],
  ): unknown {
    this.#deliberate.clear();
    const value = this.#value(term, scope);
    if (typeof value === "string" && this.#deliberate.has(value.trim()))
      for (const name of [...variables, ...carriers]) this.#carried.add(`${name} ${value}`);
    return value;
  }

  #held(name: string, value: unknown): unknown {
    return typeof value === "string" && this.#carried.has(`${name} ${value}`) ? this.#trusted(value) : value;
  }

  #value(term: Term, scope: Scope): unknown {
    this.#setting.budget.spend(1);
    switch (term.type) {
      case "literal":
        return this.#trusted(term.value);
      case "dot":
        return this.#held(".", scope.dot);
      case "variable":
        return this.#held(term.name, ownerOf(term.name, scope).variables.get(term.name));
      case "field":
        return this.#field(this.#value(term.of, scope), term.name);
      case "call":
        return this.#call(term.name, term.args, scope);
    }
  }

  #field(holder: unknown, name: string): unknown {
    if (holder !== undefined && !isFields(holder)) throw refusal(`.${name} is asked of something that is not a map`);
    const value = at(holder, name);
    if (value !== undefined || !this.#setting.isStrict) return value;
    throw refusal(`there is no .${name} among the parameters`);
  }

  #call(name: string, terms: readonly Term[], scope: Scope): unknown {
    const args: unknown[] = [];
    for (const term of terms) {
      const value = this.#value(term, scope);
      if (name === (isEmpty(value) ? "and" : "or")) return value;
      args.push(value);
    }
    this.#lastArguments = args;
    try {
      const result = this.#setting.budget.payFor(FUNCTIONS.get(name)?.(args));
      return isEncoding(name, args, result) ? this.#trusted(result) : result;
    } catch (error) {
      throw error instanceof FairleadError ? refusal(`${name}: ${error.message}`) : error;
    }
  }

  #trusted(value: unknown): unknown {
    if (this.#setting.guard && typeof value === "string") this.#deliberate.add(value.trim());
    return value;
  }
}

function ownerOf(name: string, scope: Scope | undefined): Scope {
  if (!scope) throw refusal(`the variable ${name} is not defined`);
  return scope.variables.has(name) ? scope : ownerOf(name, scope.outer);
}

/** One variable takes the last value, as a range's takes the item. */
function bind({ variables, assigns }: Pipeline, values: readonly unknown[], scope: Scope): undefined {
  for (const [index, name] of variables.entries()) {
    (assigns ? ownerOf(name, scope) : scope).variables.set(name, values.at(index - variables.length));
  }
}

function entriesOf(value: unknown): (readonly [unknown, unknown])[] {
  if (isNil(value)) return [];
  if (Array.isArray(value)) return [...value.entries()];
  if (isFields(value)) return sortedEntries(value);
  throw refusal("range needs a list or a map");
}
