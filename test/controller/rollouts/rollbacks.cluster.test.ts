import { expect } from "vitest";
import { eventually } from "../../support/app.ts";
import {
  claim,
  configMap,
  deployment,
  GATED,
  hook,
  secret,
  storageClass,
  task,
  widgetDefinition,
} from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { type GitOps, test } from "../e2e/gitops.ts";
import { declare, getTag, passes, reachesTag, release } from "./stages.ts";

await putOnPath("helm");

const ON_FAILURE = { "fairlead.dev/rollback-on-failure": "true" };

async function listHistory({ home }: GitOps) {
  const history = await home.client.applicationHistory({ name: "shop", namespace: home.namespace });
  return history.map(({ id, failure, rollbackTo }) =>
    [id, failure ? "failed" : "succeeded", rollbackTo ?? []].flat().join(" "),
  );
}

async function rollBack(gitops: GitOps, options: object = {}) {
  const { operationId } = await gitops.home.client.rollbackApplication({
    name: "shop",
    namespace: gitops.home.namespace,
    ...options,
  });
  return gitops.wait({ operationId });
}

test("a failed sync is undone with no loss of data, and that holds until the manifests change", async ({
  gitops,
  app,
}) => {
  const wider = { schema: { openAPIV3Schema: { type: "object", properties: { size: { type: "integer" } } } } };
  const narrow = { schema: { openAPIV3Schema: { type: "object" } } };
  const [first, controller] = await Promise.all([
    gitops.commit([deployment("shop"), widgetDefinition(app.group, narrow)]),
    gitops.start(),
  ]);
  await gitops.home.create(declare(gitops, "shop", ON_FAILURE));
  await gitops.settles(first);

  const added = [configMap("new"), secret("new"), claim("new"), widgetDefinition(app.group, wider)];
  const bad = await gitops.commit([deployment("shop", { tag: "missing" }), ...added]);
  const why = new RegExp(
    `runs ${first.slice(0, 7)} after a rollback, because the sync of ${bad.slice(0, 7)} failed: .*shop:missing`,
  );
  await gitops.hasCondition("RollbackWarning", why);
  expect(await getTag(app, "shop")).toBe("v1");
  const found = await Promise.all(
    ["ConfigMap/new", "Secret/new", "PersistentVolumeClaim/new"].map((id) => app.get(id)),
  );
  expect(found.map(Boolean)).toEqual([false, true, true]);
  expect((await app.get(`CustomResourceDefinition/widgets.${app.group}`)).spec.versions).toMatchObject([wider]);
  expect(await gitops.wait()).toMatchObject({
    outcome: "failed",
    message: expect.stringContaining("has been rolled back"),
  });

  await controller.stop();
  const other = await gitops.repository.commit({ "README.md": "more" });
  await app.remove("Deployment/shop");
  await gitops.start();
  await gitops.shows({ sync: { status: "OutOfSync", revision: other } });
  await reachesTag(app, "shop", "v1");
  expect(await listHistory(gitops)).toEqual(["0 succeeded", "1 failed", "2 succeeded 0"]);

  await gitops.commit([deployment("shop", { tag: "v2" }), ...added]);
  await reachesTag(app, "shop", "v2");
  await eventually(async () => expect((await gitops.application()).status.conditions).toBeUndefined());
});

test("a chart with random values is rolled back once, and a revert ends the hold", async ({ gitops, app }) => {
  const templates = {
    "shop/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" },
    "shop/templates/all.yaml": [
      deployment("shop", { tag: "{{ .Values.tag }}" }),
      secret("key", { key: "{{ randAlphaNum 12 }}" }),
    ],
  };
  const [first] = await Promise.all([
    gitops.repository.commit({ ...templates, "shop/values.yaml": { tag: "v1" } }),
    gitops.start(),
  ]);
  await gitops.home.create(declare(gitops, "shop", ON_FAILURE));
  await gitops.settles(first);
  const { data } = await app.get("Secret/key");

  await gitops.repository.commit({ "shop/values.yaml": { tag: "missing" } });
  await gitops.hasCondition("RollbackWarning", /after a rollback/);
  const other = await gitops.repository.commit({ "README.md": "more" });
  await gitops.home.client.getApplication({ name: "shop", namespace: gitops.home.namespace, refresh: "hard" });
  await gitops.shows({ sync: { revision: other }, conditions: [{ type: "RollbackWarning" }] });
  expect(await listHistory(gitops)).toEqual(["0 succeeded", "1 failed", "2 succeeded 0"]);
  expect([await getTag(app, "shop"), (await app.get("Secret/key")).data]).toEqual(["v1", data]);

  const reverted = await gitops.repository.commit({ "shop/values.yaml": { tag: "v1" } });
  await gitops.settles(reverted);
  expect((await gitops.application()).status.conditions).toBeUndefined();
  expect((await app.get("Secret/key")).data).toEqual(data);
});

