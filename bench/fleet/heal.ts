/** The healing of one ConfigMap. CPU and requests count until the replica is quiet again. */
import { SECOND } from "../../src/core/units.ts";
import { pickSpread } from "./apps.ts";
import { causeDrift, watchForValue } from "./changes.ts";
import { startMeter } from "./meter.ts";
import type { Replica } from "./replica.ts";
import type { Fleet, Recorder } from "./setup.ts";
import { waitUntilQuiet } from "./wait.ts";

const RUNS = 5;

export async function measureHeals(fleet: Fleet, replica: Replica, record: Recorder): Promise<void> {
  // An app that drifts again is healed only after a back-off.
  for (const index of new Set(pickSpread(fleet.indexes, RUNS))) {
    const id = { index, item: 1 };
    const healed = await watchForValue(fleet, id, "");
    const meter = await startMeter(replica);
    const from = performance.now();
    await causeDrift(fleet, id);
    const seconds = ((await healed.wait()) - from) / SECOND;
    await waitUntilQuiet(replica);
    record("heal", { seconds, ...(await meter.read()) });
  }
}
