import { describe, expect } from "vitest";
import { job } from "../../support/objects.ts";
import { test } from "./gitops.ts";

const LOGGED = "[simulated]";
const crashing = job("migrate", { tag: "crash", container: { terminationMessagePolicy: "FallbackToLogsOnError" } });

describe.concurrent("a failing pod's log", () => {
  test("is in no status, Event or line of the controller, and a client reads it", async ({ gitops }) => {
    await gitops.deploy([crashing]);
    await gitops.fails(/Exit code 1/);
    const { message } = await gitops.wait();
    expect(message).toMatch(/Pod\/migrate-\w+ said:\n {2}│ log: /);
    expect(message).toContain(LOGGED);
    const { client, namespace } = gitops.home;
    expect((await client.applicationLogs({ name: "shop", namespace })).join()).toContain(LOGGED);
    const published = [await gitops.application(), await gitops.home.list("Event"), gitops.log];
    expect(JSON.stringify(published)).not.toContain(LOGGED);
  });

  test("is not shown to a user who may read only the Application", async ({ gitops }) => {
    await gitops.deploy([crashing]);
    await gitops.fails(/Exit code 1/);
    const { home } = gitops;
    const as = await home.user([{ apiGroups: ["argoproj.io"], resources: ["applications"], verbs: ["get"] }]);
    const asked = { name: "shop", namespace: home.namespace, failedPhaseRetryLimit: 0 };
    const { outcome, message } = await (await home.connect({ as })).waitForApplication(asked);
    expect([outcome, message]).toEqual(["failed", expect.stringContaining("Exit code 1")]);
    expect(message).not.toContain(LOGGED);
  });
});
