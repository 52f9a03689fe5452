/** The HTTP server of `fairlead ui`, and the check that every request must pass. */
import { hash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { getText } from "../../core/json.ts";
import { FairleadError } from "../../index.ts";
import { Viewer, type ViewerOptions } from "../../query/view/viewer.ts";
import { HEADERS, type PageReply, readPage, routeApiRequest, toErrorReply, toJsonReply } from "./routes.ts";

export interface Denial {
  readonly status: 401 | 403;
  readonly message: string;
}

export interface PageRequest {
  readonly method: string;
  readonly headers: IncomingHttpHeaders;
  readonly token: string | null;
}

/**
 * The hosts that the server answers to, with any port, so that it works through a forwarded one. Another name means
 * that someone has pointed it at loopback.
 */
const LOOPBACK = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

const hashToken = (text: string): Buffer => hash("sha256", text, "buffer");

/**
 * Why a request is refused, if it is. The server acts with its user's rights, and any page in that user's browser can
 * send it a request.
 */
export function findDenial(
  { method, headers: { host = "", origin }, token }: PageRequest,
  expected: string,
): Denial | undefined {
  if (!LOOPBACK.test(host)) return { status: 403, message: "This server answers only to 127.0.0.1 and localhost." };
  const isOwnPage = origin === undefined ? method === "GET" || method === "HEAD" : origin === `http://${host}`;
  if (!isOwnPage) return { status: 403, message: "This server answers only to its own page." };
  if (timingSafeEqual(hashToken(token ?? ""), hashToken(expected))) return undefined;
  return { status: 401, message: "Open the address that `fairlead ui` printed. Its token is new at each start." };
}

export interface PageOptions extends ViewerOptions {
  /** The port to listen on. Default: a free one. */
  readonly port?: number;
  readonly allowActions?: boolean;
}

export interface PageServer {
  /** The page's address, with the token. */
  readonly url: string;
  close(): void;
}

export async function servePage({ port = 0, allowActions = false, ...options }: PageOptions): Promise<PageServer> {
  const viewer = await Viewer.open(options);
  const token = randomBytes(24).toString("base64url");
  const replyFor = async ({ method = "", headers, url: path = "" }: IncomingMessage): Promise<PageReply> => {
    const url = new URL(path, "http://localhost");
    const denial = findDenial({ method, headers, token: url.searchParams.get("token") }, token);
    if (denial) return { status: denial.status, type: "text/plain", body: `${denial.message}\n` };
    const answering = routeApiRequest(viewer, method, url, allowActions);
    if (answering) return toJsonReply((await answering) ?? {});
    const page = method === "GET" || method === "HEAD" ? await readPage(url.pathname, token, allowActions) : undefined;
    return page ?? toJsonReply({ message: "There is nothing at this address." }, 404);
  };
  const server = createServer(async (request, response) => {
    const { status = 200, type, body } = await replyFor(request).catch(toErrorReply);
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    viewer.close();
    const why = getText(error, "code") === "EADDRINUSE" ? "it is in use" : error.message;
    throw new FairleadError("failed", `Cannot listen on port ${port}: ${why}. Choose another, or leave out --port.`);
  });
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${token}`,
    close: () => {
      server.close().closeAllConnections();
      viewer.close();
    },
  };
}
