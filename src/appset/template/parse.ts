/** The syntax of Go's text/template. */
import { type Piece, piecesOf, syntaxError, type Token } from "./tokens.ts";

/** A pipe is a call: `a | f b` is `f b a`. */
export type Term =
  | { readonly type: "literal"; readonly value: unknown }
  | { readonly type: "dot" }
  | { readonly type: "variable"; readonly name: string }
  | { readonly type: "field"; readonly of: Term; readonly name: string }
  | { readonly type: "call"; readonly name: string; readonly args: readonly Term[] };

export interface Pipeline {
  readonly term: Term;
  readonly variables: readonly string[];
  /** With `=`, and not `:=`. */
  readonly assigns: boolean;
}

export interface Block {
  readonly type: "if" | "with" | "range";
  readonly pipeline: Pipeline;
  readonly body: readonly Node[];
  readonly otherwise: readonly Node[];
}

export type Node =
  | Block
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "action"; readonly pipeline: Pipeline }
  | { readonly type: "break" | "continue" }
  | { readonly type: "template"; readonly name: string; readonly term: Term };

export interface Program {
  readonly body: readonly Node[];
  readonly definitions: ReadonlyMap<string, readonly Node[]>;
  /** Every function that it names, in branches that are never taken too. */
  readonly functions: ReadonlySet<string>;
}

const CONSTANTS = new Map(Object.entries({ true: true, false: false, nil: null }));
const NOTHING: Term = { type: "literal", value: undefined };

export function parse(source: string): Program {
  return new Parser(piecesOf(source)).program();
}

class Parser {
  /** Both are reversed, so that the next is the last. */
  readonly #pieces: Piece[];
  #tokens: Token[] = [];
  readonly #definitions = new Map<string, readonly Node[]>();
  readonly #functions = new Set<string>();

  constructor(pieces: readonly Piece[]) {
    this.#pieces = pieces.toReversed();
  }

  program(): Program {
    const { nodes, endedBy } = this.#nodes();
    if (endedBy) throw syntaxError(`unexpected {{${endedBy}}}`);
    return { body: nodes, definitions: this.#definitions, functions: this.#functions };
  }

  #nodes(): { nodes: Node[]; endedBy?: string } {
    const nodes: Node[] = [];
    for (;;) {
      const [surplus] = this.#tokens.slice(-1);
      if (surplus) throw syntaxError(`unexpected ${surplus.text}`);
      const piece = this.#pieces.pop();
      if (piece === undefined) return { nodes };
      if (typeof piece === "string") {
        nodes.push({ type: "text", text: piece });
        continue;
      }
      this.#tokens = piece.toReversed();
      const endedBy = this.#take("end", "else");
      if (endedBy) return { nodes, endedBy };
      nodes.push(...this.#action());
    }
  }

  #untilEnd(opener: string): Node[] {
    const { nodes, endedBy } = this.#nodes();
    if (endedBy !== "end") throw syntaxError(`{{${opener}}} has no {{end}}`);
    return nodes;
  }

  #action(): Node[] {
    const block = this.#take("if", "with", "range");
    if (block) return [this.#block(block)];
    const jump = this.#take("break", "continue");
    if (jump) return [{ type: jump }];
    const keyword = this.#take("template", "block", "define");
    if (!keyword) return [{ type: "action", pipeline: this.#pipeline() }];
    const name = this.#tokens.pop()?.value;
    if (typeof name !== "string") throw syntaxError(`{{${keyword}}} needs a name in quotes`);
    const term = this.#tokens.length > 0 ? this.#pipe() : NOTHING;
    if (keyword !== "template") this.#definitions.set(name, this.#untilEnd(keyword));
    return keyword === "define" ? [] : [{ type: "template", name, term }];
  }

  #block(type: Block["type"]): Block {
    const pipeline = this.#pipeline();
    const { nodes: body, endedBy } = this.#nodes();
    if (!endedBy) throw syntaxError(`{{${type}}} has no {{end}}`);
    if (endedBy === "end") return { type, pipeline, body, otherwise: [] };
    const chained = this.#take("if", "with");
    return { type, pipeline, body, otherwise: chained ? [this.#block(chained)] : this.#untilEnd(type) };
  }

  #pipeline(): Pipeline {
    const length = this.#tokens.at(-2)?.text === "," ? 3 : 1;
    const sign = this.#tokens.at(-length - 1)?.text;
    const declares = this.#tokens.at(-1)?.type === "variable" && (sign === ":=" || sign === "=");
    const head = declares ? this.#tokens.splice(-length - 1).reverse() : [];
    const variables = head.filter(({ type }) => type === "variable").map(({ text }) => text);
    return { variables, assigns: declares && sign === "=", term: this.#pipe() };
  }

  #pipe(): Term {
    let term = this.#command([]);
    while (this.#take("|")) term = this.#command([term]);
    return term;
  }

  #command(piped: readonly Term[]): Term {
    const isCall = this.#tokens.at(-1)?.type === "word";
    const head = this.#operand();
    const args: Term[] = [];
    while (!["|", ")", undefined].includes(this.#tokens.at(-1)?.text)) args.push(this.#operand());
    if (isCall && head.type === "call") return { ...head, args: [...args, ...piped] };
    if (args.length + piped.length > 0) throw syntaxError("only a function takes arguments");
    return head;
  }

  #operand(): Term {
    let term = this.#primary();
    for (let next = this.#tokens.at(-1); next?.type === "field" && next.isJoined; next = this.#tokens.at(-1)) {
      this.#tokens.pop();
      term = { type: "field", of: term, name: next.text.slice(1) };
    }
    return term;
  }

  #primary(): Term {
    const token = this.#tokens.pop();
    if (!token) throw syntaxError("a value is missing");
    const { type, text, value } = token;
    if (type === "literal") return { type, value };
    if (type === "variable") return { type, name: text };
    if (type === "field") return { type, of: { type: "dot" }, name: text.slice(1) };
    if (type === "word") {
      if (CONSTANTS.has(text)) return { type: "literal", value: CONSTANTS.get(text) };
      this.#functions.add(text);
      return { type: "call", name: text, args: [] };
    }
    if (text === ".") return { type: "dot" };
    if (text !== "(") throw syntaxError(`unexpected ${text}`);
    const inner = this.#pipe();
    if (!this.#take(")")) throw syntaxError("a ( has no )");
    return inner;
  }

  #take<T extends string>(...texts: readonly T[]): T | undefined {
    const found = texts.find((text) => text === this.#tokens.at(-1)?.text);
    if (found) this.#tokens.pop();
    return found;
  }
}
