import { FairleadError } from "../../core/errors.ts";

export type TextMatcher = (text: string) => boolean;

const TOKEN = /\\.|\*\*|\[[^\]]+\]|./gs;

/**
 * A glob as Argo CD's projects have them. With `inPath`, only `**` goes past a slash. A malformed one throws, since a
 * denial that matched nothing would protect nothing.
 */
export function compileProjectGlob(glob: string, inPath = false): TextMatcher {
  const any = inPath ? "[^/]" : ".";
  let depth = 0;
  const source = glob.replace(TOKEN, (token) => {
    if (token === "**") return ".*";
    if (token === "*") return `${any}*`;
    if (token === "?") return any;
    if (token === "[") throw createPatternError(glob);
    if (token.startsWith("[")) return token.replace(/^\[!/, "[^");
    if (token === "{") depth++;
    if (depth === 0 || !"{,}".includes(token)) return token.slice(-1).replace(/\W/, "\\$&");
    if (token === "}") depth--;
    return token === "{" ? "(?:" : token === "}" ? ")" : "|";
  });
  const expression = compileRegExp(`^${source}$`, glob);
  // An IPv6 address has brackets, and must still match itself.
  return (text) => text === glob || expression.test(text);
}

/** A glob or, between slashes, a regular expression. */
export function compileGlobOrRegExp(pattern: string): TextMatcher {
  if (!/^\/.*\/$/.test(pattern)) return compileProjectGlob(pattern);
  const expression = compileRegExp(pattern.slice(1, -1), pattern);
  return (text) => expression.test(text);
}

/** A pattern that `!` may turn round. */
export interface NegatablePattern {
  readonly isDenial: boolean;
  /** For a denial, true of all that it does not name. */
  readonly passes: TextMatcher;
}

export function compileNegatable(
  pattern: string,
  compile: (glob: string) => TextMatcher = compileProjectGlob,
): NegatablePattern {
  const isDenial = pattern.startsWith("!");
  const matches = compile(pattern.slice(Number(isDenial)));
  return { isDenial, passes: (text) => matches(text) !== isDenial };
}

function compileRegExp(source: string, pattern: string): RegExp {
  try {
    return new RegExp(source, "s");
  } catch {
    throw createPatternError(pattern);
  }
}

function createPatternError(pattern: string): FairleadError {
  return new FairleadError("input", `${JSON.stringify(pattern)} is not a valid pattern.`);
}
