/** The sockets to one server. HTTP/1.1 is loaded only for a server that chooses it. */
import { type ClientHttp2Session, type ClientHttp2Stream, connect, constants } from "node:http2";
import type { Socket } from "node:net";
import { Readable } from "node:stream";
import { TLSSocket } from "node:tls";
import { onAbort, raceAbort } from "../../core/abort.ts";
import type { Http1Pool } from "./http1-pool.ts";
import type { HttpRequest, HttpResponse } from "./message.ts";

const MEBIBYTE = 1024 * 1024;
/** What the protocol advises a server to allow at least, and so what to assume until it says. */
const ASSUMED_STREAM_LIMIT = 100;
const SILENT_PERIODS_TO_DEATH = 3;

/** Calls back as a body ends, with an error if it is cut short. Node ends such a stream as if it were complete. */
function onBodyEnd(stream: ClientHttp2Stream, done: (error?: Error) => void): void {
  let isWhole = false;
  const cutShort = () => done(new Error("the connection closed before the answer was complete"));
  stream.on("end", () => {
    isWhole = !stream.rstCode;
    if (isWhole) done();
    else cutShort();
  });
  stream.on("error", done);
  stream.on("close", () => isWhole || cutShort());
}

/** A body in one piece. A stream of its own would cost more than a small answer does. */
function collectBody(stream: ClientHttp2Stream): Promise<Buffer> {
  const chunks: Buffer[] = [];
  stream.on("data", (chunk) => chunks.push(chunk));
  const body = new Promise<Buffer>((resolve, reject) =>
    onBodyEnd(stream, (error) => (error ? reject(error) : resolve(Buffer.concat(chunks)))),
  );
  // It may fail before its reader has come.
  body.catch(() => {});
  return body;
}

/** A body as it arrives. Destroying it cancels the request. */
function streamBody(stream: ClientHttp2Stream): Readable {
  const body = new Readable({ read: () => {} }).on("error", () => {});
  stream.on("data", (chunk) => body.push(chunk));
  onBodyEnd(stream, (error) => (error ? body.destroy(error) : body.push(null)));
  body.once("close", () => stream.closed || stream.readableEnded || stream.close(constants.NGHTTP2_CANCEL));
  return body;
}

/** One HTTP/2 connection. It keeps the process alive only while it carries a request. */
class Http2Connection {
  readonly #session: ClientHttp2Session;
  readonly #socket: Socket;
  #streamLimit = ASSUMED_STREAM_LIMIT;
  #streams = 0;

  constructor(origin: string, socket: Socket, pingPeriod: number) {
    this.#socket = socket;
    // With the default 64 KiB windows a big list would cost a round trip for each, and the default 10 MB of session
    // memory is less than a full queue of large objects.
    this.#session = connect(origin, {
      createConnection: () => socket,
      settings: { enablePush: false, initialWindowSize: 8 * MEBIBYTE },
      maxSessionMemory: 1024,
    });
    this.#session.once("connect", () => this.usable && this.#session.setLocalWindowSize(32 * MEBIBYTE));
    this.#session.on("remoteSettings", ({ maxConcurrentStreams = ASSUMED_STREAM_LIMIT }) => {
      this.#streamLimit = Math.max(maxConcurrentStreams, 1);
    });
    // Each open stream gets the error too.
    this.#session.on("error", () => {});
    this.#session.unref();
    this.#dropWhenDead(pingPeriod);
  }

  /** False once either side has said GOAWAY. Requests that the server had taken still finish. */
  get usable(): boolean {
    return !this.#session.closed && !this.#session.destroyed;
  }

  /** Whether it can take another request. Past the server's limit Node would queue one, perhaps behind endless watches. */
  get hasRoom(): boolean {
    return this.usable && this.#streams < this.#streamLimit;
  }

  send({ method, path, headers, body, streaming, signal }: HttpRequest): Promise<HttpResponse> {
    return new Promise((resolve, reject) => {
      const stream = this.#session.request({ ":method": method, ":path": path, ...headers }, { endStream: !body });
      if (this.#streams++ === 0) this.#session.ref();
      const unlink = onAbort(signal, () => stream.close(constants.NGHTTP2_CANCEL));
      stream.on("error", reject);
      let answered = false;
      stream.once("response", (answer) => {
        answered = true;
        resolve({
          status: answer[":status"] ?? 0,
          headers: answer,
          body: (streaming ? streamBody : collectBody)(stream),
        });
      });
      stream.once("close", () => {
        unlink();
        if (--this.#streams === 0) this.#session.unref();
        if (!answered) reject(new Error("the connection closed before the answer"));
      });
      if (body) stream.end(body);
    });
  }

  /** Lets open requests finish, then closes. */
  retire(): void {
    this.#session.close();
  }

  /** Drops a silent connection. It counts periods, so that a busy or suspended process does not blame the server. */
  #dropWhenDead(period: number): void {
    let bytesRead = 0;
    let silentPeriods = 0;
    const timer = setInterval(() => {
      if (this.#session.destroyed) return;
      silentPeriods = this.#streams > 0 && this.#socket.bytesRead === bytesRead ? silentPeriods + 1 : 0;
      bytesRead = this.#socket.bytesRead;
      if (silentPeriods === 1) this.#session.ping(() => {});
      if (silentPeriods < SILENT_PERIODS_TO_DEATH) return;
      this.#session.destroy(new Error("the connection went silent"));
      this.#socket.destroy();
    }, period).unref();
    this.#socket.once("close", () => clearInterval(timer));
  }
}

/** Opens a socket to the server, and offers these protocols on it. */
type Dial = (protocols: readonly string[]) => Promise<Socket>;

/** The connections to one server: as few HTTP/2 ones as its stream limit allows, or HTTP/1.1 if it chooses that. */
export class Transport {
  readonly #server: URL;
  readonly #pingPeriod: number;
  readonly #dial: Dial;
  #http2: Http2Connection[] = [];
  #http1: Http1Pool | undefined;
  #connecting: Promise<void> | undefined;

  constructor(server: string, pingPeriod: number, dial: Dial) {
    this.#server = new URL(server);
    this.#pingPeriod = pingPeriod;
    this.#dial = dial;
  }

  async send(request: HttpRequest): Promise<HttpResponse> {
    for (;;) {
      request.signal.throwIfAborted();
      const carrier = this.#carrier;
      if (carrier) return carrier.send(request);
      await raceAbort(this.open(), request.signal);
    }
  }

  /** Opens a connection, unless one has room or is being opened. */
  async open(): Promise<void> {
    if (this.#carrier) return;
    this.#connecting ??= this.#connect().finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  /** Closes connections as their requests finish. Idle HTTP/1.1 sockets time out by themselves. */
  retire(): void {
    for (const connection of this.#http2) connection.retire();
  }

  get #carrier(): Http1Pool | Http2Connection | undefined {
    return this.#http1 ?? this.#http2.find((connection) => connection.hasRoom);
  }

  async #connect(): Promise<void> {
    const socket = await this.#dial(["h2", "http/1.1"]);
    if (socket instanceof TLSSocket && socket.alpnProtocol === "h2") {
      const connection = new Http2Connection(this.#server.origin, socket, this.#pingPeriod);
      if (!connection.usable) throw new Error("the connection closed before the answer");
      this.#http2 = [...this.#http2.filter(({ usable }) => usable), connection];
    } else {
      const { Http1Pool } = await import("./http1-pool.ts");
      this.#http1 = new Http1Pool(this.#server.host, socket, () => this.#dial(["http/1.1"]));
    }
  }
}
