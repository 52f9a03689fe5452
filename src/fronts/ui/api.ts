import { useEffect, useState } from "react";

const POLL_INTERVAL = 1000;
/** How long an answer may take before what the page shows is marked as stale. */
const STALE_AFTER = 5000;
/** The limit of one request, which is longer than the server gives the cluster. */
const REQUEST_TIMEOUT = 35_000;

class ApiFailure extends Error {
  /** The HTTP status, or 0 if the server itself did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Calls the server's API, and resolves with the body of the answer. */
export async function fetchApi(path: string, init?: RequestInit): Promise<string> {
  const url = new URL(`/api/${path}`, location.origin);
  url.searchParams.set("token", new URLSearchParams(location.search).get("token") ?? "");
  const [response, body] = await fetch(url, init)
    .then(async (answer) => [answer, await answer.text()] as const)
    .catch(() => Promise.reject(new ApiFailure(0, "The server does not answer. Is fairlead ui still running?")));
  if (response.ok) return body;
  const isJson = response.headers.get("content-type")?.includes("json");
  throw new ApiFailure(response.status, isJson ? JSON.parse(body).message : body);
}

export interface Polled<T> {
  /** The last value that came, even if the latest try has failed. */
  readonly value?: T;
  readonly failure?: ApiFailure;
  /** When the value came. It is set only beside a failure. */
  readonly answeredAt?: number;
}

/** Polls a path of the API, a moment after each answer, for as long as the page is in sight. */
export function usePolled<T>(path: string): Polled<T> {
  const [live, setLive] = useState<Polled<T> & { path?: string }>({});
  useEffect(() => {
    const leaving = new AbortController();
    let [last, timer, answeredAt] = ["", 0, 0];
    const markStale = (): void => {
      last = "";
      const failure = new ApiFailure(504, "The cluster is slow to answer, or out of reach.");
      setLive((before) => ({ ...before, failure, answeredAt }));
    };
    const ask = async (): Promise<void> => {
      if (!document.hidden || answeredAt === 0) {
        const signal = AbortSignal.any([leaving.signal, AbortSignal.timeout(REQUEST_TIMEOUT)]);
        if (last) timer = window.setTimeout(markStale, STALE_AFTER);
        const body = await fetchApi(path, { signal }).catch((failure: ApiFailure) => failure);
        clearTimeout(timer);
        if (leaving.signal.aborted) return;
        if (typeof body !== "string") {
          setLive((before) => ({ ...(before.path === path && before), path, failure: body, answeredAt }));
        } else if (body !== last) setLive({ path, value: JSON.parse(body) });
        [last, answeredAt] = typeof body === "string" ? [body, Date.now()] : ["", answeredAt];
      }
      timer = window.setTimeout(ask, POLL_INTERVAL);
    };
    void ask();
    return () => {
      leaving.abort();
      clearTimeout(timer);
    };
  }, [path]);
  return live.path === path ? live : {};
}
