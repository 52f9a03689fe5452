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
  return new ApiError(code, textAt(status, "reason") ?? "", message, causes);
}

/** Gateways, and the server itself at times, answer with plain text or a web page in place of a Status. */
export function errorOfResponse(code: number, body: string): ApiError {
  const status = parseJson(body);
  if (textAt(status, "kind") === "Status") return errorOfStatus(status, code);
  const text = body.trimStart().startsWith("<") ? "" : body.slice(0, LONGEST_QUOTE);
  const quote = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return new ApiError(code, "", `the server answered with status ${code}${quote && `: ${quote}`}`);
}
