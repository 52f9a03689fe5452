import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import type { Life } from "./life.ts";
import { outputOf } from "./run.ts";
import { HOST_IP } from "./status.ts";

export interface Certificate {
  readonly cert: Buffer;
  readonly key: Buffer;
}

export interface LogRequest {
  readonly namespace: string;
  readonly pod: string;
  readonly container: string;
  readonly previous: boolean;
  readonly tailLines?: number;
}

export interface LogAnswer {
  readonly status: number;
  readonly text: string;
}

const WAITING_FOR: Readonly<Record<string, string>> = {
  ErrImagePull: "image can't be pulled",
  ImagePullBackOff: "trying and failing to pull image",
};

/** As from a kubelet, a container that waits to restart gives its last run's log, whether or not `previous` is set. */
export function answerLogRequest(
  { pod, container, previous, tailLines }: LogRequest,
  life: Life | undefined,
): LogAnswer {
  const subject = `container "${container}" in pod "${pod}"`;
  if (!life) return { status: 400, text: `${subject} is not available` };
  const { state } = life;
  const run = previous || state.is === "waiting" ? life.previous : state.run;
  if (!run) {
    if (previous || state.is !== "waiting") return { status: 400, text: `previous terminated ${subject} not found` };
    return { status: 400, text: `${subject} is waiting to start: ${WAITING_FOR[state.reason] ?? state.reason}` };
  }
  const lines = outputOf(run, previous || state.is !== "running");
  const tail = lines.slice(Math.max(lines.length - (tailLines ?? lines.length), 0));
  return { status: 200, text: tail.map((line) => `${line}\n`).join("") };
}

/** Serves the one route of a kubelet that `pods/log` needs, and resolves with its port. */
export async function serveLogs(
  certificate: Certificate,
  find: (request: LogRequest) => Life | undefined,
  signal: AbortSignal,
): Promise<number> {
  const server = createServer(certificate, ({ url = "" }, response) => {
    const request = parseLogRequest(url);
    const { status, text } = request
      ? answerLogRequest(request, find(request))
      : { status: 404, text: "The sandbox's node runs no container, and serves only logs" };
    response.writeHead(status, { "content-type": "text/plain" }).end(text);
  });
  server.listen({ host: HOST_IP, port: 0, signal });
  signal.addEventListener("abort", () => server.closeAllConnections());
  await once(server, "listening", { signal });
  return (server.address() as AddressInfo).port;
}

function parseLogRequest(url: string): LogRequest | undefined {
  const [, namespace, pod, container, search] = /^\/containerLogs\/([^/]+)\/([^/]+)\/([^/?]+)(\?.*)?$/.exec(url) ?? [];
  if (!namespace || !pod || !container) return undefined;
  const query = new URLSearchParams(search);
  const tailLines = query.has("tailLines") ? Number(query.get("tailLines")) : undefined;
  return { namespace, pod, container, previous: query.get("previous") === "true", tailLines };
}
