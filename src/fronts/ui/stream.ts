/** Follows the server's streams. They are read with `fetch`, because `EventSource` hides the HTTP status. */
import { useEffect, useState, useSyncExternalStore } from "react";
import type { StreamEvent } from "../../query/view/protocol.ts";
import { ApiFailure, reportIfSessionEnded, send, toFailure } from "./api.ts";
import { createEventParser } from "./event-parser.ts";

const RETRY = { first: 500, longest: 10_000 };
/** The silence after which a connection counts as lost. The server sends a heartbeat every 15 s. */
const MAX_SILENCE = 40_000;

export interface Live<T> {
  /** The last value that came, even if the stream has failed since. */
  readonly value?: T;
  readonly failure?: ApiFailure;
  /** When the value stopped being current. It is set only beside a failure. */
  readonly staleSince?: number;
}

/** How the updates of a stream add up to a value. */
export interface Reducer<U, T> {
  /** `isFirst` is true for the first update of each connection. */
  reduce(before: T | undefined, update: U, isFirst: boolean): T;
  isEnd?(update: U): boolean;
}

/** The events of one connection. It throws when the connection ends, unless the caller has left before. */
async function* readEvents<U>(path: string, leaving: AbortSignal): AsyncGenerator<StreamEvent<U>> {
  const closing = new AbortController();
  const watchSilence = (): number => window.setTimeout(() => closing.abort(), MAX_SILENCE);
  let timer = watchSilence();
  try {
    const { body } = await send(`/api/page/${path}`, { signal: AbortSignal.any([leaving, closing.signal]) });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    const parse = createEventParser();
    for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
      clearTimeout(timer);
      timer = watchSilence();
      for (const data of parse(piece.value)) yield JSON.parse(data);
    }
    throw new ApiFailure(0, "The server has closed the connection.");
  } finally {
    clearTimeout(timer);
    closing.abort();
  }
}

interface Listener<U> {
  /** Returns whether to go on. */
  onUpdate(update: U, isFirst: boolean): boolean;
  onFailure(failure: ApiFailure): void;
}

/** Follows a stream until the signal aborts, and connects again whenever it is cut off. */
async function follow<U>(path: string, signal: AbortSignal, { onUpdate, onFailure }: Listener<U>): Promise<void> {
  for (let delay = RETRY.first; !signal.aborted; delay = Math.min(2 * delay, RETRY.longest)) {
    let isFirst = true;
    try {
      for await (const event of readEvents<U>(path, signal)) {
        if (signal.aborted) return;
        if (event.type === "error") onFailure(new ApiFailure(event.status, event.message));
        else if (onUpdate(event.value, isFirst)) [isFirst, delay] = [false, RETRY.first];
        else return;
      }
    } catch (error) {
      if (!signal.aborted) onFailure(toFailure(error));
    }
    // The chance part keeps a team's pages from all returning at once to a server that has restarted.
    await new Promise((resolve) => setTimeout(resolve, delay * (0.5 + Math.random() / 2)));
  }
}

function subscribeToVisibility(listener: () => void): () => void {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/**
 * What a stream's updates add up to. A hidden tab disconnects, since a browser allows six connections to a host for
 * all of its tabs. The reducer must be a constant.
 */
export function useReducedStream<U, T>(path: string, reducer: Reducer<U, T>): Live<T> {
  const [live, setLive] = useState<Live<T> & { path?: string }>({});
  const isHidden = useSyncExternalStore(subscribeToVisibility, () => document.hidden);
  useEffect(() => {
    if (isHidden) return undefined;
    const leaving = new AbortController();
    const change = (next: (before: Live<T>) => Live<T>): void =>
      setLive((before) => ({ ...next(before.path === path ? before : {}), path }));
    void follow<U>(path, leaving.signal, {
      onUpdate(update, isFirst) {
        change(({ value }) => ({ value: reducer.reduce(value, update, isFirst) }));
        return !reducer.isEnd?.(update);
      },
      onFailure(failure) {
        reportIfSessionEnded(failure);
        const isGone = failure.status === 403 || failure.status === 404;
        change(({ value, staleSince = Date.now() }) => (isGone ? { failure } : { value, failure, staleSince }));
      },
    });
    return () => leaving.abort();
  }, [path, reducer, isHidden]);
  return live.path === path ? live : {};
}

const KEEP_LATEST = { reduce: <T>(_before: T | undefined, update: T): T => update };

/** The latest value of a stream. */
export function useStream<T>(path: string): Live<T> {
  return useReducedStream<T, T>(path, KEEP_LATEST);
}
