import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { FairleadError } from "../index.ts";
import { textAt } from "../resource/json.ts";
import { Viewer, type ViewerOptions } from "../view/viewer.ts";
import { refusalOf } from "./guard.ts";
import { HEADERS, pageAt, type Reply } from "./page.ts";
import { answer, jsonOf, replyTo } from "./routes.ts";

export interface PageOptions extends ViewerOptions {
  /** Default: a free one. */
  readonly port?: number;
  readonly allowActions?: boolean;
}

export interface Page {
  /** With the token. */
  readonly url: string;
  close(): void;
}

export async function servePage({ port = 0, allowActions = false, ...options }: PageOptions): Promise<Page> {
  const viewer = await Viewer.open(options);
  const token = randomBytes(24).toString("base64url");
  const replyFor = async ({ method = "", headers, url: path = "" }: IncomingMessage): Promise<Reply> => {
    const url = new URL(path, "http://localhost");
    const refusal = refusalOf({ method, headers, token: url.searchParams.get("token") }, token);
    if (refusal) return { status: refusal.status, type: "text/plain", body: `${refusal.message}\n` };
    const answering = answer(viewer, method, url, allowActions);
    if (answering) return jsonOf((await answering) ?? {});
    const page = method === "GET" || method === "HEAD" ? await pageAt(url.pathname, token, allowActions) : undefined;
    return page ?? jsonOf({ message: "There is nothing at this address." }, 404);
  };
  const server = createServer(async (request, response) => {
    const { status = 200, type, body } = await replyFor(request).catch(replyTo);
    response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening").catch((error) => {
    viewer.close();
    const why = textAt(error, "code") === "EADDRINUSE" ? "it is in use" : error.message;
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
