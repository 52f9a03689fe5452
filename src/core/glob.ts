const WILDCARD = /[*?]|\[[^\]]+\]|\{[^{}]*\}/g;
const GLOB_TOKEN = new RegExp(`${WILDCARD.source}|.`, "g");

export function compileGlob(glob: string): (text: string) => boolean {
  const expression = new RegExp(`^${toRegExpSource(glob)}$`);
  return (text) => expression.test(text);
}

export function stripWildcards(glob: string): string {
  return glob.replace(WILDCARD, "");
}

/** As in Argo CD, a star matches dots and the slash too. */
function toRegExpSource(glob: string): string {
  return glob.replace(GLOB_TOKEN, (token) => {
    if (token === "*") return ".*";
    if (token === "?") return ".";
    if (token.length === 1) return escapeCharacter(token);
    const inner = token.slice(1, -1);
    return token.startsWith("{") ? `(?:${inner.split(",").map(toRegExpSource).join("|")})` : toCharacterClass(inner);
  });
}

function toCharacterClass(members: string): string {
  const isNegated = members.startsWith("!");
  const listed = members
    .slice(Number(isNegated))
    .replace(/(.)-(.)|./g, (one, from?: string, to = "") =>
      from === undefined ? escapeCharacter(one) : from <= to ? `${escapeCharacter(from)}-${escapeCharacter(to)}` : "",
    );
  return `[${isNegated ? "^" : ""}${listed}]`;
}

function escapeCharacter(character: string): string {
  return /\w/.test(character) ? character : `\\${character}`;
}
