/** Waits that cost next to nothing, as the benchmark shares its cores with what it measures. */
import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../../src/core/units.ts";
import type { Replica } from "./replica.ts";
import { readCpuSeconds } from "./usage.ts";

const PATIENCE = 45 * MINUTE;
/** The share of a core below which a replica is idle. It still renews its Lease. */
const IDLE_LOAD = 0.05;
const QUIET_WITHIN = MINUTE;

export async function waitUntil(isDone: () => boolean | Promise<boolean>, every: number): Promise<void> {
  const deadline = performance.now() + PATIENCE;
  while (!(await isDone())) {
    if (performance.now() > deadline) throw new Error("The controller did not get there.");
    await sleep(every);
  }
}

/** Waits for `span` milliseconds, and tells whether the replica was idle in them. */
export async function checkIdle({ pid }: Replica, span: number): Promise<boolean> {
  const before = readCpuSeconds(pid);
  await sleep(span);
  return readCpuSeconds(pid) - before <= (IDLE_LOAD * span) / SECOND;
}

/** Waits for an idle second with no request. A replica that has none in a minute is measured as it is. */
export async function waitUntilQuiet(replica: Replica): Promise<void> {
  const deadline = performance.now() + QUIET_WITHIN;
  while (performance.now() < deadline) {
    if (!(await checkIdle(replica, SECOND / 2))) continue;
    const before = await replica.user.requests();
    if ((await checkIdle(replica, SECOND)) && (await replica.user.requests()) === before) return;
  }
  process.stderr.write("The controller has not become quiet.\n");
}

/** Waits until each name has a time, and gives the latest, so that the interval of the looks does not add to it. */
export async function waitForAll(
  names: Iterable<string>,
  findTime: (name: string) => number | undefined,
): Promise<number> {
  let latest = 0;
  for (const name of names) {
    await waitUntil(() => findTime(name) !== undefined, 50);
    latest = Math.max(latest, findTime(name) ?? 0);
  }
  return latest;
}
