import { setImmediate as settle } from "node:timers/promises";
import { expect, test } from "vitest";
import { AdaptiveLimiter } from "../../src/kube/rest-client.ts";

const { signal } = new AbortController();

/** How many calls the queue lets in at once. */
async function widthOf(queue: AdaptiveLimiter): Promise<number> {
  const controller = new AbortController();
  const entering = Array.from({ length: 100 }, () => queue.enter(controller.signal).catch(() => undefined));
  await settle();
  controller.abort();
  const admitted = (await Promise.all(entering)).filter((leave) => leave !== undefined);
  for (const leave of admitted) leave();
  return admitted.length;
}

test("halves once for a burst of refusals, and recovers no further than its bound", async () => {
  const queue = new AdaptiveLimiter();
  expect(await widthOf(queue)).toBe(48);
  for (let refusals = 0; refusals < 32; refusals++) queue.noteThrottled();
  expect(await widthOf(queue)).toBe(24);
  for (let successes = 0; successes < 2000; successes++) queue.noteAccepted();
  expect(await widthOf(queue)).toBe(48);
});

test("admits in order of arrival", async () => {
  const queue = new AdaptiveLimiter();
  const arrivals = Array.from({ length: 100 }, (_, index) => index);
  const admitted: number[] = [];
  const pass = async (index: number) => {
    const leave = await queue.enter(signal);
    admitted.push(index);
    leave();
  };
  await Promise.all(arrivals.map(pass));
  expect(admitted).toEqual(arrivals);
});
