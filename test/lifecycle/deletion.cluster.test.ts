import { describe, expect } from "vitest";
import { service, webhookOn } from "../support/admission.ts";
import { actionsOf, eventually, reportOn, type TestApp, test, writesOf } from "../support/app.ts";
import {
  account,
  annotated,
  configMap,
  deployment,
  GATED,
  grant,
  hook,
  inWave,
  namespace,
  rules,
  secret,
  task,
  widget,
  widgetDefinition,
  withMetadata,
} from "../support/objects.ts";
import { changesOf, held, namesOf } from "./life.ts";

const MAIN = configMap("main");
const RELEASED = { metadata: { finalizers: null } };
const ofObjects = (proxy) => writesOf(proxy).filter((write) => !/fairlead\.shop$| leases$/.test(write));

describe.for(["delete", "prune"])("a %s", { concurrent: true }, (operation) => {
  const remove = (app: TestApp, options = {}) =>
    operation === "delete" ? app.delete(options) : app.trySync([MAIN], { prune: true, ...options });

  test.for([0, 1])("keeps an operator of wave %i until its custom resource has gone", async (wave, { app }) => {
    const id = `widgets.${app.group}/one`;
    await app.sync([
      MAIN,
      widgetDefinition(app.group),
      inWave(wave, deployment("operator")),
      held(widget(app.group, "one")),
    ]);
    const removal = remove(app);
    await eventually(async () => expect((await app.get(id)).metadata.deletionTimestamp).toBeDefined());
    expect((await app.get("Deployment/operator"))?.metadata).toEqual(
      expect.not.objectContaining({ deletionTimestamp: expect.anything() }),
    );
    expect(await app.get("Deployment/operator")).toBeDefined();
    await app.patch(id, RELEASED);
    expect(actionsOf(await removal)).toMatchObject({
      "Widget/one": "deleted",
      "Deployment/operator": "deleted",
      [`CustomResourceDefinition/widgets.${app.group}`]: "kept",
    });
  });

  test("keeps a CRD with no objects, until pruneProtected", async ({ app }) => {
    const id = `CustomResourceDefinition/widgets.${app.group}`;
    await app.sync([MAIN, widgetDefinition(app.group)]);
    const result = await remove(app);
    expect(result?.outcome).toBe("succeeded");
    expect(reportOn(result, id)).toMatchObject({
      action: "kept",
      note: "it is a CRD, and every object of its kind would go with it; --prune-protected deletes it",
    });
    expect((await app.get(id)).metadata.deletionTimestamp).toBeUndefined();
    expect(actionsOf(await remove(app, { pruneProtected: true }))[id]).toBe("deleted");
    expect(await app.get(id)).toBeUndefined();
  });

  test("needs the right to delete a CRD only with pruneProtected", async ({ app }) => {
    const name = await app.user(rules(["*"], ["configmaps", "secrets", "pods", "leases.coordination.k8s.io"]));
    const reading = rules(["get", "list"], ["customresourcedefinitions.apiextensions.k8s.io"]);
    const [role, binding] = grant(name, { kind: "User", name }, reading);
    await app.create(
      { ...role, kind: "ClusterRole" },
      { ...binding, kind: "ClusterRoleBinding", roleRef: { ...binding.roleRef, kind: "ClusterRole" } },
    );
    await app.authorized(name, reading[0]);
    const client = await app.connect({ as: name });
    await app.sync([MAIN, widgetDefinition(app.group)]);
    await expect(remove(app, { client, pruneProtected: true })).rejects.toMatchObject({
      code: "denied",
      message: expect.stringContaining("cannot delete customresourcedefinitions"),
    });
    expect((await remove(app, { client }))?.outcome).toBe("succeeded");
  });

  test("removes a webhook before its backend", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([MAIN, webhookOn(app, "podtemplates"), service("policy"), deployment("policy")]);
    expect((await remove(app, { client }))?.outcome).toBe("succeeded");
    expect(ofObjects(proxy).filter((write) => !write.endsWith("main"))).toEqual([
      expect.stringContaining("validatingwebhookconfigurations"),
      "DELETE deployments/policy",
      "DELETE services/policy",
    ]);
  });

  test("names a stuck finalizer, and does not strip it", async ({ app }) => {
    await app.sync([MAIN, held(configMap("stuck"))]);
    const stop = new AbortController();
    const removal = remove(app, { signal: stop.signal });
    await eventually(() => expect(app.told("ConfigMap/stuck").at(-1)?.verdict?.message).toContain("example.com/hold"));
    stop.abort();
    expect(reportOn(await removal, "ConfigMap/stuck")?.action).toBe("deleting");
    expect((await app.get("ConfigMap/stuck")).metadata.finalizers).toEqual(["example.com/hold"]);
  });
});

