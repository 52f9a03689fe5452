import { hash, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

export interface Refusal {
  readonly status: 401 | 403;
  readonly message: string;
}

export interface Visit {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly token: string | null;
}

/** Any port, so that it works through a forwarded one. Another name means that someone has pointed it at loopback. */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const digestOf = (text: string): Buffer => hash("sha256", text, "buffer");

/** The server acts with its user's rights, and any page in that user's browser can send it a request. */
export function refusalOf(
  { method, headers: { host = "", origin }, token }: Visit,
  expected: string,
): Refusal | undefined {
  if (!LOOPBACK.test(host)) return { status: 403, message: "This server answers only to 127.0.0.1 and localhost." };
  const isOwnPage = origin === undefined ? method === "GET" || method === "HEAD" : origin === `http://${host}`;
  if (!isOwnPage) return { status: 403, message: "This server answers only to its own page." };
  if (timingSafeEqual(digestOf(token ?? ""), digestOf(expected))) return undefined;
  return { status: 401, message: "Open the address that `fairlead ui` printed. Its token is new at each start." };
}
