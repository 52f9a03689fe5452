/** The syntax of Go's text/template. */
import { FairleadError } from "../../core/errors.ts";

interface TemplateToken {
  readonly type: "literal" | "field" | "variable" | "word" | "mark";
  readonly text: string;
  /** The value of a literal. */
  readonly value?: string | number;
  /** Whether it follows the last one with no space, as the second field of `.a.b` does. */
  readonly isJoined: boolean;
}

/** Text, or the tokens of one action. */
type TemplatePiece = string | TemplateToken[];

const NAME = String.raw`[\p{L}_][\p{L}\p{Nd}_]*`;
const TOKENS = [
  ["literal", /"(?:[^"\\\n]|\\.)*"|`[^`]*`|[-+]?(?:0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)(?!\w)/iy],
  ["field", new RegExp(String.raw`\.${NAME}`, "uy")],
  ["variable", /\$[\p{L}\p{Nd}_]*/uy],
  ["word", new RegExp(NAME, "uy")],
  ["mark", /:=|[=|(),.]/y],
] as const;

const OPENING = /\{\{(-\s)?/y;
const COMMENT = /\/\*.*?\*\//sy;
const CLOSING = /(?:\s+(-)|\s*)\}\}/y;
const SPACE = /\s*/y;

const ESCAPE = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U(000[\da-fA-F]{5})|([0-7]{3})|(.))/g;
const ESCAPED = new Map(Object.entries({ a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" }));

function createSyntaxError(problem: string): FairleadError {
  return new FairleadError("input", `the template is not valid: ${problem}`);
}

function tokenize(source: string): TemplatePiece[] {
  const pieces: TemplatePiece[] = [];
  let offset = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = offset;
    const match = pattern.exec(source);
    offset += match?.[0].length ?? 0;
    return match;
  };
  const nextToken = (): TemplateToken => {
    const isJoined = take(SPACE)?.[0] === "";
    for (const [type, pattern] of TOKENS) {
      const text = take(pattern)?.[0];
      if (text) return { type, text, isJoined, ...(type === "literal" && { value: parseLiteral(text) }) };
    }
    throw createSyntaxError(describeUnexpected(source, offset));
  };
  for (let start = source.indexOf("{{"); start >= 0; start = source.indexOf("{{", offset)) {
    const text = source.slice(offset, start);
    offset = start;
    pieces.push(take(OPENING)?.[1] ? text.trimEnd() : text);
    const isComment = take(COMMENT) !== null;
    const tokens: TemplateToken[] = [];
    let closing = take(CLOSING);
    for (; !closing; closing = take(CLOSING)) tokens.push(nextToken());
    if (!isComment || tokens.length > 0) pieces.push(tokens);
    if (closing[1]) take(SPACE);
  }
  return [...pieces, source.slice(offset)];
}

function describeUnexpected(source: string, offset: number): string {
  const character = source[offset];
  if (character === undefined || character === "}") return "a {{ has no }}";
  return character === "-" ? 'a key with - in it needs index, as in index . "my-key"' : `unexpected ${character}`;
}

function parseLiteral(text: string): string | number {
  if (text.startsWith("`")) return text.slice(1, -1);
  if (!text.startsWith('"')) return /^0[0-7]+$/.test(text) ? Number.parseInt(text, 8) : Number(text);
  return text.slice(1, -1).replace(ESCAPE, (whole, ...groups: (string | undefined)[]) => {
    const [x, u, wide, octal, letter] = groups;
    if (letter === undefined)
      return String.fromCodePoint(Number.parseInt(octal ?? x ?? u ?? wide ?? "", octal ? 8 : 16));
    const character = '\\"'.includes(letter) ? letter : ESCAPED.get(letter);
    if (character === undefined) throw createSyntaxError(`${whole} is no escape. Write \\${whole}, or use backquotes`);
    return character;
  });
}

/** An expression. A pipe is a call: `a | f b` is `f b a`. */
export type TemplateTerm =
  | { readonly type: "literal"; readonly value: unknown }
  | { readonly type: "dot" }
  | { readonly type: "variable"; readonly name: string }
  /** It has `args` if it is a method that is given some. */
  | {
      readonly type: "field";
      readonly of: TemplateTerm;
      readonly name: string;
      readonly args?: readonly TemplateTerm[];
    }
  | { readonly type: "call"; readonly name: string; readonly args: readonly TemplateTerm[] };

export interface TemplatePipeline {
  readonly term: TemplateTerm;
  readonly variables: readonly string[];
  /** Whether the variables are set with `=`, and not declared with `:=`. */
  readonly assigns: boolean;
}

export interface TemplateBlock {
  readonly type: "if" | "with" | "range";
  readonly pipeline: TemplatePipeline;
  readonly body: readonly TemplateNode[];
  readonly otherwise: readonly TemplateNode[];
}

export type TemplateNode =
  | TemplateBlock
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "action"; readonly pipeline: TemplatePipeline }
  | { readonly type: "break" | "continue" }
  | { readonly type: "template"; readonly name: string; readonly term: TemplateTerm };

export interface ParsedTemplate {
  readonly body: readonly TemplateNode[];
  readonly definitions: ReadonlyMap<string, readonly TemplateNode[]>;
  /** Every function that it names, in branches that are never taken too. */
  readonly functions: ReadonlySet<string>;
  /** The same for the fields that it reads, and for the strings that it spells out. */
  readonly fields: ReadonlySet<string>;
  readonly literals: ReadonlySet<string>;
}

const CONSTANTS = new Map(Object.entries({ true: true, false: false, nil: null }));
const NOTHING: TemplateTerm = { type: "literal", value: undefined };

export class TemplateParser {
  /** The pieces and tokens that are left. Both are reversed, so that the next is the last. */
  readonly #pieces: TemplatePiece[];
  #tokens: TemplateToken[] = [];
  readonly #definitions = new Map<string, readonly TemplateNode[]>();
  readonly #functions = new Set<string>();
  readonly #allTokens: readonly TemplateToken[];

  constructor(source: string) {
    this.#pieces = tokenize(source).reverse();
    this.#allTokens = this.#pieces.filter((piece) => typeof piece !== "string").flat();
  }

  parse(): ParsedTemplate {
    const { nodes, endedBy } = this.#parseNodes();
    if (endedBy) throw createSyntaxError(`unexpected {{${endedBy}}}`);
    return {
      body: nodes,
      definitions: this.#definitions,
      functions: this.#functions,
      fields: new Set(this.#allTokens.flatMap(({ type, text }) => (type === "field" ? text.slice(1) : []))),
      literals: new Set(this.#allTokens.flatMap(({ value }) => (typeof value === "string" ? value : []))),
    };
  }

  #parseNodes(): { nodes: TemplateNode[]; endedBy?: string } {
    const nodes: TemplateNode[] = [];
    for (;;) {
      const surplus = this.#tokens.at(-1);
      if (surplus) throw createSyntaxError(`unexpected ${surplus.text}`);
      const piece = this.#pieces.pop();
      if (piece === undefined) return { nodes };
      if (typeof piece === "string") {
        nodes.push({ type: "text", text: piece });
        continue;
      }
      this.#tokens = piece.toReversed();
      const endedBy = this.#take("end", "else");
      if (endedBy) return { nodes, endedBy };
      nodes.push(...this.#parseAction());
    }
  }

  #parseUntilEnd(opener: string): TemplateNode[] {
    const { nodes, endedBy } = this.#parseNodes();
    if (endedBy !== "end") throw createSyntaxError(`{{${opener}}} has no {{end}}`);
    return nodes;
  }

  #parseAction(): TemplateNode[] {
    const block = this.#take("if", "with", "range");
    if (block) return [this.#parseBlock(block)];
    const jump = this.#take("break", "continue");
    if (jump) return [{ type: jump }];
    const keyword = this.#take("template", "block", "define");
    if (!keyword) return [{ type: "action", pipeline: this.#parsePipeline() }];
    const name = this.#tokens.pop()?.value;
    if (typeof name !== "string") throw createSyntaxError(`{{${keyword}}} needs a name in quotes`);
    const term = this.#tokens.length > 0 ? this.#parsePipe() : NOTHING;
    if (keyword !== "template") this.#definitions.set(name, this.#parseUntilEnd(keyword));
    return keyword === "define" ? [] : [{ type: "template", name, term }];
  }

  #parseBlock(type: TemplateBlock["type"]): TemplateBlock {
    const pipeline = this.#parsePipeline();
    const { nodes: body, endedBy } = this.#parseNodes();
    if (!endedBy) throw createSyntaxError(`{{${type}}} has no {{end}}`);
    if (endedBy === "end") return { type, pipeline, body, otherwise: [] };
    const chained = this.#take("if", "with");
    return { type, pipeline, body, otherwise: chained ? [this.#parseBlock(chained)] : this.#parseUntilEnd(type) };
  }

  #parsePipeline(): TemplatePipeline {
    const length = this.#tokens.at(-2)?.text === "," ? 3 : 1;
    const sign = this.#tokens.at(-length - 1)?.text;
    const declares = this.#tokens.at(-1)?.type === "variable" && (sign === ":=" || sign === "=");
    const head = declares ? this.#tokens.splice(-length - 1).reverse() : [];
    const variables = head.filter(({ type }) => type === "variable").map(({ text }) => text);
    return { variables, assigns: declares && sign === "=", term: this.#parsePipe() };
  }

  #parsePipe(): TemplateTerm {
    let term = this.#parseCommand([]);
    while (this.#take("|")) term = this.#parseCommand([term]);
    return term;
  }

  #parseCommand(piped: readonly TemplateTerm[]): TemplateTerm {
    const isCall = this.#tokens.at(-1)?.type === "word";
    const head = this.#parseOperand();
    const args: TemplateTerm[] = [];
    while (!["|", ")", undefined].includes(this.#tokens.at(-1)?.text)) args.push(this.#parseOperand());
    if (isCall && head.type === "call") return { ...head, args: [...args, ...piped] };
    if (args.length + piped.length === 0) return head;
    if (head.type === "field") return { ...head, args: [...args, ...piped] };
    throw createSyntaxError("only a function takes arguments");
  }

  #parseOperand(): TemplateTerm {
    let term = this.#parsePrimary();
    for (let next = this.#tokens.at(-1); next?.type === "field" && next.isJoined; next = this.#tokens.at(-1)) {
      this.#tokens.pop();
      term = { type: "field", of: term, name: next.text.slice(1) };
    }
    return term;
  }

  #parsePrimary(): TemplateTerm {
    const token = this.#tokens.pop();
    if (!token) throw createSyntaxError("a value is missing");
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
    if (text !== "(") throw createSyntaxError(`unexpected ${text}`);
    const inner = this.#parsePipe();
    if (!this.#take(")")) throw createSyntaxError("a ( has no )");
    return inner;
  }

  #take<T extends string>(...texts: readonly T[]): T | undefined {
    const found = texts.find((text) => text === this.#tokens.at(-1)?.text);
    if (found) this.#tokens.pop();
    return found;
  }
}
