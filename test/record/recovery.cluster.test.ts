/** A record that has been restored, deleted or damaged. */

import { describe, expect } from "vitest";
import { actionsOf, reportOn, type TestApp, test } from "../support/app.ts";
import { account, annotated, configMap, hook, task } from "../support/objects.ts";
import { RECORD } from "../support/record.ts";

/** Syncs a second revision with one more object, and then puts the first one's record back. */
async function restore(app: TestApp, how: "anew" | "in place") {
  await app.sync([configMap("settings")]);
  const { metadata, ...copy } = await app.get(RECORD);
  await app.sync([configMap("settings"), account("later")]);
  if (how === "in place") return void (await app.patch(RECORD, { data: copy.data }));
  await app.remove(RECORD);
  const api = (await app.admin.readCatalog()).findByName("Secret");
  const { name, namespace, labels } = metadata;
  await app.admin.create(api, { ...copy, metadata: { name, namespace, labels } });
}

describe.concurrent("after a record is restored", () => {
  test.for(["anew", "in place"])("%s, a sync finds what came since", async (how, { app }) => {
    await restore(app, how);
    expect(actionsOf(await app.sync([configMap("settings")]))["ServiceAccount/later"]).toBe("kept");
    expect(app.plan.hazards).toMatchObject([{ message: expect.stringContaining("ServiceAccount/later") }]);
    expect(actionsOf(await app.sync([configMap("settings")], { prune: true }))["ServiceAccount/later"]).toBe("deleted");
    expect(app.plan.hazards).toEqual([]);
  });

  test("a deletion takes what came since", async ({ app }) => {
    await restore(app, "anew");
    expect(actionsOf(await app.delete())).toEqual({
      "ConfigMap/settings": "deleted",
      "ServiceAccount/later": "deleted",
    });
  });
});

describe.concurrent("after a record is deleted", () => {
  test("a sync names what the app had, and prunes that only when told to", async ({ app }) => {
    await app.sync([configMap("settings"), account("old")]);
    await app.remove(RECORD);
    for (const _run of [1, 2]) {
      const result = await app.sync([configMap("settings")], { prune: true });
      expect(reportOn(result, "ServiceAccount/old")).toMatchObject({
        action: "kept",
        note: expect.stringContaining("--prune-protected"),
      });
    }
    const result = await app.sync([configMap("settings")], { prune: true, pruneProtected: true });
    expect(actionsOf(result)["ServiceAccount/old"]).toBe("deleted");
  });

  test("by a deletion, what that kept outlasts the next app of the name", async ({ app }) => {
    const kept = ["one", "two"].map((name) =>
      annotated({ "argocd.argoproj.io/sync-options": "Delete=false" }, configMap(name)),
    );
    await app.sync(kept);
    await app.delete();
    await app.sync(kept.slice(0, 1), { prune: true });
    expect(await app.get("ConfigMap/two")).toBeDefined();
  });
});

describe.concurrent("with a damaged archive, a deletion", () => {
  const damage = (app: TestApp) => app.patch(RECORD, { data: { archive: "AAAA" } });

  test.for([
    [[], "deleted"],
    [["Delete=false"], "kept"],
  ])("goes by the options %j", async ([syncOptions, action], { app }) => {
    await app.sync([configMap("settings")], { syncOptions });
    await damage(app);
    expect(actionsOf(await app.delete())).toEqual({ "ConfigMap/settings": action });
  });

  test("skips hooks only when told to", async ({ app }) => {
    await app.sync([configMap("settings"), hook("PreDelete", task("backup"))]);
    await damage(app);
    await expect(app.delete()).rejects.toThrow(/has lost its hooks.*--no-hooks/);
    expect(actionsOf(await app.delete({ skipHooks: true }))).toEqual({ "ConfigMap/settings": "deleted" });
  });
});

test.concurrent("a list of apps reads no record's data", async ({ app }) => {
  await app.sync([configMap("settings")]);
  const { proxy, client } = await app.proxied();
  expect(await client.list({ namespace: app.namespace })).toMatchObject([
    { revision: 1, size: 1, outcome: "succeeded" },
  ]);
  const reads = proxy.requests.filter(({ path }) => path.includes("/secrets"));
  expect(reads.map(({ headers }) => headers.accept)).toEqual([expect.stringContaining("PartialObjectMetadata")]);
});

test.concurrent("an adopted object that a deletion gives back loses its stamp", async ({ app }) => {
  await app.create(configMap("theirs", { key: "value" }));
  await app.sync([configMap("theirs", { key: "value" })]);
  await app.delete({ keepAdopted: true });
  const { metadata, data } = await app.get("ConfigMap/theirs");
  expect([metadata.labels, metadata.annotations, data]).toEqual([undefined, undefined, { key: "value" }]);
});
