/** What the routes of either server work with. */
import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import type { Log } from "../controller/options.ts";
import { withDeadline } from "../core/deadline.ts";
import { Limiter } from "../core/limiter.ts";
import { MINUTE } from "../core/units.ts";
import type { Viewer } from "../query/view/viewer.ts";
import type { Caller } from "./caller.ts";
import { HttpError } from "./errors.ts";
import { Streams } from "./stream.ts";

export interface ServerServices {
  readonly viewer: Viewer;
  readonly streams: Streams;
  readonly log: Log;
  /** Runs work that renders sources, which anyone who may see an app can ask for, and so only a few at a time. */
  render<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T>;
}

const RENDERS = { atOnce: 4, waiting: 100, timeout: 2 * MINUTE };

export function createServices(viewer: Viewer, log: Log): ServerServices {
  const [{ signal }, limit] = [viewer.host, new Limiter(RENDERS.atOnce)];
  let waiting = 0;
  const render: ServerServices["render"] = async (work) => {
    if (waiting >= RENDERS.waiting) throw new HttpError(429, "Too many sources are being rendered. Try again.");
    waiting++;
    return limit.add(() => withDeadline({ timeout: RENDERS.timeout, signal }, work)).finally(() => waiting--);
  };
  return { viewer, log, render, streams: new Streams(signal) };
}

/** `caller` is set before any route that needs one. */
export interface ServerEnv {
  readonly Bindings: HttpBindings;
  readonly Variables: { readonly caller: Caller };
}

export type RequestContext = Context<ServerEnv>;
