/** The first sync of a fleet, and the floor of its applies. */
import { getList, getText } from "../../src/core/json.ts";
import type { KubeObject } from "../../src/core/object.ts";
import { SECOND } from "../../src/core/units.ts";
import { onFreshServer } from "../scenarios.ts";
import { APPLICATIONS_PATH, formatName } from "./apps.ts";
import { createMeter } from "./meter.ts";
import type { Replica } from "./replica.ts";
import { type Fleet, prepareServer, type Recorder } from "./setup.ts";
import { waitForAll, waitUntilQuiet } from "./wait.ts";
import { openWatch } from "./watch.ts";

function isSettled(application: unknown, commit: string): boolean {
  const get = (...path: string[]) => getText(application, "status", ...path);
  return (
    get("sync", "revision") === commit &&
    get("sync", "status") === "Synced" &&
    get("health", "status") === "Healthy" &&
    get("operationState", "phase") === "Succeeded"
  );
}

/**
 * Waits until every app is Synced and Healthy at a commit, by one list and a watch from it. It gives the time at which
 * the last became so, or 0 if the list shows them all so.
 */
export async function waitUntilSettled({ server: { admin }, indexes }: Fleet, commit: string): Promise<number> {
  const isMatch = (application: unknown): boolean => isSettled(application, commit);
  const readPage = async (token: string): Promise<unknown> =>
    JSON.parse(await admin.send("GET", `${APPLICATIONS_PATH}?limit=500&continue=${encodeURIComponent(token)}`));
  let page = await readPage("");
  const from = getText(page, "metadata", "resourceVersion");
  const watch = await openWatch(admin, { path: APPLICATIONS_PATH, from, isMatch });
  try {
    const pending = new Set(indexes.map(formatName));
    while (page) {
      for (const each of getList(page, "items").filter(isMatch))
        pending.delete(getText(each, "metadata", "name") ?? "");
      const token = getText(page, "metadata", "continue");
      page = token && (await readPage(token));
    }
    return await waitForAll(pending, watch.findTime);
  } finally {
    watch.close();
  }
}

/** Gives the time at which all apps were Synced and Healthy. It follows the logs, as a watch would slow the fleet. */
export async function waitForFirstSync(fleet: Fleet, replicas: readonly Replica[]): Promise<number> {
  const findTime = (name: string) => replicas.map(({ syncedAt }) => syncedAt.get(name)).find(Boolean);
  const loggedAt = await waitForAll(fleet.indexes.map(formatName), findTime);
  return Math.max(loggedAt, await waitUntilSettled(fleet, fleet.firstCommit));
}

/** Measures a replica from its start. Its CPU and requests count until it is quiet, so that late Events are in them. */
export async function measureFirstSync(fleet: Fleet, replica: Replica, record: Recorder): Promise<void> {
  const seconds = ((await waitForFirstSync(fleet, [replica])) - replica.spawnedAt) / SECOND;
  await waitUntilQuiet(replica);
  record("first sync", { seconds, ...(await createMeter(replica).read()), counts: { apps: fleet.indexes.length } });
}

/** Measures the bare applies of some apps' objects, on a server of their own. */
export function measureFloor(
  indexes: readonly number[],
  objects: readonly KubeObject[],
  record: Recorder,
): Promise<void> {
  return onFreshServer(0, async (server) => {
    await prepareServer(server, indexes);
    const from = performance.now();
    await server.floor.applyAll(objects);
    record("first sync", { seconds: (performance.now() - from) / SECOND, requests: objects.length });
  });
}
