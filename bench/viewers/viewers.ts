/** A team that watches a large fleet through one `fairlead server`. */
import { setMaxListeners } from "node:events";
import { loadavg } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { CRDS } from "../../src/controller/install/crds.ts";
import { SECOND } from "../../src/core/units.ts";
import {
  APPLICATIONS_PATH,
  buildConfigMaps,
  buildNamespaces,
  formatName,
  listIndexes,
  pickSpread,
  scaleCount,
} from "../fleet/apps.ts";
import { startMeter } from "../fleet/meter.ts";
import { createRecorder, type Recorder } from "../fleet/setup.ts";
import type { Results } from "../report.ts";
import { onFreshServer } from "../scenarios.ts";
import type { BareClient } from "../server.ts";
import { launchBrowser, openList } from "./browser.ts";
import { buildSettings, buildSyncedApplication, formatUser } from "./objects.ts";
import { type PageServer, runWithPageServer } from "./process.ts";
import { openStream, signIn, type Viewer } from "./stream.ts";

export const VIEWED = "5,000 Applications, 50 viewers";
const USERS = listIndexes(50).map(formatUser);
/** How many apps have their own page open, and how many viewers each of those has. */
const OPEN_APPS = 5;
const VIEWERS_PER_APP = 4;
const LOADS = 5;
const CHANGES = 10;
/** How often some other app changes while the fleet is busy. */
const CHURN_EVERY = SECOND / 20;
const REST = 15 * SECOND;

interface Scene {
  readonly server: PageServer;
  readonly admin: BareClient;
  readonly indexes: readonly number[];
  readonly record: Recorder;
  /** Ends the viewers' streams. */
  readonly signal: AbortSignal;
}

/** Records what `work` costs the server, with the requests that it causes a moment later. */
async function measure<T>(
  { server, record }: Scene,
  step: string,
  work: () => Promise<T>,
  getSeconds?: (result: T) => number,
): Promise<T> {
  const meter = await startMeter(server);
  const from = performance.now();
  const result = await work();
  const seconds = getSeconds?.(result) ?? (performance.now() - from) / SECOND;
  await sleep(SECOND / 2);
  record(step, { seconds, ...(await meter.read()), counts: { load: Number(loadavg()[0]?.toFixed(1)) } });
  return result;
}

function patchStatus({ admin }: Scene, index: number, status: object): Promise<string> {
  return admin.send("PATCH", `${APPLICATIONS_PATH}/${formatName(index)}`, { status }, "application/merge-patch+json");
}

/** Runs `work` while one app after another goes out of sync, as after a commit that touches them all. */
async function runWithChurn(scene: Scene, work: () => Promise<void>): Promise<void> {
  const writes: Promise<unknown>[] = [];
  const timer = setInterval(() => {
    writes.push(patchStatus(scene, writes.length % scene.indexes.length, { sync: { status: "OutOfSync" } }));
  }, CHURN_EVERY);
  await work().finally(() => clearInterval(timer));
  await Promise.all(writes);
}

/** Makes an app Degraded, which puts it at the top of the list, and times that from before the write. */
async function measureChange(scene: Scene, step: string, index: number, viewers: readonly Viewer[]): Promise<void> {
  // The page shows as one the causes that differ only in a name or a number.
  const word = String(index).replace(/\d/g, (digit) => "klmnopqrst".charAt(Number(digit)));
  const message = `The ${step} has broken ${word}.`;
  const change = async (): Promise<number> => {
    const arrivals = Promise.all(viewers.map((viewer) => viewer.waitFor(message)));
    const from = Date.now();
    await patchStatus(scene, index, { health: { status: "Degraded", message } });
    return (Math.max(...(await arrivals)) - from) / SECOND;
  };
  await measure(scene, step, change, (seconds) => seconds);
}

async function measureTeam(scene: Scene): Promise<void> {
  const { server, indexes, signal } = scene;
  const open = (path: string, token: string) => openStream(server.url, path, token, signal);
  const [own = "", ...others] = USERS;
  const ownToken = await signIn(server.url, own);
  // The server has listed every Application once it can answer this.
  await measure(scene, "first list", () => open("apps", ownToken));

  const tokens: string[] = [];
  const lists = await measure(scene, "49 open the list", async () => {
    for (const user of others) tokens.push(await signIn(server.url, user));
    return Promise.all(tokens.map((token) => open("apps", token)));
  });

  const openApps = pickSpread(indexes, OPEN_APPS);
  const openPages = (turn: number) =>
    Promise.all(
      openApps.map((index, place) =>
        open(`application/fairlead/${formatName(index)}`, tokens[turn * OPEN_APPS + place] ?? ""),
      ),
    );
  const turns = listIndexes(VIEWERS_PER_APP).slice(1);
  const firstPages = await measure(scene, "5 open an app each", () => openPages(0));
  const laterPages = await measure(scene, "15 open the same apps", () => Promise.all(turns.map(openPages)));

  const browser = await launchBrowser();
  try {
    const load = () =>
      measure(
        scene,
        "list in the browser",
        () => openList(browser, server.url, ownToken),
        ({ seconds }) => seconds,
      );
    for (let turn = 1; turn < LOADS; turn++) await (await load()).close();
    const everyone = [...lists, await load()];
    for (const index of pickSpread(indexes, CHANGES)) await measureChange(scene, "change", index, everyone);
    for (const [place, index] of openApps.entries()) {
      const pages = [firstPages, ...laterPages].flatMap((each) => each[place] ?? []);
      await measureChange(scene, "change of an open app", index, [...everyone, ...pages]);
    }
    await measure(scene, "rest", () => sleep(REST));
    await runWithChurn(scene, async () => {
      for (const index of pickSpread(indexes, CHANGES))
        await measureChange(scene, "change in a busy fleet", index, everyone);
    });
  } finally {
    await browser.close();
  }
}

export function measureViewers(scale: number, results: Results): Promise<void> {
  return onFreshServer(0, async (cluster) => {
    const { admin } = cluster;
    const indexes = listIndexes(scaleCount(5000, scale));
    await admin.applyAll([...CRDS, ...buildNamespaces(indexes)]);
    // The CRDs become served.
    await sleep(3 * SECOND);
    const objects = pickSpread(indexes, OPEN_APPS).flatMap((index) => buildConfigMaps(index));
    await admin.applyAll([...buildSettings(USERS), ...objects, ...indexes.map(buildSyncedApplication)]);
    const leaving = new AbortController();
    const { signal } = leaving;
    setMaxListeners(0, signal);
    const record = createRecorder(results, VIEWED);
    await runWithPageServer(cluster, (server) =>
      measureTeam({ server, admin, indexes, record, signal }).finally(() => leaving.abort()),
    );
  });
}
