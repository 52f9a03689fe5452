/** A long run of commits and drift, over which a replica's memory should stay flat. */
import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { MINUTE, SECOND } from "../../src/core/units.ts";
import type { Results } from "../report.ts";
import { buildApplication, buildFolders, listIndexes, OBJECTS_PER_APP, scaleCount } from "./apps.ts";
import { causeDrift, DRIFTED, requestRefresh } from "./changes.ts";
import { waitForFirstSync, waitUntilSettled } from "./first-sync.ts";
import { startMeter } from "./meter.ts";
import { type Replica, runWithReplicas, startReplica } from "./replica.ts";
import { createRecorder, type Fleet, runWithFleet } from "./setup.ts";
import { readResidentMegabytes } from "./usage.ts";
import { waitUntil, waitUntilQuiet } from "./wait.ts";

export const SOAK = "Soak of 200 Applications";
export const SOAK_KEY = `${SOAK} / Fairlead / commits and drift`;
/** The time between drifts. Every second one comes with a commit and a sample of the memory. */
const TICK = 5 * SECOND;

/** Draws a whole number below `limit`. A seed always gives the same one, so that runs can be compared. */
const draw = (seed: string, limit: number): number => Number.parseInt(hash("sha256", seed).slice(0, 8), 16) % limit;

async function churn(
  fleet: Fleet,
  replica: Replica,
  ticks: number,
): Promise<{ commit: string; memorySeries: number[] }> {
  const { length } = fleet.indexes;
  const from = performance.now();
  const memorySeries: number[] = [];
  let commit = fleet.firstCommit;
  for (let tick = 1; tick <= ticks; tick++) {
    await sleep(Math.max(0, from + tick * TICK - performance.now()));
    if (tick % 2 === 0) {
      memorySeries.push(readResidentMegabytes(replica.pid));
      const index = draw(`commit ${tick}`, length);
      commit = await fleet.repository.commit(buildFolders([index], `-${tick}`));
      await requestRefresh(fleet, index);
    }
    await causeDrift(fleet, { index: draw(`drift ${tick}`, length), item: draw(`item ${tick}`, OBJECTS_PER_APP) });
  }
  return { commit, memorySeries };
}

export function measureSoak(minutes: number, scale: number, results: Results): Promise<void> {
  const indexes = listIndexes(scaleCount(200, scale));
  const ticks = Math.round((minutes * MINUTE) / TICK);
  return runWithFleet(indexes, buildFolders(indexes), async (fleet) => {
    const { admin } = fleet.server;
    await admin.applyAll(indexes.map((index) => buildApplication(index, fleet.repository.url)));
    const replica = startReplica(fleet.server);
    await runWithReplicas([replica], async () => {
      await waitForFirstSync(fleet, [replica]);
      await waitUntilQuiet(replica);
      const meter = await startMeter(replica);
      const { commit, memorySeries } = await churn(fleet, replica, ticks);
      const counts = { apps: indexes.length, commits: memorySeries.length, drifts: ticks };
      const sample = { seconds: (ticks * TICK) / SECOND, ...(await meter.read()), counts, memorySeries };
      // Flat memory means nothing if the replica has given up its work.
      await waitUntil(
        async () => !(await admin.send("GET", "/api/v1/configmaps")).includes(`"${DRIFTED}"`),
        2 * SECOND,
      );
      await waitUntilSettled(fleet, commit);
      createRecorder(results, SOAK)("commits and drift", sample);
    });
  });
}

/** The median memory of the soak's last quarter, over that of its second. The first is left to warming up. */
export function computeGrowth(results: Results): number {
  const series = results.median(SOAK_KEY)?.memorySeries ?? [];
  const findMedian = (quarter: number): number => {
    const sorted = series
      .slice((series.length * (quarter - 1)) / 4, (series.length * quarter) / 4)
      .sort((a, b) => a - b);
    return sorted[Math.floor(sorted.length / 2)] ?? Number.NaN;
  };
  return findMedian(4) / findMedian(2);
}
