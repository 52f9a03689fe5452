import { describe, expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, lease, withMetadata } from "../../support/objects.ts";
import { AUTOMATED, FINALIZER, IN_CLUSTER, project, test } from "./gitops.ts";

const MARK = "fairlead.dev/installation";
const STATE = "Secret/fairlead-installation";
const markAs = (id: string | null) => ({ metadata: { annotations: { [MARK]: id } } });

describe.concurrent("an installation", () => {
  test("neither takes, prunes nor deletes what another's Application of the same name has", async ({ gitops, app }) => {
    const [kept, dropped] = [configMap("kept", { by: "one" }), configMap("dropped")];
    const commit = await gitops.deploy([kept, dropped, configMap("own")], {}, { finalizers: [FINALIZER] });
    await gitops.settles(commit);
    await app.patch("ConfigMap/kept", { ...markAs("other-hub"), data: { by: "other" } });
    await app.patch("ConfigMap/dropped", markAs("other-hub"));
    await gitops.hasCondition("SharedResourceWarning", /kept belongs to .*shop of the installation other-hub/);

    await gitops.settles(await gitops.commit([configMap("own", { second: "commit" })]));
    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get("ConfigMap/own")).toBeUndefined();
    expect((await app.get("ConfigMap/kept")).data).toEqual({ by: "other" });
    expect(await app.get("ConfigMap/dropped")).toBeDefined();
  });

  test("gets the objects of a lost cluster back by installationID, and keeps its own", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("own")], {}, {}));
    const stamp = `Application/${gitops.home.namespace}/shop:ConfigMap:${app.namespace}/earlier`;
    const annotations = { "fairlead.dev/owner": stamp, [MARK]: "lost-hub" };
    await app.create(withMetadata({ annotations }, configMap("earlier", { by: "lost" })));
    const commit = await gitops.commit([configMap("own"), configMap("earlier", { by: "rebuilt" })]);
    await gitops.hasCondition("SharedResourceWarning", /installation lost-hub/);
    expect((await app.get("ConfigMap/earlier")).data).toEqual({ by: "lost" });

    await gitops.home.create(configMap("argocd-cm", { installationID: "lost-hub" }));
    await gitops.settles(commit);
    expect((await app.get("ConfigMap/earlier")).data).toEqual({ by: "rebuilt" });
    await eventually(async () => expect(await app.get("ConfigMap/own")).toMatchObject(markAs("lost-hub")));
  });

  test("marks an earlier release's stamps with no sync, and has one ID on every start", async ({ gitops, app }) => {
    const [commit, controller] = await Promise.all([gitops.commit([deployment("web")]), gitops.start()]);
    await gitops.home.create(gitops.manifest());
    const { operationState } = await gitops.settles(commit);
    const before = await app.get("Deployment/web");
    await controller.stop();
    await app.patch("Deployment/web", markAs(null));
    await gitops.home.remove(STATE);

    await Promise.all([gitops.start(), gitops.start()]);
    const marked = { ...markAs(before.metadata.annotations[MARK]), spec: before.spec };
    await eventually(async () => expect(await app.get("Deployment/web")).toMatchObject(marked));
    await gitops.refresh();
    expect((await gitops.settles(commit)).operationState).toEqual(operationState);
  });

  test("does not bring the built-in default project back, even after a restart", async ({ gitops, app }) => {
    const [, controller] = await Promise.all([gitops.commit([configMap("settings")]), gitops.start()]);
    await gitops.home.create(project("default", {}));
    await eventually(async () => expect((await gitops.home.get(STATE)).data).toHaveProperty("hadDefaultProject"));
    await gitops.home.remove("AppProject/default");
    await gitops.home.create(gitops.manifest());
    await gitops.hasCondition("InvalidSpecError", /default does not exist/);

    await controller.stop();
    await gitops.start();
    await gitops.home.create(gitops.manifest({}, { name: "later" }));
    await gitops.hasCondition("InvalidSpecError", /default does not exist/, "later");
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
  });
});

describe.concurrent("an Application's author", () => {
  test("lifts an exclusion only with the project's consent", async ({ gitops, app }) => {
    await gitops.home.create(configMap("argocd-cm", { "resource.exclusions": "- kinds: [Lease]" }));
    const annotations = { "fairlead.dev/include": "*" };
    const commit = await gitops.deploy([lease("leader")], { project: "tenant" }, { annotations });
    const destinations = [{ server: IN_CLUSTER, namespace: app.namespace }];
    await gitops.home.create(project("tenant", { sourceRepos: ["*"], destinations }));
    await gitops.hasCondition("ExcludedResourceWarning", /allow-include: .*Lease/);
    expect(await app.get("Lease/leader")).toBeUndefined();

    await gitops.home.patch("AppProject/tenant", {
      metadata: { annotations: { "fairlead.dev/allow-include": "Lease" } },
    });
    await gitops.settles(commit);
    expect(await app.get("Lease/leader")).toBeDefined();
  });

  test("labels the namespace only with CreateNamespace=true", async ({ gitops, app }) => {
    const syncPolicy = { ...AUTOMATED, managedNamespaceMetadata: { labels: { team: "shop" } } };
    const readLabels = async () => (await app.get(`Namespace/${app.namespace}`)).metadata.labels;
    await gitops.settles(await gitops.deploy([configMap("settings")], { syncPolicy }));
    await gitops.hasCondition("UnsupportedFieldWarning", /managedNamespaceMetadata has no effect/);
    expect(await readLabels()).not.toHaveProperty("team");

    await gitops.edit({ spec: { syncPolicy: { syncOptions: ["CreateNamespace=true"] } } });
    await eventually(async () => expect(await readLabels()).toHaveProperty("team"));
  });
});
