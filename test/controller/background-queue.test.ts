import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { BackgroundQueue } from "../../src/controller/runtime/background-queue.ts";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function createQueue() {
  const [queue, done] = [new BackgroundQueue(), [] as string[]];
  const add = (key: string, label = key) =>
    queue.enqueue(key, key === "failing" ? "urgent" : "bulk", async () => void done.push(label));
  return { queue, done, add };
}

test("it gives way to other work, and then runs each app's latest job", async () => {
  const { queue, done, add } = createQueue();
  const resume = queue.pause();
  for (const key of ["a", "b", "c"]) add(key);
  add("a", "a again");
  add("failing");
  queue.cancel("b");
  await vi.advanceTimersByTimeAsync(500);
  expect(done).toEqual([]);
  resume();
  await vi.advanceTimersByTimeAsync(200);
  expect(done).toEqual(["failing", "a again", "c"]);
});

test("a job that someone waits for runs at once, and only once", async () => {
  const { queue, done, add } = createQueue();
  queue.pause();
  for (const key of ["a", "b"]) add(key);
  await queue.expedite("b");
  expect(done).toEqual(["b"]);
  await vi.advanceTimersByTimeAsync(5000);
  expect(done).toEqual(["b", "a"]);
});

test("neither work nor jobs that never end keep the rest from running", async () => {
  const { queue, done, add } = createQueue();
  queue.pause();
  for (let index = 0; index < 10; index++) queue.enqueue(`hung-${index}`, "bulk", () => new Promise(() => {}));
  add("last");
  await vi.advanceTimersByTimeAsync(10_000);
  expect(done).toEqual(["last"]);
});
