/** A commit to one app: until it is live, and until every app shows its revision. */
import { getText } from "../../src/core/json.ts";
import { SECOND } from "../../src/core/units.ts";
import { APPLICATIONS_PATH, buildFolders, formatName, pickSpread } from "./apps.ts";
import { requestRefresh, watchForValue } from "./changes.ts";
import { startMeter } from "./meter.ts";
import type { Replica } from "./replica.ts";
import type { Fleet, Recorder } from "./setup.ts";
import { waitForAll, waitUntilQuiet } from "./wait.ts";
import { openWatch } from "./watch.ts";

export async function measureCommits(fleet: Fleet, replica: Replica, runs: number, record: Recorder): Promise<void> {
  for (const [run, index] of pickSpread(fleet.indexes, runs).entries()) {
    const edit = `-${run}`;
    let commit = "";
    const isMatch = (application: unknown): boolean => getText(application, "status", "sync", "revision") === commit;
    const revisions = await openWatch(fleet.server.admin, { path: APPLICATIONS_PATH, isMatch });
    const live = await watchForValue(fleet, { index, item: 0 }, edit, replica.pause);
    const meter = await startMeter(replica);
    commit = await fleet.repository.commit(buildFolders([index], edit));

    const from = performance.now();
    await requestRefresh(fleet, index);
    const liveAt = await live.wait();
    const usage = await meter.read().finally(replica.resume);
    const pause = performance.now() - liveAt;
    record("commit", { seconds: (liveAt - from) / SECOND, ...usage });

    const shownAt = await waitForAll(fleet.indexes.map(formatName), revisions.findTime).finally(revisions.close);
    await waitUntilQuiet(replica);
    record("commit, all apps", {
      seconds: (Math.max(liveAt, shownAt - pause) - from) / SECOND,
      ...(await meter.read()),
    });
  }
}
