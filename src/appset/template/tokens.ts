import { FairleadError } from "../../resource/errors.ts";

export interface Token {
  readonly type: "literal" | "field" | "variable" | "word" | "mark";
  readonly text: string;
  /** A literal's. */
  readonly value?: string | number;
  /** Whether it follows the last one with no space, as the second field of `.a.b` does. */
  readonly isJoined: boolean;
}

/** Text, or the tokens of one action. */
export type Piece = string | Token[];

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

export function syntaxError(problem: string): FairleadError {
  return new FairleadError("input", `the template is not valid: ${problem}`);
}

export function piecesOf(source: string): Piece[] {
  const pieces: Piece[] = [];
  let position = 0;
  const take = (pattern: RegExp): RegExpExecArray | null => {
    pattern.lastIndex = position;
    const match = pattern.exec(source);
    position += match?.[0].length ?? 0;
    return match;
  };
  const nextToken = (): Token => {
    const isJoined = take(SPACE)?.[0] === "";
    for (const [type, pattern] of TOKENS) {
      const text = take(pattern)?.[0];
      if (text) return { type, text, isJoined, ...(type === "literal" && { value: literalOf(text) }) };
    }
    throw syntaxError(surpriseAt(source, position));
  };
  for (let start = source.indexOf("{{"); start >= 0; start = source.indexOf("{{", position)) {
    const text = source.slice(position, start);
    position = start;
    pieces.push(take(OPENING)?.[1] ? text.trimEnd() : text);
    const isComment = take(COMMENT) !== null;
    const tokens: Token[] = [];
    let closing = take(CLOSING);
    for (; !closing; closing = take(CLOSING)) tokens.push(nextToken());
    if (!isComment || tokens.length > 0) pieces.push(tokens);
    if (closing[1]) take(SPACE);
  }
  return [...pieces, source.slice(position)];
}

function surpriseAt(source: string, position: number): string {
  const character = source[position];
  if (character === undefined || character === "}") return "a {{ has no }}";
  return character === "-" ? 'a key with - in it needs index, as in index . "my-key"' : `unexpected ${character}`;
}

function literalOf(text: string): string | number {
  if (text.startsWith("`")) return text.slice(1, -1);
  if (!text.startsWith('"')) return /^0[0-7]+$/.test(text) ? Number.parseInt(text, 8) : Number(text);
  return text.slice(1, -1).replace(ESCAPE, (whole, ...groups: (string | undefined)[]) => {
    const [x, u, wide, octal, letter] = groups;
    if (letter === undefined)
      return String.fromCodePoint(Number.parseInt(octal ?? x ?? u ?? wide ?? "", octal ? 8 : 16));
    const character = '\\"'.includes(letter) ? letter : ESCAPED.get(letter);
    if (character === undefined) throw syntaxError(`${whole} is no escape. Write \\${whole}, or use backquotes`);
    return character;
  });
}
