import { describe, expect } from "vitest";
import { actionsOf, reportOn, test, writesOf } from "../support/app.ts";
import { annotated, configMap, deployment, inWave, namespace, task, withMetadata } from "../support/objects.ts";
import { diffOf, editAs, frozen, hazardsOf, refusal, uidOf, warningsOf, withOptions } from "./life.ts";

const MAIN = configMap("main");

describe.for(["app", "object"])("an option of the %s:", { concurrent: true }, (level) => {
  const on = (option: string, target) => (level === "object" ? withOptions(option, target) : target);
  const given = (option: string) => ({ syncOptions: level === "app" ? option.split(",") : [] });

  test.for([
    ["Prune=false", "kept"],
    ["Prune=confirm", "deleted"],
  ])("%s keeps an object from a prune, which once confirmed leaves it %s", async ([option, confirmed], { app }) => {
    await app.sync([MAIN, on(option, configMap("old"))], given(option));
    const prune = async (more = {}) =>
      reportOn(await app.sync([MAIN], { ...given(option), prune: true, ...more }), "ConfigMap/old");
    expect(await prune()).toMatchObject({ action: "kept", note: expect.stringContaining(option) });
    expect(await prune({ confirmDeletion: true })).toMatchObject({ action: confirmed });
  });

  test("Delete=false keeps an object, and lets the app go", async ({ app }) => {
    await app.sync([on("Delete=false", MAIN)], given("Delete=false"));
    expect(actionsOf(await app.delete({ confirmDeletion: true }))).toEqual({ "ConfigMap/main": "kept" });
    expect(await app.status()).toBeUndefined();
  });

  test("Delete=confirm keeps an object until that is given", async ({ app }) => {
    await app.sync([on("Delete=confirm", MAIN)], given("Delete=confirm"));
    expect(actionsOf(await app.delete())).toEqual({ "ConfigMap/main": "kept" });
    expect(actionsOf(await app.delete({ confirmDeletion: true }))).toEqual({ "ConfigMap/main": "deleted" });
  });

  test.for(["Foreground", "Background", "Orphan"])("PrunePropagationPolicy asks for %s", async (policy, { app }) => {
    const { proxy, client } = await app.proxied();
    const option = `PrunePropagationPolicy=${policy.toLowerCase()}`;
    await app.sync([MAIN, on(option, deployment("old", {}, { replicas: 0 }))], given(option));
    await app.sync([MAIN], { ...given(option), prune: true, client });
    const sent = proxy.requests.find(({ method, path }) => method === "DELETE" && path.endsWith("/old"));
    expect(JSON.parse(sent.body).propagationPolicy).toBe(policy);
    expect(await app.get("Deployment/old")).toBeUndefined();
  });

  test("Validate=false leaves out unknown fields with a warning, on a create and on an update", async ({ app }) => {
    const container = { imagePulPolicy: "Always", ports: [{ containerPort: 80, nmae: "http" }] };
    const web = (tag) => on("Validate=false", deployment("web", { tag, container }, { replicas: 0, replica: 2 }));
    for (const tag of ["v1", "v2"]) {
      await app.sync([web(tag)], given("Validate=false"));
      for (const field of ["imagePulPolicy", "nmae", ".spec.replica"]) expect(warningsOf(app).join()).toContain(field);
      expect((await app.get("Deployment/web")).spec.template.spec.containers[0].image).toContain(tag);
      expect(await diffOf(app, [web(tag)], given("Validate=false"))).toEqual([]);
    }
    const strict = deployment("web", { container }, { replicas: 0 });
    expect(await refusal(app.trySync([strict]))).toMatchObject({ code: "refused" });
  });

  test("Replace=true removes what people added, and keeps what controllers did", async ({ app }) => {
    const objects = [on("Replace=true", configMap("main", { declared: "1" }))];
    await app.sync(objects, given("Replace=true"));
    await editAs(app, "kubectl-edit", "ConfigMap/main", { data: { person: "1" } });
    await editAs(app, "operator", "ConfigMap/main", { data: { controller: "1" } });
    const data = { declared: "1", controller: "1" };
    expect((await diffOf(app, objects, given("Replace=true"))).map(({ after }) => after.data)).toEqual([data]);
    await app.sync(objects, given("Replace=true"));
    expect((await app.get("ConfigMap/main")).data).toEqual(data);
  });

  test("Force=true recreates an object, only for an immutable change", async ({ app }) => {
    const sync = async (target) => actionsOf(await app.sync([on("Force=true", target)], given("Force=true")));
    await sync(configMap("main", { a: "1" }));
    expect(await sync(frozen("main", { a: "2" }))).toEqual({ "ConfigMap/main": "updated" });
    expect(await sync(frozen("main", { a: "3" }))).toEqual({ "ConfigMap/main": "recreated" });
  });

  test("Force=true,Replace=true runs a task again on every sync", async ({ app }) => {
    const option = "Force=true,Replace=true";
    const objects = [on(option, task("seed")), on(option, MAIN)];
    await app.sync(objects, given(option));
    const first = await uidOf(app, "Pod/seed");
    expect(actionsOf(await app.sync(objects, given(option)))).toEqual({
      "Pod/seed": "recreated",
      "ConfigMap/main": "unchanged",
    });
    expect(await uidOf(app, "Pod/seed")).not.toBe(first);
  });

  test("FailOnSharedResource=true refuses what a release of another name tracks", async ({ app }) => {
    const option = "FailOnSharedResource=true";
    const of = (release, name) => annotated({ "meta.helm.sh/release-name": release }, configMap(name));
    await app.create(of("blog", "theirs"), of("shop", "main"));
    const error = await refusal(app.trySync([on(option, configMap("theirs"))], given(option)));
    expect(error).toMatchObject({ code: "refused", message: expect.stringContaining("Helm release blog") });
    await app.sync([on(option, MAIN)], given(option));
  });

  test("ClientSideApplyMigration=false leaves the fields of the tool before", async ({ app }) => {
    const option = "ClientSideApplyMigration=false";
    await app.create(MAIN);
    await editAs(app, "kubectl-client-side-apply", "ConfigMap/main", { data: { old: "1" } });
    await app.sync([on(option, configMap("main", { new: "1" }))], given(option));
    expect((await app.get("ConfigMap/main")).data).toEqual({ old: "1", new: "1" });
  });

  test("one that restates a default or Fairlead's way is no hazard", async ({ app }) => {
    const options = [
      "Prune=true,Delete=true,Replace=false,Force=false,CreateNamespace=false,Validate=true,PruneLast=false",
      "ApplyOutOfSyncOnly=false,ApplyOutOfSyncOnly=true,ServerSideApply=true,SkipDryRunOnMissingResource=true",
    ].join();
    expect(await hazardsOf(app, [on(options, MAIN)], given(options))).toEqual([]);
  });

  test("ServerSideApply=false gets a note and an unknown one a warning, and the sync goes on", async ({ app }) => {
    const options = "ServerSideApply=false,Frobnicate=true";
    expect(await hazardsOf(app, [on(options, MAIN), on(options, configMap("b"))], given(options))).toEqual([
      expect.stringContaining("ServerSideApply=false changes nothing"),
      expect.stringContaining("Frobnicate=true is unknown"),
    ]);
    await app.sync([on(options, MAIN)], given(options));
  });
});

