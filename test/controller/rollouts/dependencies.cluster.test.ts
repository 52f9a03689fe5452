import { expect } from "vitest";
import { findRootCause } from "../../../src/health/verdict.ts";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, GATED, inWave, widget, widgetDefinition, withMetadata } from "../../support/objects.ts";
import { test } from "../e2e/gitops.ts";
import { declare, getTag, passes, publishes, reachesTag, release } from "./stages.ts";

const on = (names: string) => ({ "fairlead.dev/depends-on": names });

test("a failure holds the whole chain, whose waits lead to its cause, and a held app is healed to what it runs", async ({
  gitops,
  app,
}) => {
  const [first, controller] = await Promise.all([
    release(gitops, { db: "v1", api: "v1", web: "v1" }),
    gitops.start({ listen: "127.0.0.1:0" }),
  ]);
  await gitops.home.create(
    declare(gitops, "web", on("api")),
    declare(gitops, "api", on(`${gitops.home.namespace}/db`)),
    declare(gitops, "db"),
  );
  await passes(gitops, "web", first);

  // The commit leaves api as it is, which must not let web past db.
  await release(gitops, { db: "missing", web: "v2" });
  await gitops.hasCondition(
    "RolloutHeldWarning",
    /It runs \w{7}\. The sync of \w{7} waits for Application \S+\/api, which waits for \S+\/db\..*db:missing/s,
    "web",
  );
  expect(await gitops.wait({ name: "web" })).toMatchObject({
    outcome: "failed",
    message: expect.stringContaining("db:missing"),
  });
  const { objects } = await gitops.home.client.why({ target: "application/web", namespace: gitops.home.namespace });
  expect(findRootCause(objects.at(-1).verdict)).toMatchObject({ subject: { kind: "Pod" }, remedy: expect.any(String) });
  expect(await (await fetch(`${controller.url}/metrics`)).text()).toMatch(
    /^fairlead_app_held_seconds\{.*name="web".*reason="DependsOn".*\} \d/m,
  );

  await app.remove("Deployment/web");
  await reachesTag(app, "web", "v1");

  const mended = await release(gitops, { db: "v2" });
  await passes(gitops, "web", mended);
  expect(await getTag(app, "web")).toBe("v2");
  expect((await gitops.application("web")).status.conditions).toBeUndefined();
});

test("an app takes the revision that has passed, and not the later one that has failed further up", async ({
  gitops,
  app,
}) => {
  const [first] = await Promise.all([release(gitops, { dev: "v1", staging: "v1", prod: "v1" }), gitops.start()]);
  await gitops.home.create(
    declare(gitops, "dev"),
    declare(gitops, "staging", on("dev")),
    declare(gitops, "prod", on("staging")),
  );
  await passes(gitops, "prod", first);

  const good = await gitops.repository.commit({
    "staging/all.yaml": [deployment("staging", { tag: "v2", ...GATED })],
    "prod/all.yaml": [deployment("prod", { tag: "v2" })],
  });
  await reachesTag(app, "staging", "v2");
  await publishes(gitops, "prod", { held: { revisions: [good] } });
  const bad = await release(gitops, { dev: "missing", staging: "v3", prod: "v3" });
  await publishes(gitops, "staging", { held: { revisions: [bad], state: "failing" } });
  await app.release("staging");

  await passes(gitops, "prod", good);
  expect([await getTag(app, "staging"), await getTag(app, "prod")]).toEqual(["v2", "v2"]);
  await gitops.shows({ sync: { status: "OutOfSync", revision: bad }, health: { status: "Healthy" } }, "prod");
});

