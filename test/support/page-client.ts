/** Asks `fairlead server` what its page would, with no browser. */
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { StreamEvent } from "../../src/query/view/protocol.ts";

async function check(asking: Promise<Response>): Promise<Response> {
  const response = await asking;
  if (!response.ok) throw new Error(`${response.url} answered ${response.status}: ${await response.text()}`);
  return response;
}

/** Signs in with a password. Paths are those after `/api/page/`. */
export async function signIn(url: string, username: string, password: string) {
  const json = { "content-type": "application/json" };
  const login = { method: "POST", headers: json, body: JSON.stringify({ username, password }) };
  const { token } = (await (await check(fetch(new URL("/api/v1/session", url), login))).json()) as { token: string };
  const headers = { ...json, authorization: `Bearer ${token}` };
  const send = (path: string, init: RequestInit) =>
    check(fetch(new URL(`/api/page/${path}`, url), { headers, ...init }));

  /** Gets an answer, or posts an action if there is a body. */
  async function ask(path: string, body?: object) {
    return (await send(path, body ? { method: "POST", body: JSON.stringify(body) } : {})).json();
  }

  /** Follows a stream up to the first value that is wanted, and gives that. An error in the stream is thrown. */
  async function watch<T>(path: string, isWanted: (value: T) => boolean = () => true): Promise<T> {
    const { body } = await send(path, {});
    const input = Readable.from(body ?? []);
    try {
      for await (const line of createInterface(input)) {
        if (!line.startsWith("data:")) continue;
        const event: StreamEvent<T> = JSON.parse(line.slice("data:".length));
        if (event.type === "error") throw new Error(`${path} has failed with ${event.status}: ${event.message}`);
        if (isWanted(event.value)) return event.value;
      }
    } finally {
      input.destroy();
    }
    throw new Error(`The stream of ${path} has ended.`);
  }

  return { token, ask, watch };
}
