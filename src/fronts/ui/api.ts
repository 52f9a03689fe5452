/** The page's requests to its server. src/query/view/protocol.ts lists them. */
import type { AppTarget } from "../../query/view/model.ts";
import type { PageActions } from "../../query/view/protocol.ts";
import { toAppPath } from "./route.ts";

export class ApiFailure extends Error {
  /** The HTTP status, or 0 if the server itself did not answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function toFailure(error: unknown): ApiFailure {
  return error instanceof ApiFailure ? error : new ApiFailure(0, "The server does not answer.");
}

/** The window's event for a 401, which means that the session has ended. */
export const SESSION_ENDED = "fairlead:session-ended";

export function reportIfSessionEnded({ status }: ApiFailure): void {
  if (status === 401) dispatchEvent(new Event(SESSION_ENDED));
}

/** Sends a request, with the token of `fairlead ui` if the address has one. It rejects only with an `ApiFailure`. */
export async function send(path: string, init?: RequestInit): Promise<Response> {
  const url = new URL(path, location.origin);
  const token = new URLSearchParams(location.search).get("token");
  if (token) url.searchParams.set("token", token);
  try {
    const response = await fetch(url, init);
    if (response.ok) return response;
    // A proxy's own error page is HTML, which is of no use as a message.
    const type = response.headers.get("content-type") ?? "";
    const body = type.includes("html") ? "" : await response.text();
    const message: string | undefined = type.includes("json") ? JSON.parse(body).message : body;
    throw new ApiFailure(response.status, message || `The server answered with status ${response.status}.`);
  } catch (error) {
    throw toFailure(error);
  }
}

/** Sends a request and reads the JSON of its answer. With a body it is a POST. */
export async function requestJson<T>(path: string, body?: object): Promise<T> {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await send(path, body && post);
  return response.json().catch((error) => Promise.reject(toFailure(error)));
}

/** Makes a request under `/api/page/`, for which one must be signed in. */
export function requestPage<T>(path: string, body?: object): Promise<T> {
  return requestJson<T>(`/api/page/${path}`, body).catch((failure: ApiFailure) => {
    reportIfSessionEnded(failure);
    throw failure;
  });
}

export async function postAction<A extends keyof PageActions>(
  target: AppTarget,
  action: A,
  body: PageActions[A],
): Promise<void> {
  await requestPage(`${toAppPath(target)}/${action}`, body);
}
