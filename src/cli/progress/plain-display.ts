import type { Terminal } from "../terminal.ts";
import type { Display } from "./display.ts";
import { Narrator } from "./narrator.ts";
import type { RunState } from "./run-state.ts";

const HEARTBEAT_MS = 30_000;

/** Lines that are never redrawn, for CI and files. */
export function plainDisplay(state: RunState, terminal: Pick<Terminal, "log">): Display {
  const narrator = new Narrator(state);
  const heartbeat = setInterval(() => terminal.log(narrator.heartbeat(Date.now())), HEARTBEAT_MS);
  return {
    show: (event) => terminal.log(narrator.tell(event)),
    log: (lines) => terminal.log(lines),
    stop: () => clearInterval(heartbeat),
  };
}
