/** The small components that every view uses: icons, badges, times, and what stands in for missing content. */

import { Component, type ReactNode, useEffect, useState } from "react";
import type { GraphNode, HealthStatus, SyncStatus } from "../../query/view/model.ts";
import type { AppView } from "../../query/view/protocol.ts";
import type { PageRoute } from "./route.ts";
import type { Live } from "./stream.ts";

export type ViewProps = { detail: AppView; route: PageRoute };

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

/** The icon of each tone, so that a state has a shape and a word as well as a colour. */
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

/** The tone of each health, sync status, verdict state and outcome. */
const TONES: Readonly<Record<string, Tone>> = {
  Healthy: "good",
  Degraded: "bad",
  Progressing: "busy",
  Suspended: "paused",
  Missing: "warn",
  Synced: "good",
  OutOfSync: "apart",
  ready: "good",
  deferred: "later",
  suspended: "paused",
  unverified: "unknown",
  progressing: "busy",
  stalled: "warn",
  failed: "bad",
  held: "idle",
  succeeded: "good",
  error: "bad",
  "timed-out": "bad",
  interrupted: "warn",
  deleted: "good",
  kept: "idle",
  running: "busy",
  terminating: "busy",
  deleting: "busy",
  waiting: "later",
  Requested: "later",
  Complete: "good",
  Paused: "paused",
  Stopped: "bad",
} satisfies Record<Exclude<HealthStatus | SyncStatus, "Unknown"> | GraphNode["state"], Tone> & Record<string, Tone>;

export function getTone(state: string): Tone {
  return TONES[state] ?? "unknown";
}

export function Icon({ tone }: { tone: Tone }): ReactNode {
  return (
    <svg className={`icon ${tone}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}

export function Badge({ state, className = "badge" }: { state: string; className?: string }): ReactNode {
  return (
    <span className={`${className} ${getTone(state)}`}>
      <Icon tone={getTone(state)} />
      {state}
    </span>
  );
}

/** Names and their values. One with no value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  const known = Object.entries(facts).filter(([, value]) => value);
  return (
    <dl className="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function useKeyDown(onKey: (event: KeyboardEvent) => void): void {
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [onKey]);
}

/** Calls this when `/` is pressed, unless it is typed into a field or a dialog is open. */
export function useSearchKey(onPress: () => void): void {
  useKeyDown((event) => {
    const isTyping = event.target instanceof HTMLInputElement && event.target.type !== "checkbox";
    if (event.key !== "/" || event.ctrlKey || event.metaKey || isTyping || document.querySelector("dialog[open]"))
      return;
    event.preventDefault();
    onPress();
  });
}

export function Alert({ children }: { children: ReactNode }): ReactNode {
  return (
    <p className="note warn" role="alert">
      <Icon tone="warn" />
      <span>{children}</span>
    </p>
  );
}

export function formatLength(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 59.5) return `${seconds < 10 ? seconds.toFixed(1).replace(".0", "") : Math.round(seconds)} s`;
  const [minutes, rest] = [Math.floor(Math.round(seconds) / 60), Math.round(seconds) % 60];
  return rest ? `${minutes} min ${rest} s` : `${minutes} min`;
}

const UNITS = [
  ["day", 86_400_000],
  ["hour", 3_600_000],
  ["minute", 60_000],
] as const;
const RELATIVE = new Intl.RelativeTimeFormat("en");

export function Ago({ time }: { time: string | number | undefined }): ReactNode {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 20_000);
    return () => clearInterval(timer);
  }, []);
  const date = new Date(time ?? Number.NaN);
  const age = Date.now() - date.getTime();
  if (Number.isNaN(age)) return null;
  const [unit, length] = UNITS.find(([, each]) => age >= each) ?? [];
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()}>
      {unit && length ? RELATIVE.format(-Math.floor(age / length), unit) : "just now"}
    </time>
  );
}

/** Stands where there is nothing to show, and says why. */
export function EmptyState({ tone, title, children }: { tone?: Tone; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="blank" role="status">
      {tone && <Icon tone={tone} />}
      <h2>{title}</h2>
      {children}
    </div>
  );
}

const TITLES: Readonly<Record<number, string>> = {
  0: "Disconnected",
  401: "Disconnected",
  403: "Not found, or not yours to see",
  404: "Not found",
  502: "Disconnected",
  503: "Disconnected",
  504: "No answer yet",
};

/** Shows a live value, or that it is loading or gone. After a failure the last one stays, marked as stale. */
export function Loaded<T>({ live, children }: { live: Live<T>; children(value: T): ReactNode }): ReactNode {
  const { value, failure, staleSince } = live;
  const title = TITLES[failure?.status ?? -1] ?? "This cannot be read";
  if (failure && !value) {
    return (
      <EmptyState tone="warn" title={title}>
        <p>{failure.message}</p>
      </EmptyState>
    );
  }
  if (!value) return <EmptyState tone="busy" title="Loading…" />;
  return (
    <>
      {failure && (
        <Alert>
          <strong>{title}.</strong> {failure.message} This is how things stood <Ago time={staleSince} />.
        </Alert>
      )}
      <div className={failure ? "loaded stale" : "loaded"}>{children(value)}</div>
    </>
  );
}

/** Shows an error in place of what cannot be drawn. An Application may hold anything, and must not blank the page. */
export class ErrorBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <EmptyState tone="warn" title="This cannot be shown">
        <p>{this.state.error.message}</p>
      </EmptyState>
    );
  }
}
