/** Someone removes what the controller itself goes by. */
import { expect, inject } from "vitest";
import { installCrds } from "../../../src/controller/install/crds.ts";
import { eventually } from "../../support/app.ts";
import { configMap, hook, task } from "../../support/objects.ts";
import { startProxy } from "../../support/proxy.ts";
import { AUTOMATED, IN_CLUSTER, test } from "./gitops.ts";

test("an object that loses its label gets it back, so that its next change is seen", async ({ gitops, app }) => {
  await gitops.settles(await gitops.deploy([configMap("a")]));
  await app.patch("ConfigMap/a", { metadata: { labels: { "fairlead.dev/app": null } } });
  await eventually(async () =>
    expect((await app.get("ConfigMap/a")).metadata.labels).toEqual({ "fairlead.dev/app": "shop" }),
  );
  await app.remove("ConfigMap/a");
  await app.find("ConfigMap/a");
});

test("a deleted record is written again with no hook, and a later commit prunes by it", async ({ gitops, app }) => {
  const kept = [hook("PreSync", task("migrate")), configMap("a")];
  await gitops.settles(await gitops.deploy([...kept, configMap("b")]));
  await gitops.settles(await gitops.repository.commit({ "README.md": "Apps" }));
  const { uid } = (await app.get("Pod/migrate")).metadata;

  await gitops.home.admin.delete({
    api: { group: "", version: "v1", kind: "Secret", plural: "secrets" },
    namespace: gitops.home.namespace,
    name: "fairlead-application.shop",
  });
  await gitops.shows({ history: [{ id: 0 }, { id: 1 }] });
  expect((await app.get("Pod/migrate")).metadata.uid).toBe(uid);
  await gitops.settles(await gitops.commit(kept));
  expect(await app.get("ConfigMap/b")).toBeUndefined();
});

test("a namespace that goes while its objects are being healed is made again", async ({ gitops, app }) => {
  const namespace = `${app.namespace}-made`;
  const spec = {
    destination: { server: IN_CLUSTER, namespace },
    syncPolicy: { ...AUTOMATED, syncOptions: ["CreateNamespace=true"] },
  };
  await gitops.settles(await gitops.deploy([configMap("a")], spec));
  const address = { api: { group: "", version: "v1", kind: "Namespace", plural: "namespaces" }, name: namespace };
  const { uid } = (await app.admin.get(address)).metadata;
  await app.admin.delete(address);
  await eventually(async () => expect((await app.admin.get(address))?.metadata.uid ?? uid).not.toBe(uid));
  await gitops.settles();
  expect(gitops.log.filter(({ message }) => message.includes("failed"))).toEqual([]);
});

test("a commit is found whose refresh came while the last one was still being answered", async ({ gitops }) => {
  const proxy = await startProxy(inject("kubeconfig"));
  gitops.home.afterwards(() => proxy.close());
  await installCrds(gitops.home.admin);
  await gitops.commit([configMap("a")]);
  await gitops.start({ kubeconfig: proxy.kubeconfig, installCrds: false, pollEvery: 0 });
  await gitops.home.create(gitops.manifest());
  await gitops.settles();

  let late: Promise<string> | undefined;
  proxy.intercept(async ({ method, path }) => {
    if (method !== "PATCH" || !path.endsWith("/applications/shop")) return undefined;
    late ??= gitops.commit([configMap("b")]);
    await late;
  });
  await gitops.edit({ metadata: { annotations: { "argocd.argoproj.io/refresh": "normal" } } });
  await gitops.settles(await eventually(() => late ?? Promise.reject(new Error("It has not been answered yet."))));
});