describe.concurrent("a CRD", () => {
  test("is in a diff only with pruneProtected", async ({ app }) => {
    await app.sync([MAIN, widgetDefinition(app.group)]);
    expect(await changesOf(app, [MAIN], { prune: true })).toEqual([]);
    expect(await changesOf(app, [MAIN], { prune: true, pruneProtected: true })).toEqual([
      `prune CustomResourceDefinition/widgets.${app.group}`,
    ]);
  });

  test("outlives a rollback to before it, which its objects do not", async ({ app }) => {
    await app.sync([MAIN]);
    await app.sync([MAIN, widgetDefinition(app.group), widget(app.group, "one")]);
    expect(actionsOf(await app.client.rollback({ name: app.name, namespace: app.namespace }))).toMatchObject({
      "Widget/one": "deleted",
      [`CustomResourceDefinition/widgets.${app.group}`]: "kept",
    });
  });

  test("that is a hook outlives its delete policies", async ({ app }) => {
    const definition = hook("PreSync", widgetDefinition(app.group), "BeforeHookCreation,HookSucceeded");
    await app.sync([MAIN, definition]);
    const { uid } = (await app.get(`crd/widgets.${app.group}`)).metadata;
    await app.sync([MAIN, configMap("more"), definition]);
    expect((await app.get(`crd/widgets.${app.group}`)).metadata.uid).toBe(uid);
  });
});

describe.concurrent("delete hooks", () => {
  test("PreDelete runs while the app is whole, PostDelete once it has gone, and both go too", async ({ app }) => {
    await app.sync([MAIN, hook("PreDelete", task("drain", GATED)), hook("PostDelete", task("tidy", GATED))]);
    const deletion = app.delete();
    await app.find("Pod/drain");
    expect([await namesOf(app, "ConfigMap"), await namesOf(app, "Pod")]).toEqual([["main"], ["drain"]]);
    await app.release("drain");
    await app.find("Pod/tidy");
    expect(await namesOf(app, "ConfigMap")).toEqual([]);
    await app.release("tidy");
    expect((await deletion)?.outcome).toBe("succeeded");
    expect([await namesOf(app, "Pod"), await namesOf(app, "Secret")]).toEqual([[], []]);
  });

  test("PostDelete keeps its account, rights and Secret until it has run", async ({ app }) => {
    const container = { envFrom: [{ secretRef: { name: "token" } }] };
    const rights = grant(
      "tidier",
      { kind: "ServiceAccount", name: "tidier", namespace: app.namespace },
      rules(["get"], ["pods"]),
    );
    const tidy = hook("PostDelete", task("tidy", { ...GATED, serviceAccountName: "tidier", container }));
    await app.sync([MAIN, account("tidier"), ...rights, secret("token", { A: "1" }), secret("other"), tidy]);
    const left = async () =>
      (await Promise.all(["ServiceAccount", "Role", "RoleBinding", "Secret"].map((kind) => namesOf(app, kind)))).flat();
    const deletion = app.delete();
    await app.find("Pod/tidy");
    expect(await left()).toEqual(["tidier", "tidier", "tidier", "fairlead.shop", "token"]);
    await app.release("tidy");
    expect((await deletion)?.outcome).toBe("succeeded");
    expect(await left()).toEqual([]);
  });

  test("of Helm, with generated names and an account that is a hook, run in a namespace that the app declares", async ({
    app,
  }) => {
    const { proxy, client } = await app.proxied();
    const home = `${app.namespace}-own`;
    const helm = (target) => annotated({ "helm.sh/hook": "pre-delete,post-delete" }, target);
    const tidy = withMetadata(
      { name: undefined, generateName: "tidy-" },
      task("tidy", { serviceAccountName: "tidier" }),
    );
    await app.sync([namespace(home), MAIN, helm(account("tidier")), helm(tidy)], { namespace: home });
    const result = await app.delete({ client, namespace: home });
    expect(result?.outcome, result?.message).toBe("succeeded");
    expect(writesOf(proxy).filter((write) => write.startsWith("PATCH pods"))).toEqual([
      expect.stringContaining("-predelete-"),
      expect.stringContaining("-postdelete-"),
    ]);
    expect(await app.get(`Namespace/${home}`)).toBeUndefined();
  });

  test("a failed PreDelete deletes nothing, runs again next time, and can be skipped", async ({ app }) => {
    await app.sync([MAIN, hook("PreDelete", task("drain", { tag: "crash" }))]);
    const runs = new Set();
    for (const _ of [1, 2]) {
      expect(await app.delete()).toMatchObject({ outcome: "failed", message: expect.stringContaining("Pod/drain") });
      runs.add((await app.get("Pod/drain")).metadata.uid);
    }
    expect([runs.size, await namesOf(app, "ConfigMap")]).toEqual([2, ["main"]]);
    expect(actionsOf(await app.delete({ skipHooks: true }))).toEqual({
      "ConfigMap/main": "deleted",
      "Pod/drain": "deleted",
    });
    expect(await app.status()).toBeUndefined();
  });

  test("a failed PostDelete keeps the record, and its rerun does not repeat PreDelete", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([MAIN, hook("PreDelete", task("drain")), hook("PostDelete", task("tidy", { tag: "crash" }))]);
    expect((await app.delete())?.outcome).toBe("failed");
    expect(await app.status()).toMatchObject({ operation: "delete", outcome: "failed" });
    expect((await app.delete({ client }))?.outcome).toBe("failed");
    expect(ofObjects(proxy)).toEqual(["DELETE pods/tidy", "PATCH pods/tidy"]);
  });

  test("skipHooks runs none", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([MAIN, hook("PreDelete,PostDelete", task("tidy"))]);
    expect((await app.delete({ client, skipHooks: true }))?.outcome).toBe("succeeded");
    expect(ofObjects(proxy)).toEqual(["DELETE configmaps/main"]);
  });
});
