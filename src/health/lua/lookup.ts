export interface HealthScript {
  /** A kind key such as `apps/Deployment`, or a glob of them. */
  readonly pattern: string;
  readonly text: string;
  readonly useOpenLibs: boolean;
  /** Its key or file, as messages name it. */
  readonly name: string;
}

const WILDCARD = /[*?]|\[[^\]]+\]|\{[^{}]*\}/g;
const GLOB_TOKEN = new RegExp(`${WILDCARD.source}|.`, "g");

/** A function that finds a kind's script in the first source that has one. */
export function scriptFinder(
  sources: readonly (readonly HealthScript[])[],
): (kindKey: string) => HealthScript | undefined {
  const ranked = sources
    .flatMap((scripts) => scripts.toSorted(mostSpecificFirst))
    .map((script) => ({ script, matcher: new RegExp(`^${expressionOf(script.pattern)}$`) }));
  return (kindKey) => ranked.find(({ matcher }) => matcher.test(kindKey))?.script;
}

/** Argo CD picks at random among globs that overlap. */
function mostSpecificFirst(a: HealthScript, b: HealthScript): number {
  return specificityOf(b.pattern) - specificityOf(a.pattern) || (a.pattern < b.pattern ? -1 : 1);
}

function specificityOf(pattern: string): number {
  const literal = pattern.replace(WILDCARD, "");
  return literal === pattern ? Number.MAX_SAFE_INTEGER : literal.length;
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
