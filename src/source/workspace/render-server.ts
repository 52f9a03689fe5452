/**
 * Runs the programs that render in another process, so that it can be a container with none of the controller's
 * credentials. The two share one folder, at the same path, for the socket and the files that are rendered.
 */
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile, rm, writeFile } from "node:fs/promises";
import { createServer, type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { type ErrorCode, FairleadError, getMessage } from "../../core/errors.ts";
import { buildConfinement, explainNoConfinement } from "./confine.ts";
import { createMemoryGuard, type MemoryGuard } from "./memory.ts";
import { type ProgramExit, type ProgramName, type ProgramOptions, runProgram } from "./program.ts";

export interface ProgramRequest extends Pick<ProgramOptions, "cwd" | "env" | "maxBytes"> {
  readonly program: ProgramName;
  readonly args: readonly string[];
  /** The folders of this render: its scratch folder and its sources. */
  readonly folders: readonly string[];
}

type ProgramReply = { readonly exit: ProgramExit } | { readonly error: { code: ErrorCode; message: string } };

interface ProgramLimits {
  readonly isConfined: boolean;
  readonly memory: MemoryGuard | undefined;
}

export interface RenderServerOptions {
  /** The folder that it shares with one controller. */
  readonly folder: string;
  readonly onWarning?: (message: string) => void;
}

export interface RenderServer {
  /** Ends its programs, and stops listening. */
  stop(): Promise<void>;
}

const SOCKET = "render.sock";
/** The file with the key that a request needs. A confined program can reach the socket, but cannot read this. */
const KEY = "render.key";

export async function startRenderServer({ folder, onWarning }: RenderServerOptions): Promise<RenderServer> {
  const obstacle = await explainNoConfinement();
  if (obstacle) onWarning?.(`The kernel does not keep one render from the files of another: ${obstacle}.`);
  const limits = { isConfined: obstacle === undefined, memory: createMemoryGuard() };
  const key = randomUUID();
  const server = createServer(async (incoming, response) => {
    if (incoming.headers.authorization !== key) return void response.writeHead(403).end();
    if (incoming.method === "GET") return void response.end("{}");
    const closed = new AbortController();
    response.on("close", () => closed.abort());
    response.end(JSON.stringify(await answer(incoming, limits, closed.signal)));
  });
  try {
    // One that was killed has left both.
    await Promise.all([SOCKET, KEY].map((name) => rm(join(folder, name), { force: true })));
    await writeFile(join(folder, KEY), key, { mode: 0o600 });
    await once(server.listen(join(folder, SOCKET)), "listening");
  } catch (error) {
    throw new FairleadError("input", `The render server cannot listen in ${folder}: ${getMessage(error)}`);
  }
  return {
    async stop() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}

async function answer(
  incoming: IncomingMessage,
  { isConfined, memory }: ProgramLimits,
  signal: AbortSignal,
): Promise<ProgramReply> {
  try {
    const { program, args, folders, cwd, maxBytes, ...given } = (await json(incoming)) as ProgramRequest;
    const env = { ...given.env, PATH: process.env.PATH };
    const launcher = isConfined ? await buildConfinement(program, folders, env) : [];
    return { exit: await runProgram(program, args, { cwd, env, maxBytes, signal, launcher, memory }) };
  } catch (error) {
    return { error: { code: error instanceof FairleadError ? error.code : "failed", message: getMessage(error) } };
  }
}

/** Runs a program in the render server of this folder. An abort closes the connection, which ends the program. */
export async function runInRenderServer(
  folder: string,
  wanted: ProgramRequest,
  signal: AbortSignal | undefined,
): Promise<ProgramExit> {
  const reply = (await call(folder, wanted, signal)) as ProgramReply;
  if ("error" in reply) throw new FairleadError(reply.error.code, reply.error.message);
  return reply.exit;
}

/** Throws unless the render server of this folder answers. */
export async function pingRenderServer(folder: string, signal: AbortSignal | undefined): Promise<void> {
  await call(folder, undefined, signal);
}

async function call(folder: string, body: ProgramRequest | undefined, signal: AbortSignal | undefined) {
  try {
    const headers = { authorization: await readFile(join(folder, KEY), "utf8") };
    const options = { socketPath: join(folder, SOCKET), method: body ? "POST" : "GET", headers, agent: false, signal };
    return await new Promise((resolve, reject) => {
      // A reply that is cut short, or is a refusal, is no JSON.
      request(options, (response) => json(response).then(resolve, reject))
        .on("error", reject)
        .end(JSON.stringify(body));
    });
  } catch (cause) {
    signal?.throwIfAborted();
    const message = `The render server in ${folder} does not answer. It may be restarting, or have run out of memory.`;
    throw new FairleadError("failed", message, { cause });
  }
}
