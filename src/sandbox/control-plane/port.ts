import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { FairleadError } from "../../resource/errors.ts";

/** Below the ports that the system hands out and the node ports, so none takes ours while the API server restarts. */
const LOWEST = 20_000;
const HIGHEST = 29_999;
const TRIES = 100;

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}

/** Free a moment ago: the caller must be ready to find it taken. */
export async function freePort(): Promise<number> {
  for (let tries = 0; tries < TRIES; tries++) {
    const port = randomInt(LOWEST, HIGHEST + 1);
    if (await isFree(port)) return port;
  }
  throw new FairleadError("failed", `The sandbox cannot listen on 127.0.0.1 at a port from ${LOWEST} to ${HIGHEST}`);
}
