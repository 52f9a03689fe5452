/** A loopback stand-in for whatever takes notifications over HTTP. */
import { text } from "node:stream/consumers";
import { listen, type Reply } from "../scm/stand-in.ts";

export interface Heard {
  readonly method: string;
  readonly path: string;
  readonly headers: Record<string, string>;
  readonly body: string;
  readonly status: number;
}

/** `answer` may give another reply than a 200, or never resolve. */
export async function startReceiver(answer: (request: Heard) => Reply | undefined | Promise<Reply> = () => undefined) {
  const requests: Heard[] = [];
  const receiver = {
    answer,
    requests,
    url: "",
    /** The bodies that it has taken. */
    get bodies() {
      return requests.filter(({ status }) => status < 300).map(({ body }) => body);
    },
    get documents() {
      return this.bodies.map((body) => JSON.parse(body));
    },
  };
  receiver.url = await listen(async (request, response) => {
    const heard = { method: request.method, path: request.url, headers: request.headers, body: await text(request) };
    const { status, headers, body = {} } = (await receiver.answer(heard)) ?? { status: 200 };
    requests.push({ ...heard, status });
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof body === "string" ? body : JSON.stringify(body));
  });
  return receiver;
}
