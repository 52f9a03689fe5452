import { listAt, numberAt, textAt } from "../resource/json.ts";
import { ApiError } from "./api-error.ts";

const LONGEST_QUOTE = 200;

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The error that a Status object describes. */
export function errorOfStatus(status: unknown, code = numberAt(status, "code") ?? 500): ApiError {
  const causes = listAt(status, "details", "causes").map((cause) => ({
    reason: textAt(cause, "reason"),
    message: textAt(cause, "message"),
    field: textAt(cause, "field"),
  }));
  const message = textAt(status, "message") || `the server answered with status ${code}`;
  return new ApiError(code, textAt(status, "reason") ?? (code === 404 ? "NotFound" : ""), message, causes);
}

/**
 * Gateways, and the server itself at times, answer with plain text or a web page in place of a Status. `isAudited` says
 * that the answer has the header which the server puts on all of its own.
 */
export function errorOfResponse(code: number, body: string, isAudited = false): ApiError {
  const status = parseJson(body);
  if (textAt(status, "kind") === "Status") return errorOfStatus(status, code);
  const text = body.trimStart().startsWith("<") ? "" : body.slice(0, LONGEST_QUOTE);
  const quote = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  const reason = isAudited && code === 404 ? "NotFound" : "";
  return new ApiError(code, reason, `the server answered with status ${code}${quote && `: ${quote}`}`);
}
