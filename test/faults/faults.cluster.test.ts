import { once } from "node:events";
import { describe, expect } from "vitest";
import { Limiter } from "../../src/core/limiter.ts";
import { actionsOf, eventually, TestApp, test } from "../support/app.ts";
import { GATED, hook, job } from "../support/objects.ts";
import type { ProxiedRequest } from "../support/proxy.ts";
import { LOCK } from "../support/record.ts";
import {
  DELETION,
  finish,
  isWrite,
  play,
  randomFrom,
  type Scenario,
  type Stage,
  UPGRADE,
  undisturbed,
} from "./scenario.ts";

/** Runs mostly wait for controllers, but too many at once would starve their locks' renewals. */
const limit = new Limiter(12);
const LONG = 240_000;

/** Kills a run at its write of this index, and then runs it again. Gives the write, if the run had that many. */
async function killAndRerun(scenario: Scenario, stage: Stage, index: number, moment: string) {
  const { app, proxy, client } = stage;
  const passed: ProxiedRequest[] = [];
  let fatal: ProxiedRequest | undefined;
  const death = new AbortController();
  const killed = once(death.signal, "abort");
  proxy.intercept((request) => {
    if (fatal) return { status: 503 };
    if (!isWrite(request)) return undefined;
    if (passed.length < index) return void passed.push(request);
    fatal = request;
    death.abort();
    if (moment === "before") return { status: 503 };
    passed.push(request);
    return "lose-reply";
  });
  const run = scenario.run(app, client).catch(() => undefined);
  await Promise.race([killed, run]);
  client.close();
  await run;
  await eventually(() => expect(passed.filter(({ answer }) => !answer)).toEqual([]));
  // It stands for the 15 s in which the lock would expire.
  await app.remove(LOCK);
  // A sync that has recorded its success is over. One more would be a new operation, in which every hook is due.
  const status = await app.status();
  if (status?.revision === 2 && status.outcome === "succeeded") return fatal;
  // A proxy of its own, so that nothing which the dead run had sent can get through late.
  const second = await app.proxied();
  await finish(scenario, { app, client: second.client });
  proxy.requests.push(...second.proxy.requests);
  return fatal;
}

