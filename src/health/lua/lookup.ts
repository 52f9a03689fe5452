import { globMatcher, literalPartOf } from "../../resource/glob.ts";

export interface HealthScript {
  /** A kind key such as `apps/Deployment`, or a glob of them. */
  readonly pattern: string;
  readonly text: string;
  readonly useOpenLibs: boolean;
  /** Its key or file, as messages name it. */
  readonly name: string;
}

/** A function that finds a kind's script in the first source that has one. */
export function scriptFinder(
  sources: readonly (readonly HealthScript[])[],
): (kindKey: string) => HealthScript | undefined {
  const ranked = sources
    .flatMap((scripts) => scripts.toSorted(mostSpecificFirst))
    .map((script) => ({ script, matches: globMatcher(script.pattern) }));
  return (kindKey) => ranked.find(({ matches }) => matches(kindKey))?.script;
}

/** Argo CD picks at random among globs that overlap. */
function mostSpecificFirst(a: HealthScript, b: HealthScript): number {
  return specificityOf(b.pattern) - specificityOf(a.pattern) || (a.pattern < b.pattern ? -1 : 1);
}

function specificityOf(pattern: string): number {
  const literal = literalPartOf(pattern);
  return literal === pattern ? Number.MAX_SAFE_INTEGER : literal.length;
}
