import type { SyncEvent } from "../../index.ts";
import type { Line } from "../render/line.ts";

/** Shows a run's progress on standard error. */
export interface Display {
  /** Called once the run's state has taken the event. */
  show(event: SyncEvent): void;
  /** Writes lines that stay. */
  log(lines: readonly Line[]): void;
  stop(): void;
}
