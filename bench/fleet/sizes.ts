/** One replica's everyday events, in fleets of several sizes. */
import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../../src/core/units.ts";
import type { Results } from "../report.ts";
import { buildApplication, buildConfigMaps, buildFolders, listIndexes, scaleCount } from "./apps.ts";
import { measureCommits } from "./commit.ts";
import { measureFirstSync, measureFloor } from "./first-sync.ts";
import { measureHeals } from "./heal.ts";
import { startMeter } from "./meter.ts";
import { runWithReplicas, startReplica } from "./replica.ts";
import { measureRestart } from "./restart.ts";
import { createRecorder, runWithFleet } from "./setup.ts";

export const SIZES = [200, 1000, 10_000] as const;

export interface SizeOptions {
  readonly scale: number;
  /** How long requests at rest are counted. 0 leaves that out. */
  readonly restSeconds: number;
}

export function formatFleet(size: number): string {
  return size === 1 ? "1 Application" : `${size.toLocaleString("en-US")} Applications`;
}

async function measureSize(
  size: number,
  commits: number,
  { scale, restSeconds }: SizeOptions,
  results: Results,
): Promise<void> {
  const indexes = listIndexes(scaleCount(size, scale));
  const record = createRecorder(results, formatFleet(size));
  const objects = indexes.flatMap((index) => buildConfigMaps(index));
  if (size > 1) await measureFloor(indexes, objects, createRecorder(results, formatFleet(size), "Floor"));
  await runWithFleet(indexes, buildFolders(indexes), async (fleet) => {
    await fleet.server.admin.applyAll(indexes.map((index) => buildApplication(index, fleet.repository.url)));
    const replica = startReplica(fleet.server);
    await runWithReplicas([replica], async () => {
      await measureFirstSync(fleet, replica, record);
      await measureCommits(fleet, replica, commits, record);
      await measureHeals(fleet, replica, record);
      if (restSeconds === 0) return;
      const meter = await startMeter(replica);
      await sleep(restSeconds * SECOND);
      record("rest", { seconds: restSeconds, ...(await meter.read()) });
    });
    if (size > 1) await measureRestart(fleet, record);
  });
}

/** Measures 200 and 1,000 apps. A fleet of one comes first, to show what a commit costs the app that it touches. */
export async function measureFleets(options: SizeOptions, results: Results): Promise<void> {
  for (const size of [1, 200]) await measureSize(size, 5, { ...options, restSeconds: 0 }, results);
  await measureSize(1000, 5, options, results);
}

export function measureHugeFleet(options: SizeOptions, results: Results): Promise<void> {
  return measureSize(10_000, 3, options, results);
}
