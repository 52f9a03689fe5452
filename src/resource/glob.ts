const WILDCARD = /[*?]|\[[^\]]+\]|\{[^{}]*\}/g;
const GLOB_TOKEN = new RegExp(`${WILDCARD.source}|.`, "g");

export function globMatcher(glob: string): (text: string) => boolean {
  const expression = new RegExp(`^${expressionOf(glob)}$`);
  return (text) => expression.test(text);
}

export function literalPartOf(glob: string): string {
  return glob.replace(WILDCARD, "");
}

/** As in Argo CD, a star matches dots and the slash too. */
function expressionOf(glob: string): string {
  return glob.replace(GLOB_TOKEN, (token) => {
    if (token === "*") return ".*";
    if (token === "?") return ".";
    if (token.length === 1) return escaped(token);
    const inner = token.slice(1, -1);
    return token.startsWith("{") ? `(?:${inner.split(",").map(expressionOf).join("|")})` : classOf(inner);
  });
}

function classOf(members: string): string {
  const isNegated = members.startsWith("!");
  const listed = members
    .slice(Number(isNegated))
    .replace(/(.)-(.)|./g, (one, from?: string, to = "") =>
      from === undefined ? escaped(one) : from <= to ? `${escaped(from)}-${escaped(to)}` : "",
    );
  return `[${isNegated ? "^" : ""}${listed}]`;
}

function escaped(character: string): string {
  return /\w/.test(character) ? character : `\\${character}`;
}
