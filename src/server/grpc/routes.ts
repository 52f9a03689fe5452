/** Serves Argo CD's API over gRPC and gRPC-web, which differ only in how a call's status is sent. */
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { Hono } from "hono";
import { createChildAbort } from "../../core/abort.ts";
import { type ApiServices, type CallContext, openCall } from "../api/call.ts";
import { readBytes } from "../body.ts";
import { type Failure, HttpError, reportFailure } from "../errors.ts";
import type { RequestContext, ServerEnv } from "../services.ts";
import { decodeMessage, encodeMessage, parseClientVersion } from "./codec.ts";
import { METHODS } from "./methods.ts";

const MAX_MESSAGE_MIB = 4;
const HEADER_LENGTH = 5;
const FLAGS = { message: 0, trailers: 128 };

function toFrame(flag: number, content: Uint8Array): Buffer {
  const header = Buffer.alloc(HEADER_LENGTH, flag);
  header.writeUInt32BE(content.length, 1);
  return Buffer.concat([header, content]);
}

function parseFrame(body: Buffer): Buffer {
  if (body[0]) throw new HttpError(501, "A compressed message is not supported.");
  if (body.length < HEADER_LENGTH || body.readUInt32BE(1) !== body.length - HEADER_LENGTH)
    throw new HttpError(400, "The body must be one whole message.");
  return body.subarray(HEADER_LENGTH);
}

/** The longest message in a header, once it is encoded. A proxy refuses an answer whose headers are over 4 KiB. */
const MAX_STATUS_LENGTH = 3000;

/** `argocd` prints a gRPC-web status as it is, so there a message is one line. */
function formatStatus({ code, message }: Pick<Failure, "code" | "message">, isWeb: boolean): Record<string, string> {
  const text = isWeb ? message.replace(/\s*\n\s*/g, " ") : message;
  const toEscape = (character: string) => Buffer.from(character).toString("hex").toUpperCase().replace(/../g, "%$&");
  const encoded = text.replace(/[^ -$&-~]/gu, toEscape);
  const isLong = encoded.length > MAX_STATUS_LENGTH;
  const shown = isLong ? `${encoded.slice(0, MAX_STATUS_LENGTH).replace(/(%[0-9A-F]{0,2})+$/, "")}...` : encoded;
  return { "grpc-status": String(code), "grpc-message": shown };
}

/** The answer's messages, in batches. An empty batch says that a stream is open, and has nothing new. */
async function* generateMessages(services: ApiServices, context: RequestContext, signal: AbortSignal) {
  const path = context.req.path.slice(1);
  const method = METHODS.get(path);
  if (!method) throw new HttpError(501, `Fairlead does not serve ${path}.`);
  const [requestType, responseType, call] = method;
  const client = parseClientVersion(context.req.header("user-agent"));
  const toClientView: CallContext["toClientView"] = (spec) =>
    decodeMessage("Spec", encodeMessage("Spec", spec, client));
  const callContext = { ...(await openCall(services, context, call)), signal, toClientView };
  const request = decodeMessage(requestType, parseFrame(await readBytes(context, MAX_MESSAGE_MIB)));
  const batches =
    "answer" in call
      ? [[await call.answer(request, callContext)]]
      : await services.streams.follow(callContext.caller, await call.open(request, callContext), signal);
  for await (const batch of batches) yield batch.map((each) => encodeMessage(responseType, each));
}

async function answer(services: ApiServices, context: RequestContext, isWeb: boolean): Promise<void> {
  // The response of HTTP/2 has the same methods.
  const response: ServerResponse = context.env.outgoing;
  const life = createChildAbort(services.viewer.host.signal);
  response.once("close", () => life.abort());
  const headers = { "content-type": `application/grpc${isWeb ? "-web" : ""}+proto`, "x-accel-buffering": "no" };
  let failure: Failure | undefined;
  try {
    for await (const messages of generateMessages(services, context, life.signal)) {
      if (!response.headersSent) response.writeHead(200, headers);
      const frames = Buffer.concat(messages.map((each) => toFrame(FLAGS.message, each)));
      if (!response.write(frames)) await once(response, "drain", { signal: life.signal });
    }
    if (life.signal.aborted) throw new HttpError(503, "The server is stopping.");
  } catch (error) {
    failure = reportFailure(error, context.req, life.signal.aborted ? () => {} : services.log);
  }
  const status = formatStatus(failure ?? { code: 0, message: "" }, isWeb);
  // `argocd` reads a gRPC-web status only from the headers, and takes any trailers for a success. So a stream that fails
  // later ends with none, which is an error to every client.
  if (!response.headersSent) response.writeHead(200, { ...headers, ...(isWeb && failure && status) });
  if (!isWeb) response.addTrailers(status);
  else if (!failure) response.write(toFrame(FLAGS.trailers, Buffer.from("grpc-status: 0\r\n")));
  response.end();
}

export function createGrpcRoutes(services: ApiServices): Hono<ServerEnv> {
  return new Hono<ServerEnv>().post("*", async (context, next) => {
    const [type, web] = /^application\/grpc(-web)?(?:\+proto)?$/.exec(context.req.header("content-type") ?? "") ?? [];
    if (!type) return next();
    await answer(services, context, web !== undefined);
    return RESPONSE_ALREADY_SENT;
  });
}
