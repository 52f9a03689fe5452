/** The syntax of the part of expr-lang/expr that triggers are written in. */
import { FairleadError } from "../../../core/errors.ts";

export type Expression =
  | { readonly type: "literal"; readonly value: unknown }
  | { readonly type: "variable"; readonly name: string }
  /** `#`, the item that a predicate is asked about. */
  | { readonly type: "item" }
  | { readonly type: "list"; readonly items: readonly Expression[] }
  | { readonly type: "member"; readonly of: Expression; readonly key: Expression; readonly isOptional: boolean }
  | { readonly type: "method"; readonly of: Expression; readonly name: string; readonly args: readonly Expression[] }
  /** A run of members and methods. A `?.` that meets nil makes all of it nil. */
  | { readonly type: "chain"; readonly of: Expression }
  | { readonly type: "builtin"; readonly name: string; readonly args: readonly Expression[] }
  | { readonly type: "unary"; readonly operator: string; readonly operand: Expression }
  | { readonly type: "binary"; readonly operator: string; readonly left: Expression; readonly right: Expression }
  | { readonly type: "conditional"; readonly test: Expression; readonly yes: Expression; readonly no: Expression };

/** The names that an expression may use. */
export interface Vocabulary {
  readonly variables: readonly string[];
  readonly methods: readonly string[];
  readonly builtins: readonly string[];
}

const LONGEST_SOURCE = 10_000;
const DEEPEST_NESTING = 100;
const COMMENT = /\/\/.*|\/\*[\s\S]*?\*\//;
const STRING = /"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`/;
const NAME = /[\p{L}_$][\p{L}\p{Nd}_$]*/u;
const TOKEN = new RegExp(
  [COMMENT, STRING, NAME, /\d[\d_]*(?:\.\d+)?/, /\?[.?]|[=!<>]=|&&|\|\||\*\*|\.\.|\S/]
    .map(({ source }) => source)
    .join("|"),
  "gu",
);

/** The operators that `not` may stand before. */
const NEGATABLE = ["in", "contains", "startsWith", "endsWith", "matches"];
const LEVELS = [
  ["or", "||"],
  ["and", "&&"],
  ["==", "!=", "<", ">", "<=", ">=", "not", ...NEGATABLE],
  ["+", "-"],
  ["*", "/", "%"],
  ["??"],
];
const PRECEDENCE = new Map(LEVELS.flatMap((operators, index) => operators.map((each) => [each, index + 1] as const)));
const UNARY_PRECEDENCE = new Map(Object.entries({ "!": 5, not: 5, "-": 6, "+": 6 }));
const SYNONYMS = new Map(Object.entries({ "||": "or", "&&": "and", "!": "not" }));
const CONSTANTS = new Map(Object.entries({ true: true, false: false, nil: null }));
const ESCAPES = new Map(Object.entries({ n: "\n", r: "\r", t: "\t", "\\": "\\", '"': '"', "'": "'" }));

function refuse(problem: string): never {
  throw new FairleadError("input", problem);
}

const isName = (token = ""): boolean => NAME.exec(token)?.[0] === token;

function parseString(token: string): string {
  const body = token.slice(1, -1);
  if (token.startsWith("`")) return body;
  return body.replace(/\\(.)/g, (whole, letter: string) => ESCAPES.get(letter) ?? refuse(`${whole} is not supported`));
}

/** Parses an expression. It throws a clause that names what is wrong, or what is beyond the vocabulary. */
export function parseExpression(source: string, vocabulary: Vocabulary): Expression {
  if (source.length > LONGEST_SOURCE) refuse(`it is longer than ${LONGEST_SOURCE} characters, which is the limit`);
  return new ExpressionParser(source, vocabulary).parse();
}

class ExpressionParser {
  /** The tokens that are left, reversed, so that the next is the last. */
  readonly #tokens: string[];
  readonly #vocabulary: Vocabulary;
  #depth = 0;

  constructor(source: string, vocabulary: Vocabulary) {
    this.#tokens = (source.match(TOKEN) ?? []).filter((token) => !/^\/[/*]/.test(token)).reverse();
    this.#vocabulary = vocabulary;
  }

  parse(): Expression {
    const expression = this.#parseConditional();
    return this.#tokens.length > 0 ? this.#refuseNext() : expression;
  }

