import { describe, expect } from "vitest";
import { actionsOf, reportOn, test } from "../../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, job, rules, task } from "../../support/objects.ts";
import { RECORD } from "../../support/record.ts";

const WRITE = ["create", "update", "patch", "delete"];
const KINDS = ["configmaps", "deployments.apps", "jobs.batch", "secrets", "leases.coordination.k8s.io"];
/** Enough of one kind that a list would be tried first. */
const SETTINGS = ["a", "b", ...Array.from({ length: 48 }, (_, index) => `more-${index}`)].map((name) =>
  inWave(1, configMap(name)),
);

describe.concurrent("a user can sync, wait, prune and delete", () => {
  test.for([
    ["with every right in one namespace, and none outside it", rules(["*"], ["*.*"]), "ready"],
    ["with rights to the app's own kinds and its record alone", rules(["*"], KINDS), "unverified"],
    ["who may list but not watch", rules(["get", "list", ...WRITE], ["*.*"]), "ready"],
    ["who may get but not list or watch", rules(["get", ...WRITE], ["*.*"]), "unverified"],
  ])("%s", async ([, granted, state], { app }) => {
    const client = await app.connect({ as: await app.user(granted) });
    const web = deployment("web", GATED);
    const running = app.sync([hook("PreSync", job("migrate")), web, ...SETTINGS], { client });
    await app.reaches("Deployment/web", "progressing");
    expect(await app.get("ConfigMap/a")).toBeUndefined();
    await app.release("web");
    expect(reportOn(await running, "Deployment/web")?.verdict?.state).toBe(state);

    expect(actionsOf(await app.sync([web, ...SETTINGS.slice(1)], { client, prune: true }))).toMatchObject({
      "Job/migrate": "deleted",
      "ConfigMap/a": "deleted",
      "ConfigMap/b": "unchanged",
    });
    expect((await app.status(client))?.objects.map(({ verdict }) => verdict.state)).toEqual(Array(50).fill("ready"));
    expect((await app.delete({ client }))?.outcome).toBe("succeeded");
    expect([await app.get("Deployment/web"), await app.get(RECORD)]).toEqual([undefined, undefined]);
  });
});

describe.concurrent("a user who lacks a right", () => {
  test("to list pods still sees a hook fail", async ({ app }) => {
    const client = await app.connect({ as: await app.user(rules(["get", ...WRITE], ["*.*"])) });
    const result = await app.trySync([hook("PreSync", task("migrate", { tag: "crash" }))], { client });
    expect(result).toMatchObject({ outcome: "failed", message: expect.stringContaining("Pod/migrate") });
  });

  test("to list pods is told what a prune could not check", async ({ app }) => {
    const client = await app.connect({ as: await app.user(rules(["*"], KINDS)) });
    await app.sync([configMap("old")], { client });
    await app.sync([configMap("new")], { client, prune: true });
    const message = expect.stringContaining("may not list pods");
    expect(app.events.filter(({ type }) => type === "warning")).toMatchObject([{ message, ref: { name: "old" } }]);
  });

  test("to read an object is told so by status", async ({ app }) => {
    await app.sync([deployment("web")]);
    const client = await app.connect({ as: await app.user(rules(["get"], ["secrets"])) });
    expect((await app.status(client))?.objects).toMatchObject([
      { verdict: { state: "unverified", reason: "Unreadable" } },
    ]);
  });

  test.for(["secrets", "leases.coordination.k8s.io"])(
    "to %s is denied before any object is written",
    async (kind, { app }) => {
      const client = await app.connect({
        as: await app.user(
          rules(
            ["*"],
            KINDS.filter((each) => each !== kind),
          ),
        ),
      });
      const message = expect.stringContaining(kind.split(".")[0]);
      await expect(app.trySync([configMap("main")], { client })).rejects.toMatchObject({ code: "denied", message });
      expect(await app.get("ConfigMap/main")).toBeUndefined();
    },
  );
});