test("a manual sync waits for what is on its way, is refused by what has failed, and can be forced", async ({
  gitops,
  app,
}) => {
  await Promise.all([
    gitops.commit([deployment("db", GATED)], "db").then(() => release(gitops, { api: "v1" })),
    gitops.start({ pollEvery: 60_000 }),
  ]);
  await gitops.home.create(declare(gitops, "db"), declare(gitops, "api", on("db"), { syncPolicy: undefined }));
  const syncing = gitops.sync({ name: "api" });
  await gitops.shows(
    { operationState: { phase: "Running", message: expect.stringMatching(/^Waiting for Application \S+\/db/) } },
    "api",
  );
  expect(await getTag(app, "api")).toBeUndefined();
  await app.release("db");
  expect(await syncing).toMatchObject({ outcome: "succeeded" });

  // No poll has seen this commit, and the sync must not take it for the one that has passed.
  await release(gitops, { db: "missing", api: "v2" });
  expect(await gitops.sync({ name: "api" })).toMatchObject({
    outcome: "failed",
    message: expect.stringMatching(/db:missing.*--force/s),
  });
  expect(await getTag(app, "api")).toBe("v1");
  expect(await gitops.sync({ name: "api", force: true })).toMatchObject({ outcome: "succeeded" });
  expect(await getTag(app, "api")).toBe("v2");
});

test("a soak time must pass without a break, on a branch that is named in another way too", async ({ gitops, app }) => {
  const [first] = await Promise.all([release(gitops, { staging: "v1", prod: "v1" }), gitops.start()]);
  const source = { repoURL: gitops.repository.url, path: "prod", targetRevision: "HEAD" };
  await gitops.home.create(declare(gitops, "staging"), declare(gitops, "prod", on("staging"), { source }));
  await passes(gitops, "prod", first);

  await gitops.edit({ metadata: { annotations: { "fairlead.dev/soak": "1h" } } }, "staging");
  const second = await release(gitops, { staging: "v2", prod: "v2" });
  await gitops.hasCondition("RolloutHeldWarning", /staging to stay Healthy until/, "prod");
  expect(await getTag(app, "prod")).toBe("v1");
  await gitops.edit({ metadata: { annotations: { "fairlead.dev/soak": "2s" } } }, "staging");
  await passes(gitops, "prod", second);
});

test("a cycle and an unknown name are conditions, and deletion goes in reverse", async ({ gitops, app }) => {
  const [commit] = await Promise.all([release(gitops, { db: "v1", api: "v1" }), gitops.start()]);
  await gitops.home.create(declare(gitops, "api", on("db")));
  await gitops.hasCondition("DependencyError", /depends on \S+\/db, and there is no such Application/, "api");
  await gitops.home.create(declare(gitops, "db", on("api")));
  for (const name of ["api", "db"]) await gitops.hasCondition("DependencyError", /wait for each other/, name);
  expect(await app.list("Deployment")).toEqual([]);
  await gitops.edit({ metadata: { annotations: { "fairlead.dev/depends-on": null } } }, "db");
  await passes(gitops, "api", commit);

  await gitops.home.remove("Application/db");
  await gitops.shows({ health: { message: expect.stringMatching(/is a dependency of \S+\/api/) } }, "db");
  expect(await getTag(app, "db")).toBe("v1");
  const { notes } = await gitops.home.client.why({ target: "application/db", namespace: gitops.home.namespace });
  expect(notes[0]).toMatchObject({ problem: true, message: expect.stringContaining("is a dependency of") });
  await gitops.home.remove("Application/api");
  await gitops.gone("db");
  expect(await app.list("Deployment")).toEqual([]);
});

test("waves order the updates of children, but not against a CRD that a later one declares", async ({
  gitops,
  app,
}) => {
  const children = [inWave(0, declare(gitops, "user")), inWave(1, declare(gitops, "operator"))];
  const inHome = (each: object) => withMetadata({ namespace: gitops.home.namespace }, each);
  const [first] = await Promise.all([
    gitops.repository.commit({
      "root/all.yaml": children.map(inHome),
      "user/all.yaml": [widget(app.group, "w"), deployment("user")],
      "operator/all.yaml": [widgetDefinition(app.group), configMap("settings", { value: "1" })],
    }),
    gitops.start(),
  ]);
  await gitops.home.create(declare(gitops, "root"));
  await passes(gitops, "user", first);
  await passes(gitops, "operator", first);

  await gitops.repository.commit({
    "user/all.yaml": [widget(app.group, "w"), deployment("user", { tag: "missing" })],
    "operator/all.yaml": [widgetDefinition(app.group), configMap("settings", { value: "2" })],
  });
  await gitops.hasCondition("RolloutHeldWarning", /user of wave 0\..*user:missing/s, "operator");
  expect((await app.get("ConfigMap/settings")).data).toEqual({ value: "1" });
});