  #parseConditional(): Expression {
    const test = this.#parseBinary(1);
    if (!this.#take("?")) return test;
    const yes = this.#parseConditional();
    this.#expect(":");
    return { type: "conditional", test, yes, no: this.#parseConditional() };
  }

  #parseBinary(lowest: number): Expression {
    if (++this.#depth > DEEPEST_NESTING) refuse("it is nested too deeply");
    let left = this.#parseUnary();
    for (;;) {
      const next = this.#tokens.at(-1) ?? "";
      const precedence = PRECEDENCE.get(next) ?? 0;
      if (precedence < lowest) break;
      this.#tokens.pop();
      const operator = next === "not" ? (this.#take(...NEGATABLE) ?? this.#refuseNext()) : (SYNONYMS.get(next) ?? next);
      left = { type: "binary", operator, left, right: this.#parseBinary(precedence + 1) };
      if (next === "not") left = { type: "unary", operator: "not", operand: left };
    }
    this.#depth--;
    return left;
  }

  #parseUnary(): Expression {
    const operator = this.#take(...UNARY_PRECEDENCE.keys());
    if (!operator) return this.#parseChain();
    const operand = this.#parseBinary(UNARY_PRECEDENCE.get(operator) ?? 0);
    return { type: "unary", operator: SYNONYMS.get(operator) ?? operator, operand };
  }

  #parseChain(): Expression {
    const first = this.#parsePrimary();
    let of = first;
    for (let mark = this.#take(".", "?.", "["); mark; mark = this.#take(".", "?.", "[")) {
      const isOptional = mark === "?.";
      if (mark === "[" || (isOptional && this.#take("["))) {
        of = { type: "member", of, key: this.#parseConditional(), isOptional };
        this.#expect("]");
        continue;
      }
      const name = this.#takeName();
      of = this.#take("(")
        ? { type: "method", of, name: this.#check("methods", name), args: this.#parseList(")") }
        : { type: "member", of, key: { type: "literal", value: name }, isOptional };
    }
    return of === first ? first : { type: "chain", of };
  }

  #parsePrimary(): Expression {
    if (this.#tokens.at(-1) === "." || this.#take("#")) return { type: "item" };
    if (this.#take("[")) return { type: "list", items: this.#parseList("]") };
    const opener = this.#take("(", "{");
    if (opener) {
      const inner = this.#parseConditional();
      this.#expect(opener === "(" ? ")" : "}");
      return inner;
    }
    const next = this.#tokens.at(-1) ?? "";
    if (/^(?:["'`].|\d)/s.test(next)) {
      this.#tokens.pop();
      return { type: "literal", value: /^\d/.test(next) ? Number(next.replaceAll("_", "")) : parseString(next) };
    }
    const name = this.#takeName();
    if (CONSTANTS.has(name)) return { type: "literal", value: CONSTANTS.get(name) };
    if (this.#take("(")) return { type: "builtin", name: this.#check("builtins", name), args: this.#parseList(")") };
    return { type: "variable", name: this.#check("variables", name) };
  }

  #parseList(closer: string): Expression[] {
    const items: Expression[] = [];
    while (!this.#take(closer)) {
      items.push(this.#parseConditional());
      if (this.#tokens.at(-1) !== closer) this.#expect(",");
    }
    return items;
  }

  #check(kind: keyof Vocabulary, name: string): string {
    if (this.#vocabulary[kind].includes(name)) return name;
    if (name === "null") refuse("the name null is not supported. Write nil");
    return refuse(`the ${kind === "variables" ? "name" : "function"} ${name} is not supported`);
  }

  #take(...texts: readonly string[]): string | undefined {
    return texts.includes(this.#tokens.at(-1) ?? "") ? this.#tokens.pop() : undefined;
  }

  #takeName(): string {
    return (isName(this.#tokens.at(-1)) && this.#tokens.pop()) || this.#refuseNext();
  }

  #expect(text: string): void {
    if (!this.#take(text)) this.#refuseNext();
  }

  #refuseNext(): never {
    const next = this.#tokens.at(-1);
    if (next === "=") refuse("= is not supported where it stands. To compare, write ==");
    return refuse(next === undefined ? "it ends too early" : `${next} is not supported where it stands`);
  }
}
