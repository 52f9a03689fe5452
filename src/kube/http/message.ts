/** HTTP requests and responses, whichever version of the protocol carries them. */
import type { IncomingHttpHeaders, OutgoingHttpHeaders } from "node:http";
import { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import { promisify } from "node:util";

const DEFAULT_PORTS: Readonly<Record<string, number>> = { "http:": 80, "https:": 443, "socks5:": 1080 };

/** A URL's host, without the brackets of an IPv6 address. */
export function getHost(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

export function getPort(url: URL): number {
  return Number(url.port || DEFAULT_PORTS[url.protocol]);
}

export type HttpMethod = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

export interface HttpRequest {
  readonly method: HttpMethod;
  readonly path: string;
  readonly headers: OutgoingHttpHeaders;
  readonly body?: Buffer;
  /** Whether the response is read as it arrives. */
  readonly streaming?: boolean;
  /** Ends the request, and the response's body too. */
  readonly signal: AbortSignal;
}

export interface HttpResponse {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  /** All of it, or a stream that must be read to its end or destroyed. Both fail if the connection breaks first. */
  readonly body: Promise<Buffer> | Readable;
}

async function readBytes(body: Readable): Promise<Buffer> {
  const chunks: Buffer[] = [];
  // An async iterator costs more than a small answer does.
  await finished(body.on("data", (chunk) => chunks.push(chunk)));
  return Buffer.concat(chunks);
}

/** The body's text, in pieces as it arrives. */
export function readChunks({ body }: HttpResponse): AsyncIterable<string> {
  return (body instanceof Readable ? body : Readable.from([body], { objectMode: false })).setEncoding("utf8");
}

export async function readText({ headers, body }: HttpResponse): Promise<string> {
  const bytes = await (body instanceof Readable ? readBytes(body) : body);
  if (headers["content-encoding"] !== "gzip") return bytes.toString();
  const { gunzip } = await import("node:zlib");
  return (await promisify(gunzip)(bytes, { chunkSize: 256 * 1024 })).toString();
}

/** The body's whole lines: what follows the last line feed was cut off. */
export async function* readLines(response: HttpResponse): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of readChunks(response)) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines.filter((line) => line.trim() !== "");
  }
}

/** Every line of a text, however it is cut into chunks. A last line with no line feed counts only if the text ended well. */
export async function* splitLines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let unfinished = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    yield* lines;
  }
  if (unfinished !== "") yield unfinished;
}
