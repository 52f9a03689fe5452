import type { Verdict } from "../health/verdict.ts";

/** A cycle in which another tool's deploy is caught. */
export interface Stuck {
  /** Each line says what one object waits for, and the last leads back to the first. */
  readonly cycle: readonly string[];
  /** The one link that the cluster cannot show. Without it, every link is seen. */
  readonly assumes?: string;
  /** The smallest change that breaks the cycle. */
  readonly fix: string;
}

export function chainOf(verdict: Verdict): Verdict[] {
  return [verdict, ...(verdict.waitsOn ?? []).flatMap(chainOf)];
}

/** The verdicts on the objects that this one needs, and that are absent or lack a key. */
export function lacksOf(verdict: Verdict): Verdict[] {
  return chainOf(verdict)
    .slice(1)
    .filter(({ reason, waitsOn }) => !waitsOn && (reason === "ObjectMissing" || reason === "KeyMissing"));
}
