/** Sends a service's HTTP requests. It follows no redirect, since only the configuration may choose an address. */
import { formatBasicAuth } from "../core/basic-auth.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { getText } from "../core/json.ts";
import type { Labels } from "../core/object.ts";
import { SECOND } from "../core/units.ts";
import { type HttpRequest, sendRequest, withTimeLimit } from "../source/fetch/http.ts";
import { getRequestedWait } from "../source/fetch/retry-after.ts";
import { OutageError } from "./errors.ts";
import type { SendContext } from "./services/driver.ts";

export const REQUEST_TIMEOUT = 15 * SECOND;
export const JSON_TYPE = { "content-type": "application/json" };
const LONGEST_QUOTE = 200;

export interface ServiceRequest extends HttpRequest {
  readonly url: string;
  readonly insecure?: boolean;
}

export function toBasicAuth(login: { username: string; password: string } | undefined): Record<string, string> {
  return login ? { authorization: formatBasicAuth(login.username, login.password) } : {};
}

/** The receiver's own reason. A page of HTML has none, and a receiver may repeat the address and the login. */
function quoteAnswer(text: string, { pathname, search }: URL, headers: Labels, { config }: SendContext): string {
  if (text.trimStart().startsWith("<")) return "";
  const parts = [
    ...(pathname.match(/[^/]{8,}/g) ?? []),
    ...(search.match(/(?<==)[^&]{4,}/g) ?? []),
    ...(headers.authorization?.split(" ").slice(-1) ?? []),
  ];
  const masked = config.redact(parts.reduce((rest, part) => rest.replaceAll(part, "…"), text));
  const line = masked.replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line && ` (${line.slice(0, LONGEST_QUOTE)})`;
}

/** Sends a request, and resolves with an answer that is a success. No error has more of the URL than its host. */
export async function callService(
  { url: address, insecure, ...request }: ServiceRequest,
  context: SendContext,
): Promise<Response> {
  const url = new URL(address);
  const login = url.password
    ? { username: decodeURIComponent(url.username), password: decodeURIComponent(url.password) }
    : undefined;
  const headers = { "user-agent": "fairlead", ...toBasicAuth(login), ...request.headers };
  const credentials = { ca: getText(context.config.authorities, url.hostname), insecure };
  const response = await withTimeLimit(REQUEST_TIMEOUT, context.signal, (signal) =>
    sendRequest(url, { ...request, headers }, { credentials, env: process.env, signal }),
  ).catch((error: unknown) => {
    context.signal.throwIfAborted();
    throw new OutageError(`${url.host} cannot be reached: ${getMessage(error)}.`);
  });
  const { ok, status } = response;
  if (ok) return response;
  const answer = `${url.host} answered with ${status}${quoteAnswer(await response.text(), url, headers, context)}.`;
  if (status >= 500 || [401, 408, 429].includes(status))
    throw new OutageError(answer, getRequestedWait(response.headers, Date.now()));
  throw new FairleadError(
    "failed",
    status < 400 ? `${answer} A redirect is not followed, so set the address that it leads to.` : answer,
  );
}
