/** A new replica that takes over a fleet which is in sync. */
import { SECOND } from "../../src/core/units.ts";
import { createMeter } from "./meter.ts";
import { type Replica, runWithReplicas, startReplica } from "./replica.ts";
import type { Fleet, Recorder } from "./setup.ts";
import { checkIdle, waitUntil, waitUntilQuiet } from "./wait.ts";

const IDLE_SPAN = 250;
/** The least and the most time between scrapes. One costs a large fleet's replica a series for each app. */
const SCRAPE_GAP = { least: 2 * SECOND, most: 15 * SECOND };

/** Adds up the series of a Prometheus metric that match every pattern. */
function sumSeries(metrics: string, name: string, ...patterns: RegExp[]): number {
  return metrics
    .split("\n")
    .filter((line) => line.startsWith(`${name}{`) && patterns.every((pattern) => pattern.test(line)))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(" "))), 0);
}

/** Counts anyone's writes to a resource in the API server's metrics. A dry run is not a write. */
function countWrites(metrics: string, resource: string): number {
  const verbs = /verb="(APPLY|PATCH|PUT|POST|DELETE)"/;
  return sumSeries(metrics, "apiserver_request_total", new RegExp(`[{,]resource="${resource}"`), verbs, /dry_run=""/);
}

/** Gives the time by which a replica had made `count` comparisons. It scrapes when the replica falls idle, or rarely. */
async function waitForComparisons(replica: Replica, url: string, count: number): Promise<number> {
  let [busyAt, scrapedAt] = [performance.now(), performance.now() - SCRAPE_GAP.least];
  await waitUntil(async () => {
    const isIdle = await checkIdle(replica, IDLE_SPAN);
    if (!isIdle) busyAt = performance.now();
    if (performance.now() - scrapedAt < (isIdle ? SCRAPE_GAP.least : SCRAPE_GAP.most)) return false;
    const metrics = await (await fetch(`${url}/metrics`)).text();
    scrapedAt = performance.now();
    if (sumSeries(metrics, "fairlead_comparison_duration_seconds_count") >= count) return true;
    busyAt = scrapedAt;
    return false;
  }, 0);
  return busyAt;
}

/** Measures a new replica. The one before it must have stopped. */
export async function measureRestart({ server, indexes }: Fleet, record: Recorder): Promise<void> {
  const [requests, before] = [await server.requests(), await server.admin.send("GET", "/metrics")];
  const replica = startReplica(server, { flags: ["--listen", "127.0.0.1:0"] });
  const meter = createMeter(replica, { requests });
  const toSeconds = (time: number): number => (time - replica.spawnedAt) / SECOND;
  await runWithReplicas([replica], async () => {
    const url = (await replica.started) ?? "";
    await waitUntil(async () => (await fetch(`${url}/readyz`, { method: "HEAD" })).ok, 20);
    replica.pause();
    const readyAt = performance.now();
    record("restart, ready", { seconds: toSeconds(readyAt), ...(await meter.read().finally(replica.resume)) });
    const pause = performance.now() - readyAt;

    const seconds = toSeconds((await waitForComparisons(replica, url, indexes.length)) - pause);
    await waitUntilQuiet(replica);
    const after = await server.admin.send("GET", "/metrics");
    const count = (resource: string): number => countWrites(after, resource) - countWrites(before, resource);
    const counts = {
      "object writes": count("configmaps"),
      "Application writes": count("applications"),
      "record writes": count("secrets"),
    };
    if (countWrites(before, "configmaps") === 0) throw new Error("The API server's metrics do not show writes.");
    record("restart, all compared", { seconds, ...(await meter.read()), counts });
  });
}
