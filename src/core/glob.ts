/** Globs as Argo CD has them, in which a star matches dots, and by default the slash too. */
import { FairleadError } from "./errors.ts";
import { compileWithoutBacktracking } from "./pattern-matcher.ts";

export type TextMatcher = (text: string) => boolean;

export interface GlobOptions {
  /**
   * Reads it as an AppProject's: `\` escapes, braces nest, and a malformed one throws, since a denial that matched
   * nothing would protect nothing. Otherwise, whatever is no wildcard stands for itself.
   */
  readonly strict?: boolean;
  /** Only `**` goes past a slash. It needs `strict`. */
  readonly inPath?: boolean;
}

const WILDCARD = /[*?]|\[[^\]]+\]|\{[^{}]*\}/g;
const LENIENT_TOKEN = new RegExp(`${WILDCARD.source}|.`, "g");
const STRICT_TOKEN = /\\.|\*\*|\[[^\]]+\]|./gs;
/** The stars and braces up to which a regular expression is quick on any name or path. */
const MOST_BRANCHES = 2;

export function compileGlob(glob: string, options: GlobOptions = {}): TextMatcher {
  const source = toRegExpSource(glob, options);
  const expression = options.strict ? compilePatternRegExp(`^${source}$`, glob) : new RegExp(`^${source}$`);
  const isSimple = (glob.match(/[*{]/g)?.length ?? 0) <= MOST_BRANCHES;
  const matches = isSimple
    ? (text: string) => expression.test(text)
    : compileWithoutBacktracking(source, expression.flags);
  // An IPv6 address has brackets, and must still match itself.
  return (text) => (options.strict === true && text === glob) || matches(text);
}

export function stripWildcards(glob: string): string {
  return glob.replace(WILDCARD, "");
}

/** Compiles the regular expression that a user's pattern stands for. Its error names the pattern. */
export function compilePatternRegExp(source: string, pattern: string): RegExp {
  try {
    return new RegExp(source, "s");
  } catch {
    throw createPatternError(pattern);
  }
}

function toRegExpSource(glob: string, { strict, inPath }: GlobOptions = {}): string {
  const any = inPath ? "[^/]" : ".";
  let depth = 0;
  return glob.replace(strict ? STRICT_TOKEN : LENIENT_TOKEN, (token) => {
    if (token === "**") return ".*";
    if (token === "*") return `${any}*`;
    if (token === "?") return any;
    if (!strict) return toLenientSource(token);
    if (token === "[") throw createPatternError(glob);
    if (token.startsWith("[")) return token.replace(/^\[!/, "[^");
    if (token === "{") depth++;
    if (depth === 0 || !"{,}".includes(token)) return escapeCharacter(token.slice(-1));
    if (token === "}") depth--;
    return token === "{" ? "(?:" : token === "}" ? ")" : "|";
  });
}

/** Translates one character, or a whole class or list of choices, in a way that cannot fail. */
function toLenientSource(token: string): string {
  if (token.length === 1) return escapeCharacter(token);
  const inner = token.slice(1, -1);
  if (token.startsWith("{")) {
    const choices = inner.split(",").map((choice) => toRegExpSource(choice));
    return `(?:${choices.join("|")})`;
  }
  const isNegated = inner.startsWith("!");
  const members = inner.slice(Number(isNegated)).replace(/(.)-(.)|./g, (one, from?: string, to = "") => {
    if (from === undefined) return escapeCharacter(one);
    return from <= to ? `${escapeCharacter(from)}-${escapeCharacter(to)}` : "";
  });
  return `[${isNegated ? "^" : ""}${members}]`;
}

function escapeCharacter(character: string): string {
  return character.replace(/\W/, "\\$&");
}

function createPatternError(pattern: string): FairleadError {
  return new FairleadError("input", `${JSON.stringify(pattern)} is not a valid pattern.`);
}
