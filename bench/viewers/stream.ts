/** A viewer with no browser. It parses nothing, as it shares its cores with the server. */
import { getText } from "../../src/core/json.ts";
import { PASSWORD } from "./objects.ts";

/** More than the longest text that is looked for, which two chunks may share. */
const OVERLAP = 100;

export interface Viewer {
  /** Resolves, with the time by `Date.now()`, when this text next reaches the viewer. */
  waitFor(text: string): Promise<number>;
}

/** Gives a session's token. */
export async function signIn(url: string, username: string): Promise<string> {
  const headers = { "content-type": "application/json" };
  const body = JSON.stringify({ username, password: PASSWORD });
  const response = await fetch(new URL("/api/v1/session", url), { method: "POST", headers, body });
  if (!response.ok) throw new Error(`${username} could not sign in: ${await response.text()}`);
  return getText(await response.json(), "token") ?? "";
}

/** Holds one of the page's streams until `signal` ends it. Resolves once its first value has come whole. */
export async function openStream(url: string, path: string, token: string, signal: AbortSignal): Promise<Viewer> {
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(new URL(`/api/page/${path}`, url), { headers, signal });
  if (!response.ok || !response.body) throw new Error(`${path} was refused: ${await response.text()}`);
  const chunks = response.body.pipeThrough(new TextDecoderStream());
  const awaited = new Map<string, (time: number) => void>();

  const read = async (): Promise<never> => {
    let recent = "";
    for await (const chunk of chunks) {
      recent = recent.slice(-OVERLAP) + chunk;
      if (recent.includes('{"type":"error"')) throw new Error(`${path} has failed: ${recent}`);
      for (const [text, resolve] of awaited) {
        if (recent.includes(text) && awaited.delete(text)) resolve(Date.now());
      }
    }
    throw new Error(`The stream of ${path} has ended.`);
  };
  const ended = read();
  const waitFor = (text: string) => Promise.race([ended, new Promise<number>((resolve) => awaited.set(text, resolve))]);
  await waitFor("}\n\n");
  return { waitFor };
}