describe.for([
  ["an upgrade", UPGRADE],
  ["a delete", DELETION],
])("%s", { concurrent: true }, ([, scenario]) => {
  test("that is undisturbed starts each hook once, and leaves only what it should", { timeout: LONG }, async ({
    admin,
  }) => {
    const { state } = await undisturbed(admin, scenario);
    expect(state.starts).toEqual(scenario.hooks.map((name) => [name, 1]));
    const left = scenario === UPGRADE ? ["settings", "fairlead.shop", "default", "web", "smoke-postsync"] : ["default"];
    expect(state.objects.map(({ name }) => name)).toEqual(left);
  });

  test.for(["before", "after"])(
    "ends the same when killed %s each write in turn",
    { timeout: LONG },
    async (moment, { admin, expect }) => {
      const expected = await undisturbed(admin, scenario);
      const kill = async (index: number) => {
        let fatal: ProxiedRequest | undefined;
        const { state } = await play(new TestApp(admin), scenario, async (stage) => {
          fatal = await killAndRerun(scenario, stage, index, moment);
        });
        expect.soft(state, `write ${index}, ${fatal?.method} ${fatal?.path}`).toEqual(expected.state);
        return fatal;
      };
      const fatal = await Promise.all(
        Array.from({ length: expected.writes }, (_, index) => limit.add(() => kill(index))),
      );
      // Saves of the record that overlap are merged, so a run may have a write or two fewer.
      expect(fatal.filter(Boolean).length).toBeGreaterThanOrEqual(expected.writes - 2);
    },
  );

  /** One run must get through these faults, with no rerun. `inject` gives how many there were. */
  async function expectToSurvive(admin, inject: (stage: Stage) => () => number) {
    const expected = await undisturbed(admin, scenario);
    const { state } = await limit.add(() =>
      play(new TestApp(admin), scenario, async (stage) => {
        const count = inject(stage);
        await finish(scenario, stage);
        expect(count()).toBeGreaterThan(0);
      }),
    );
    expect(state).toEqual(expected.state);
  }

  test("ends the same when the first reply to every write is lost", { timeout: LONG }, ({ admin }) =>
    expectToSurvive(admin, ({ proxy }) => {
      const seen = new Set<string>();
      proxy.intercept((request) => {
        // A save of the record that is tried again has the same data, over a newer version.
        const { data } = request.method === "PUT" ? JSON.parse(request.body) : {};
        const key = JSON.stringify([request.method, request.path, data]);
        if (!isWrite(request) || seen.has(key)) return undefined;
        seen.add(key);
        return "lose-reply";
      });
      return () => seen.size;
    }),
  );

  test.for([1, 2, 3])(
    "ends the same among answers of 429 and 5xx, with seed %i",
    { timeout: LONG },
    (seed, { admin }) =>
      expectToSurvive(admin, ({ proxy }) => {
        const random = randomFrom(seed);
        const failed = new Set<string>();
        let count = 0;
        proxy.intercept(({ method, path }) => {
          // Never twice in a row, so that no seed can use up a request's tries.
          if (failed.delete(method + path) || random() > 0.3) return undefined;
          failed.add(method + path);
          count++;
          return { status: [429, 500, 502, 503, 504][Math.floor(random() * 5)] };
        });
        return () => count;
      }),
  );

  test.for([1, 2])("ends the same when its watches are dropped, with seed %i", { timeout: LONG }, (seed, { admin }) =>
    expectToSurvive(admin, ({ app, proxy }) => {
      const random = randomFrom(seed);
      let count = 0;
      const drop = () => {
        count += proxy.openWatches;
        proxy.dropWatches();
      };
      proxy.intercept((request) => void (isWrite(request) && drop()));
      const timer = setInterval(() => random() < 0.2 && drop(), 100);
      app.afterwards(() => clearInterval(timer));
      return () => count;
    }),
  );
});

test.concurrent("a Job that ends and removes itself just as the rerun looks for it is not started again", async ({
  app,
}) => {
  const objects = [hook("PreSync", job("migrate", GATED, { ttlSecondsAfterFinished: 0 }))];
  const stop = new AbortController();
  const first = app.trySync(objects, { signal: stop.signal });
  await app.find("Job/migrate");
  stop.abort();
  await first;

  const { proxy, client } = await app.proxied();
  const isUnderWay = () => app.events.some(({ type }) => type === "started");
  proxy.intercept(async ({ method, path }) => {
    if (!isUnderWay() || method !== "GET" || !path.endsWith("/jobs/migrate")) return undefined;
    proxy.intercept(undefined);
    await app.release("migrate");
    await eventually(async () => expect(await app.get("Job/migrate")).toBeUndefined());
    await eventually(async () => expect((await app.list("Event")).map(({ reason }) => reason)).toContain("Completed"));
  });
  expect(actionsOf(await app.trySync(objects, { client, timeout: 30_000 }))).toEqual({ "Job/migrate": "resumed" });
});

test("a hook that runs and deletes itself while its reply is lost is not started again", async ({ app }) => {
  const { proxy, client } = await app.proxied();
  const isStart = (request: ProxiedRequest) => isWrite(request) && request.path.endsWith("/jobs/migrate");
  const hasGone = async () => {
    expect(await app.list("Event")).toContainEqual(expect.objectContaining({ reason: "Completed" }));
    expect(await app.get("Job/migrate")).toBeUndefined();
  };
  let isLost = false;
  proxy.intercept(async (request) => {
    if (!request.path.endsWith("/jobs/migrate")) return undefined;
    if (isLost) return void (await eventually(hasGone));
    isLost = isStart(request);
    return isLost ? "lose-reply" : undefined;
  });
  await app.sync([hook("PreSync", job("migrate", {}, { ttlSecondsAfterFinished: 0 }))], { client });
  expect(proxy.requests.filter(isStart)).toHaveLength(1);
});
