import truncate from "cli-truncate";
import { createLogUpdate } from "log-update";
import { paint } from "../render/line.ts";
import type { Terminal } from "../terminal.ts";
import type { Display } from "./display.ts";
import type { RunState } from "./run-state.ts";
import { renderTree } from "./tree.ts";

const FRAME_MS = 125;

/** A tree that is redrawn in place. It draws by the clock, so a flood of events costs nothing more. */
export function liveDisplay(state: RunState, terminal: Terminal, screen: NodeJS.WriteStream): Display {
  // A hidden cursor would stay hidden if the process were killed.
  const update = createLogUpdate(screen, { showCursor: true });
  const colour = terminal.hasColour(screen);
  const draw = () => {
    // The cursor rests on a row of its own, and some terminals wrap at the last column.
    const lines = renderTree(state, Date.now(), Math.max(screen.rows - 1, 1));
    update(lines.map((line) => truncate(paint(line, colour), screen.columns - 1)).join("\n"));
  };
  const frames = setInterval(draw, FRAME_MS);
  return {
    show: () => {},
    log(lines) {
      update.clear();
      terminal.log(lines);
    },
    stop() {
      clearInterval(frames);
      update.clear();
    },
  };
}