test("a rollback that fails is not tried again", async ({ gitops, app }) => {
  const check = hook("PostSync", task("check", { container: { envFrom: [{ configMapRef: { name: "outside" } }] } }));
  await app.create(configMap("outside"));
  const [first] = await Promise.all([gitops.commit([deployment("shop"), check]), gitops.start()]);
  await gitops.home.create(declare(gitops, "shop", ON_FAILURE));
  await gitops.settles(first);

  await app.remove("ConfigMap/outside");
  await gitops.commit([deployment("shop", { tag: "v2" }), check]);
  await gitops.hasCondition("RollbackError", /The rollback failed, and is not tried again: .*outside/);
  const { status, operation } = await gitops.refresh();
  expect([operation, status.operationState.phase]).toEqual([undefined, "Failed"]);
  expect(await listHistory(gitops)).toEqual(["0 succeeded", "1 failed", "2 failed 0"]);

  await app.create(configMap("outside"));
  expect(await gitops.sync()).toMatchObject({ outcome: "succeeded" });
  expect((await gitops.application()).status.conditions).toBeUndefined();
});

test("a person rolls back under automated sync, further each time, until someone syncs", async ({ gitops, app }) => {
  await gitops.settles(await gitops.deploy([deployment("shop")]));
  await expect(rollBack(gitops)).rejects.toThrow(/has no earlier sync that succeeded/);
  await gitops.settles(await release(gitops, { shop: "v2" }));
  await gitops.commit([deployment("shop", { tag: "v3", ...GATED })]);
  await reachesTag(app, "shop", "v3");

  expect(await rollBack(gitops)).toMatchObject({ outcome: "succeeded" });
  expect(await getTag(app, "shop")).toBe("v2");
  expect(await rollBack(gitops)).toMatchObject({ outcome: "succeeded" });
  await gitops.refresh();
  expect(await getTag(app, "shop")).toBe("v1");
  await gitops.hasCondition("RollbackWarning", /rolled \w{7} back/);
  await expect(rollBack(gitops, { id: 9 })).rejects.toThrow(/no sync with the ID 9\. Its history has 0, 1, 2, 3/);

  const syncing = gitops.sync();
  await app.release("shop");
  expect(await syncing).toMatchObject({ outcome: "succeeded" });
  expect((await gitops.application()).status.conditions).toBeUndefined();
});

test("a rollback keeps the keys that a Secret has gained and the size of a claim, and one that is refused holds nothing", async ({
  gitops,
  app,
}) => {
  await app.create(storageClass(app.namespace, { volumeBindingMode: "Immediate", allowVolumeExpansion: true }));
  const fixed = (value: string) => ({ ...configMap("fixed", { value }), immutable: value === "2" });
  const declareAll = (size: string, keys: object, value = "1") => [
    claim("data", app.namespace, size),
    secret("keys", keys),
    fixed(value),
  ];
  await gitops.settles(await gitops.deploy(declareAll("1Gi", { old: "a" })));
  await gitops.settles(await gitops.commit(declareAll("2Gi", { old: "b", added: "c" })));

  expect(await rollBack(gitops)).toMatchObject({ outcome: "succeeded" });
  expect((await app.get("Secret/keys")).data).toEqual({ old: btoa("a"), added: btoa("c") });
  expect((await app.get("PersistentVolumeClaim/data")).spec.resources.requests.storage).toBe("2Gi");

  const last = await gitops.commit(declareAll("2Gi", { old: "d" }, "2"));
  await gitops.settles(last);
  expect(await rollBack(gitops, { id: 1 })).toMatchObject({
    outcome: "failed",
    message: expect.stringContaining("immutable"),
  });
  await passes(gitops, "shop", last);
  expect(await gitops.wait()).toMatchObject({ outcome: "succeeded" });
});
