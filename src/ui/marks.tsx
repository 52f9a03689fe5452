import type { ReactNode } from "react";
import type { HealthStatus, Node, SyncStatus } from "../view/model.ts";

/* Each state has a shape and a word as well as a colour. */

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

const SHAPES = {
  good: `${RING}M5.2 8.2l2 2 3.6-4`,
  bad: "M5.4 1.75h5.2l3.65 3.65v5.2l-3.65 3.65H5.4L1.75 10.6V5.4zM5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4",
  warn: "M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.1",
  busy: `${RING}M8 4.6V8l2.4 1.5`,
  paused: `${RING}M6.4 5.7v4.6M9.6 5.7v4.6`,
  later: `${RING}M5 8h5.6M8.5 5.6 10.9 8l-2.4 2.4`,
  idle: `${RING}M5.5 8h5`,
  unknown: `${RING}M6.3 6.4a1.75 1.75 0 1 1 2.5 1.6c-.5.3-.8.6-.8 1.1M8 11.3v.1`,
  apart: "M2.5 5.5h10M10 3l2.5 2.5L10 8M13.5 10.5h-10M6 8l-2.5 2.5L6 13",
};

export type Tone = keyof typeof SHAPES;

const TONES: Readonly<Record<string, Tone>> = {
  ...({ Healthy: "good", Degraded: "bad", Progressing: "busy", Suspended: "paused", Missing: "warn" } satisfies Partial<
    Record<HealthStatus, Tone>
  >),
  ...({ Synced: "good", OutOfSync: "apart" } satisfies Partial<Record<SyncStatus, Tone>>),
  ...({
    ...{ ready: "good", deferred: "later", suspended: "paused", unverified: "unknown" },
    ...{ progressing: "busy", stalled: "warn", failed: "bad", held: "idle" },
  } satisfies Record<Node["state"], Tone>),
  ...{ succeeded: "good", error: "bad", "timed-out": "bad", interrupted: "warn", deleted: "good", kept: "idle" },
  ...{ running: "busy", terminating: "busy", deleting: "busy" },
};

export function toneOf(state: string): Tone {
  return TONES[state] ?? "unknown";
}

export function Icon({ tone }: { tone: Tone }): ReactNode {
  return (
    <svg className={`icon ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge({ state, children = state }: { state: string; children?: ReactNode }): ReactNode {
  return (
    <span className={`badge ${toneOf(state)}`}>
      <Icon tone={toneOf(state)} />
      {children}
    </span>
  );
}
