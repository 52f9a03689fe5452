import { describe, expect } from "vitest";
import { test } from "../support/app.ts";
import { configMap, deployment, GATED } from "../support/objects.ts";

const never = () => new Promise<undefined>(() => {});

describe.concurrent("the timeout ends a run", () => {
  test("whose first read is not answered", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    proxy.intercept(never);
    await expect(app.trySync([configMap("a")], { client, timeout: 2000 })).rejects.toMatchObject({
      code: "timed-out",
      message: `Timed out after 2s, waiting for the cluster at ${proxy.url} to answer.`,
    });
  });

  test("whose request for the lock is not answered", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    proxy.intercept(({ method, path }) => (method !== "GET" && path.includes("/leases") ? never() : undefined));
    await expect(app.trySync([configMap("a")], { client, timeout: 4000 })).rejects.toMatchObject({ code: "timed-out" });
    expect(await app.get("ConfigMap/a")).toBeUndefined();
  });

  test("that loses the cluster on its way", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    const onEvent = ({ type }) => type === "object" && proxy.intercept(never);
    await expect(app.trySync([deployment("web", GATED)], { client, timeout: 8000, onEvent })).rejects.toMatchObject({
      code: "timed-out",
      message: expect.stringContaining("waiting for the cluster"),
    });
  });
});
