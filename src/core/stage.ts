export const PHASES = [
  "PreSync",
  "Sync",
  "Prune",
  "PostSync",
  "SyncFail",
  "PreDelete",
  "Delete",
  "PostDelete",
  "Test",
] as const;

/** Argo CD's phases, with `Prune` and `Delete` for removals and `Test` for Helm's tests. */
export type Phase = (typeof PHASES)[number];

/** A wave of a phase. Each stage starts when the one before it is ready. */
export interface Stage {
  readonly phase: Phase;
  readonly wave: number;
}

export function compareStages(a: Stage, b: Stage): number {
  return PHASES.indexOf(a.phase) - PHASES.indexOf(b.phase) || a.wave - b.wave;
}

/** `wave 1` in the Sync phase, and `PreSync wave 1` in another. */
export function formatStage({ phase, wave }: Stage): string {
  if (phase === "Sync") return `wave ${wave}`;
  return wave === 0 ? phase : `${phase} wave ${wave}`;
}
