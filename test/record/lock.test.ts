import { once } from "node:events";
import { expect, test, vi } from "vitest";
import { ApiError } from "../../src/kube/errors.ts";
import { Lock } from "../../src/record/lock.ts";

const APP = { name: "web", namespace: "shop" };
const NEVER = new AbortController().signal;

/** A server that holds another run's Lease, and a clock that moves only while the lock polls. Renewals never come due. */
function setUp(renewedAt: number, onPoll = (_lease) => {}) {
  const spec = { holderIdentity: "other", renewTime: new Date(renewedAt).toISOString() };
  const lease = { metadata: { resourceVersion: "1" }, spec };
  const time = { now: 0, asleep: 0 };
  const cluster = {
    now: () => time.now,
    create: () => Promise.reject(new ApiError(409, "AlreadyExists", "it exists")),
    get: async () => structuredClone(lease),
    update: async (_api, taken) => taken,
    delete: async () => true,
  };
  const clock = {
    now: () => time.now,
    wallNow: () => time.now + time.asleep,
    sleep: async (delay: number, signal?: AbortSignal) => {
      if (signal) return once(signal, "abort");
      time.now += delay;
      onPoll(lease);
    },
  };
  return { time, acquire: () => Lock.acquire({ cluster, app: APP, holder: "me" }, () => {}, undefined, clock) };
}

test.for([
  ["at once if it expired long ago", -60_000, 0],
  ["when it expires, with slack for the clocks", -10_000, 8250],
  ["after one period if it is not renewed, whatever time it shows", 3_600_000, 15_000],
])("another run's lock is taken %s", async ([, renewedAt, waited]) => {
  const { time, acquire } = setUp(renewedAt);
  await (await acquire()).release(NEVER);
  expect(time.now).toBe(waited);
});

test("a lock that is renewed is not taken", async () => {
  const { acquire } = setUp(0, (lease) => Object.assign(lease.metadata, { resourceVersion: "2" }));
  await expect(acquire()).rejects.toMatchObject({ code: "locked" });
});

test("nothing is written after the machine has slept through the lock's term", async () => {
  const giveUp = new AbortController();
  const { time, acquire } = setUp(-60_000, () => giveUp.abort(new Error("gave up")));
  const lock = await acquire();
  const write = vi.fn(async () => "written");
  expect(await lock.guard(write, giveUp.signal)).toBe("written");
  time.asleep = 10_000;
  await expect(lock.guard(write, giveUp.signal)).rejects.toThrow("gave up");
  expect(write).toHaveBeenCalledTimes(1);
  await lock.release(NEVER);
});
