import type { Line } from "../render/line.ts";
import type { Terminal } from "../terminal.ts";
import type { Display } from "./display.ts";
import { Narrator } from "./narrator.ts";
import type { RunState } from "./run-state.ts";

const HEARTBEAT_MS = 30_000;
/** A write for each of thousands of lines wakes the reader thousands of times. */
const GATHER_MS = 50;

/** Lines that are never redrawn, for CI and files. */
export function plainDisplay(state: RunState, terminal: Pick<Terminal, "log">): Display {
  const narrator = new Narrator(state);
  let waiting: Line[] = [];
  let timer: NodeJS.Timeout | undefined;
  const log = (lines: readonly Line[] = []): void => {
    clearTimeout(timer);
    terminal.log([...waiting, ...lines]);
    [waiting, timer] = [[], undefined];
  };
  const heartbeat = setInterval(() => log(narrator.heartbeat(Date.now())), HEARTBEAT_MS);
  return {
    log,
    show: (event) => {
      waiting.push(...narrator.tell(event));
      timer ??= setTimeout(log, GATHER_MS);
    },
    stop: () => {
      clearInterval(heartbeat);
      log();
    },
  };
}