describe.concurrent("sync options", () => {
  test("of an object override its app's", async ({ app }) => {
    const options = { syncOptions: ["Prune=false"], prune: true };
    await app.sync([MAIN, configMap("stays"), withOptions("Prune=true", configMap("goes"))], options);
    expect(actionsOf(await app.sync([MAIN], options))).toMatchObject({
      "ConfigMap/stays": "kept",
      "ConfigMap/goes": "deleted",
    });
  });

  test("PruneLast=true outranks the waves", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    await app.sync([
      MAIN,
      inWave(-1, configMap("a")),
      inWave(5, withOptions("PruneLast=true", configMap("b"))),
      configMap("c"),
    ]);
    await app.sync([MAIN], { client, prune: true });
    expect(
      writesOf(proxy)
        .filter((write) => write.startsWith("DELETE configmaps"))
        .map((write) => write.at(-1)),
    ).toEqual(["c", "a", "b"]);
  });

  test("CreateNamespace=true makes the app's namespace", async ({ app }) => {
    const home = `${app.namespace}-new`;
    await app.sync([MAIN], { namespace: home, syncOptions: ["CreateNamespace=true"] });
    expect(await app.get("ConfigMap/main", home)).toBeDefined();
  });
});

describe.concurrent("managedNamespaceMetadata", () => {
  test("makes the namespace, follows its list, and leaves the labels of others", async ({ app }) => {
    const home = `${app.namespace}-new`;
    const sync = (name, managedNamespaceMetadata) =>
      app.sync([configMap(name)], { name, namespace: home, managedNamespaceMetadata });
    await sync("shop", { labels: { team: "a", dropped: "1" }, annotations: { note: "1" } });
    expect((await app.get(`Namespace/${home}`)).metadata).toMatchObject({
      labels: { dropped: "1" },
      annotations: { note: "1" },
    });
    await sync("blog", { labels: { blog: "1" } });
    await sync("shop", { labels: { team: "b" } });
    const { labels, annotations } = (await app.get(`Namespace/${home}`)).metadata;
    expect([labels, annotations]).toEqual([{ "kubernetes.io/metadata.name": home, team: "b", blog: "1" }, undefined]);
  });

  test("gives way to a declared Namespace", async ({ app }) => {
    const declared = withMetadata({ labels: { team: "declared" } }, namespace(app.namespace));
    await app.sync([declared], { managedNamespaceMetadata: { labels: { team: "managed", extra: "1" } } });
    const { labels } = (await app.get(`Namespace/${app.namespace}`)).metadata;
    expect([labels.team, labels.extra]).toEqual(["declared", undefined]);
  });
});
