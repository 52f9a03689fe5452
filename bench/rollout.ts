import { setTimeout as sleep } from "node:timers/promises";
import { ANNOTATIONS, APPLICATIONS } from "../src/argo/api/names.ts";
import { parseRolloutState } from "../src/argo/api/rollout.ts";
import { withAnnotations } from "../src/core/app.ts";
import { getText } from "../src/core/json.ts";
import type { KubeObject } from "../src/core/object.ts";
import { connect } from "../src/kube/connect.ts";
import { createRepository } from "../test/support/git.ts";
import { buildApplication, buildFolders, listIndexes } from "./fleet/apps.ts";
import { startMeter } from "./fleet/meter.ts";
import { startReplica } from "./fleet/replica.ts";
import { prepareServer } from "./fleet/setup.ts";
import { waitUntil } from "./fleet/wait.ts";
import type { Results } from "./report.ts";
import { onFreshServer } from "./scenarios.ts";

export const CHAIN = "A chain of 50 Applications";
const LENGTH = 50;
/** Longer than the interval at which an app that is OutOfSync is compared again. */
const HELD_FOR = 150_000;

/** When a watch first showed each Application to have started a sync of a commit, and to have passed it. */
class Timeline {
  readonly #times = new Map<string, number>();

  record(application: KubeObject): void {
    const { passed, held } = parseRolloutState(application) ?? {};
    const events = {
      started: getText(application, "operation", "sync", "revision"),
      passed: passed?.isCurrent ? passed.revisions[0] : undefined,
      held: held?.revisions[0],
    };
    for (const [event, commit] of Object.entries(events)) {
      const key = `${application.metadata.name} ${event} ${commit}`;
      if (!this.#times.has(key)) this.#times.set(key, performance.now());
    }
  }

  find(index: number, event: "started" | "passed" | "held", commit: string): number | undefined {
    return this.#times.get(`app-${index} ${event} ${commit}`);
  }
}

/** One commit changes each of 50 Applications, of which each depends on the one before. The first holds them at first. */
export function chain(results: Results): Promise<void> {
  return onFreshServer(0, async (server) => {
    const indexes = listIndexes(LENGTH);
    const repository = await createRepository();
    const commit = (edit: string): Promise<string> => repository.commit(buildFolders(indexes, edit));
    const declare = (index: number, soak = "0"): KubeObject =>
      withAnnotations(buildApplication(index, repository.url), {
        [ANNOTATIONS.dependsOn]: index > 0 ? `app-${index - 1}` : "",
        [ANNOTATIONS.soak]: soak,
      });
    const first = await commit("");
    await prepareServer(server, indexes);
    await server.admin.applyAll(indexes.map((index) => declare(index)));

    const [timeline, ending] = [new Timeline(), new AbortController()];
    const cluster = await connect({ kubeconfig: server.kubeconfig });
    const collection = { api: APPLICATIONS, namespace: "fairlead" };
    void cluster.watch(collection, (event) => event.type === "changed" && timeline.record(event.object), ending.signal);
    const replica = startReplica(server, { flags: ["--poll", "2s"] });
    const measure = async (step: string, work: () => Promise<unknown>): Promise<void> => {
      const meter = await startMeter(replica);
      const from = performance.now();
      await work();
      const seconds = (performance.now() - from) / 1000;
      results.add(`${CHAIN} / Fairlead / ${step}`, { seconds, ...(await meter.read()) });
    };
    try {
      await waitUntil(() => timeline.find(LENGTH - 1, "passed", first) !== undefined, 100);
      await server.admin.applyAll([declare(0, "1h")]);
      const second = await commit("!");
      await waitUntil(() => indexes.slice(1).every((index) => timeline.find(index, "held", second)), 100);
      await sleep(5000);
      await measure("held", () => sleep(HELD_FOR));
      await measure("roll out", async () => {
        await server.admin.applyAll([declare(0)]);
        await waitUntil(() => timeline.find(LENGTH - 1, "passed", second) !== undefined, 20);
      });
      const gaps = indexes.slice(1).map((index) => {
        const [opened = Number.NaN, started = Number.NaN] = [
          timeline.find(index - 1, "passed", second),
          timeline.find(index, "started", second),
        ];
        return (started - opened) / 1000;
      });
      for (const seconds of gaps) results.add(`${CHAIN} / Fairlead / gap`, { seconds });
      results.add(`${CHAIN} / Fairlead / longest gap`, { seconds: Math.max(...gaps) });
    } finally {
      ending.abort();
      cluster.close();
      await replica.stop();
      await repository.remove();
    }
  });
}
