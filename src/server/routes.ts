import { stripVTControlCharacters } from "node:util";
import { ApplicationNotFoundError, type ErrorCode, FairleadError, withoutCredentials } from "../index.ts";
import { messageOf } from "../resource/errors.ts";
import { NotFound } from "../view/dossier.ts";
import type { Target } from "../view/model.ts";
import type { Viewer } from "../view/viewer.ts";
import type { Reply } from "./page.ts";

const APP_PATH = /^\/api\/(app|application)\/([a-z0-9.-]+)\/([a-z0-9.-]+)(?:\/(object|refresh|sync))?$/;

const STATUSES: Readonly<Record<ErrorCode, number>> = {
  input: 400,
  denied: 403,
  refused: 409,
  locked: 409,
  failed: 500,
  unreachable: 503,
  "timed-out": 504,
};

/** Escape sequences would show as litter, and a change of direction could make a name pass for another. */
function asPlainText(_key: string, value: unknown): unknown {
  if (typeof value !== "string") return value;
  return stripVTControlCharacters(value).replace(/(?![\n\t])[\p{Control}\p{Bidi_Control}]/gu, " ");
}

export function jsonOf(value: unknown, status = 200): Reply {
  return { status, type: "application/json", body: JSON.stringify(value, asPlainText) };
}

export function replyTo(error: unknown): Reply {
  if (error instanceof Error && error.name === "TimeoutError")
    return jsonOf({ message: "The cluster does not answer." }, 503);
  const isGone = error instanceof NotFound || error instanceof ApplicationNotFoundError;
  const status = isGone ? 404 : error instanceof FairleadError ? STATUSES[error.code] : 500;
  return jsonOf({ message: withoutCredentials(messageOf(error)) }, status);
}

/** Undefined if there is no such route. */
export function answer(viewer: Viewer, method: string, url: URL, allowActions: boolean): Promise<unknown> | undefined {
  if (method === "GET" && url.pathname === "/api/apps") return viewer.overview();
  const [, type, namespace = "", name = "", part] = APP_PATH.exec(url.pathname) ?? [];
  if (!type) return undefined;
  const target = { type, namespace, name } as Target;
  if (method === "GET" && part === undefined) return viewer.picture(target);
  if (method === "GET" && part === "object") return viewer.closeUp(target, url.searchParams.get("key") ?? "");
  if (method !== "POST" || type !== "application" || (part !== "refresh" && part !== "sync")) return undefined;
  if (!allowActions) throw new FairleadError("denied", "This page only reads. Start it with --allow-actions.");
  return part === "sync" ? viewer.sync(target, url.searchParams.get("prune") === "true") : viewer.refresh(target);
}
