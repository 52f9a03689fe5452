/** Matches a glob's regular expression without backtracking, which a few stars would make take hours. */

/** A star, the marks of a group of choices, or what matches one character. */
const PART = /(?:\.|\[\^\/\])\*|\(\?:|\[(?:\\.|[^\]\\])*\]|\\.|./gs;

/** Compiles the source that `glob.ts` makes. Matching takes time in proportion to the pattern times the text. */
export function compileWithoutBacktracking(source: string, flags: string): (text: string) => boolean {
  const parts = (source.match(PART) ?? []).map((part) => {
    if (part === "(?:" || part === "|" || part === ")") return part;
    const repeats = part === ".*" || part === "[^/]*";
    return { repeats, character: new RegExp(repeats ? part.slice(0, -1) : part, flags) };
  });
  return (text) => {
    // The offsets in the text at which the parts so far can end.
    let ends = new Set([0]);
    const groups: { readonly starts: Set<number>; readonly ends: Set<number> }[] = [];
    for (const part of parts) {
      if (part === "(?:") groups.push({ starts: ends, ends: new Set() });
      else if (typeof part === "string") {
        const group = part === "|" ? groups.at(-1) : groups.pop();
        if (!group) return false;
        for (const end of ends) group.ends.add(end);
        ends = part === "|" ? group.starts : group.ends;
      } else if (ends.size > 0) {
        const next = new Set(part.repeats ? ends : []);
        // A loop over a set meets what is added to it, which is how a star goes on.
        for (const end of part.repeats ? next : ends) if (part.character.test(text.charAt(end))) next.add(end + 1);
        ends = next;
      }
    }
    return ends.has(text.length);
  };
}
