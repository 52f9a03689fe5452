/** How three replicas share a fleet's first sync, against one that has it all. */
import { SECOND } from "../../src/core/units.ts";
import type { Results } from "../report.ts";
import { buildApplication, buildFolders, listIndexes, scaleCount } from "./apps.ts";
import { waitForFirstSync } from "./first-sync.ts";
import { createMeter, startMeter } from "./meter.ts";
import { runWithReplicas, startReplica } from "./replica.ts";
import { createRecorder, runWithFleet } from "./setup.ts";
import { waitUntilQuiet } from "./wait.ts";

export const REPLICATED = "3,000 Applications";

export const formatReplica = (index: number, count: number): string => `Replica ${index + 1} of ${count}`;

function measureShares(count: number, indexes: readonly number[], results: Results): Promise<void> {
  return runWithFleet(indexes, buildFolders(indexes), async (fleet) => {
    const users = await Promise.all(listIndexes(count).map((index) => fleet.server.addUser(String(index))));
    const replicas = users.map((user) => startReplica(user));
    await runWithReplicas(replicas, async () => {
      // They know of each other before there is an Application, so none takes more than its share at first.
      await Promise.all(replicas.map(({ started }) => started));
      const startedAt = performance.now();
      const members = await Promise.all(
        replicas.map(async (replica, index) => {
          await waitUntilQuiet(replica);
          const record = createRecorder(results, REPLICATED, formatReplica(index, count));
          record("idle", { seconds: (startedAt - replica.spawnedAt) / SECOND, ...(await createMeter(replica).read()) });
          return { replica, record, meter: await startMeter(replica) };
        }),
      );
      const from = performance.now();
      await fleet.server.admin.applyAll(indexes.map((index) => buildApplication(index, fleet.repository.url)));
      const seconds = ((await waitForFirstSync(fleet, replicas)) - from) / SECOND;
      for (const { replica, record, meter } of members) {
        await waitUntilQuiet(replica);
        record("first sync", { seconds, ...(await meter.read()), counts: { apps: replica.syncedAt.size } });
      }
    });
  });
}

export async function measureReplicas(scale: number, results: Results): Promise<void> {
  for (const count of [1, 3]) await measureShares(count, listIndexes(scaleCount(3000, scale)), results);
}