test("an app that lacks a CRD or a namespace names the app that declares it", async ({ gitops, app }) => {
  const elsewhere = `${app.namespace}-b`;
  await gitops.repository.commit({
    "platform/all.yaml": [
      widgetDefinition(app.group),
      { apiVersion: "v1", kind: "Namespace", metadata: { name: elsewhere } },
    ],
    "a/all.yaml": [widget(app.group, "w")],
    "b/all.yaml": [withMetadata({ namespace: elsewhere }, configMap("c"))],
  });
  await gitops.start();
  await gitops.home.create(declare(gitops, "platform", {}, { syncPolicy: undefined }));
  await gitops.shows({ sync: { status: "OutOfSync" } }, "platform");
  await gitops.home.create(declare(gitops, "a"), declare(gitops, "b"));
  await gitops.hasCondition(
    "PrerequisiteWarning",
    /the CRD widgets\.\S+, which Application \S+\/platform declares/,
    "a",
  );
  await gitops.hasCondition(
    "PrerequisiteWarning",
    /the namespace \S+-b, which Application \S+\/platform declares/,
    "b",
  );
  await eventually(async () => expect((await gitops.wait({ name: "a" })).message).toContain("/platform"));
});

test("to pin a failed app to a good commit lets nothing through, and a forced sync that fails says so", async ({
  gitops,
  app,
}) => {
  const [first] = await Promise.all([release(gitops, { staging: "v1", prod: "v1" }), gitops.start()]);
  await gitops.home.create(declare(gitops, "staging"), declare(gitops, "prod", on("staging")));
  await passes(gitops, "prod", first);
  await release(gitops, { staging: "missing", prod: "missing" });
  await publishes(gitops, "prod", { held: { state: "failing" } });

  await gitops.edit({ spec: { source: { targetRevision: first } } }, "staging");
  await passes(gitops, "staging", first);
  const later = await gitops.repository.commit({ "README.md": "more" });
  await publishes(gitops, "prod", {
    held: { revisions: [later], cause: expect.stringContaining("has been moved off it") },
  });
  expect(await getTag(app, "prod")).toBe("v1");

  expect(await gitops.sync({ name: "prod", force: true })).toMatchObject({ outcome: "failed" });
  await gitops.shows({ conditions: [{ type: "SyncError" }] }, "prod");

  const fix = await release(gitops, { staging: "v2", prod: "v2" });
  await gitops.edit({ spec: { source: { targetRevision: "main" } } }, "staging");
  await passes(gitops, "prod", fix);
});

test("a misspelt annotation and a refused manual sync both clear once they are mended", async ({ gitops }) => {
  await gitops.repository.commit({ "db/all.yaml": [configMap("db")], "api/all.yaml": [configMap("api")] });
  await gitops.start();
  await gitops.home.create(declare(gitops, "api", { "fairlead.dev/dependsOn": "db" }, { syncPolicy: undefined }));
  await gitops.hasCondition("InvalidSpecError", /dependsOn is not known/, "api");
  await gitops.edit({ metadata: { annotations: { "fairlead.dev/dependsOn": null, ...on("db") } } }, "api");
  await gitops.hasCondition("DependencyError", /no such Application/, "api");
  expect(await gitops.sync({ name: "api" })).toMatchObject({ outcome: "failed" });

  await gitops.home.create(declare(gitops, "db"));
  await gitops.settles(undefined, "db");
  expect(await gitops.sync({ name: "api" })).toMatchObject({ outcome: "succeeded" });
});
