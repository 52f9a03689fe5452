import { FairleadError } from "../../resource/errors.ts";

export type Matcher = (text: string) => boolean;

const TOKEN = /\\.|\*\*|\[[^\]]+\]|./gs;

/**
 * A glob as Argo CD's projects have them. With `inPath`, only `**` goes past a slash. A malformed one throws, since a
 * denial that matched nothing would protect nothing.
 */
export function matcherOf(glob: string, inPath = false): Matcher {
  const any = inPath ? "[^/]" : ".";
  let depth = 0;
  const source = glob.replace(TOKEN, (token) => {
    if (token === "**") return ".*";
    if (token === "*") return `${any}*`;
    if (token === "?") return any;
    if (token === "[") throw malformed(glob);
    if (token.startsWith("[")) return token.replace(/^\[!/, "[^");
    if (token === "{") depth++;
    if (depth === 0 || !"{,}".includes(token)) return token.slice(-1).replace(/\W/, "\\$&");
    if (token === "}") depth--;
    return token === "{" ? "(?:" : token === "}" ? ")" : "|";
  });
  const expression = compiled(`^${source}$`, glob);
  // An IPv6 address has brackets, and must still match itself.
  return (text) => text === glob || expression.test(text);
}

/** A glob or, between slashes, a regular expression. */
export function globOrExpression(pattern: string): Matcher {
  if (!/^\/.*\/$/.test(pattern)) return matcherOf(pattern);
  const expression = compiled(pattern.slice(1, -1), pattern);
  return (text) => expression.test(text);
}

/** A pattern that `!` may turn round. */
export interface Signed {
  readonly isDenial: boolean;
  /** For a denial, true of all that it does not name. */
  readonly passes: Matcher;
}

export function signed(pattern: string, compile: (glob: string) => Matcher = matcherOf): Signed {
  const isDenial = pattern.startsWith("!");
  const matches = compile(pattern.slice(Number(isDenial)));
  return { isDenial, passes: (text) => matches(text) !== isDenial };
}

function compiled(source: string, pattern: string): RegExp {
  try {
    return new RegExp(source, "s");
  } catch {
    throw malformed(pattern);
  }
}

function malformed(pattern: string): FairleadError {
  return new FairleadError("input", `${JSON.stringify(pattern)} is not a valid pattern.`);
}
