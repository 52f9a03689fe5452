import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect } from "vitest";
import { eventually, test } from "../support/app.ts";
import { configMap, deployment } from "../support/objects.ts";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

test("a process that goes on running keeps nothing of a sync that has ended", async ({ app }) => {
  const plans: WeakRef<object>[] = [];
  const onEvent = (event) => void (event.type === "started" && plans.push(new WeakRef(event.plan.steps)));
  const { signal } = new AbortController();
  for (const value of ["1", "2", "3"])
    await app.sync([configMap("a", { value }), deployment("web")], { onEvent, signal });
  expect(plans).toHaveLength(3);
  await eventually(async () => {
    await sleep(0);
    collectGarbage();
    // An optimized function may hold on to the last that it saw.
    expect(plans.filter((plan) => plan.deref()).length).toBeLessThanOrEqual(1);
  });
});
