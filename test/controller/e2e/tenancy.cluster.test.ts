import { describe, expect } from "vitest";
import { eventually } from "../../support/app.ts";
import { account, configMap, deployment, grant, lease, rules, secret, withMetadata } from "../../support/objects.ts";
import { FINALIZER, IN_CLUSTER, project, test } from "./gitops.ts";

const TENANT = { project: "tenant" };
const tenant = (namespace: string, spec: object = {}) =>
  project("tenant", { sourceRepos: ["*"], destinations: [{ server: IN_CLUSTER, namespace }], ...spec });
const WITHOUT_LEASES = configMap("argocd-cm", { "resource.exclusions": "- { apiGroups: ['*'], kinds: [Lease] }" });

describe.concurrent("a project", () => {
  test("must exist, and must allow the repository", async ({ gitops, app }) => {
    const commit = await gitops.deploy([configMap("settings")], TENANT);
    await gitops.hasCondition("InvalidSpecError", /tenant/);
    await gitops.home.create(tenant(app.namespace, { sourceRepos: ["https://git.example.com/*"] }));
    await gitops.hasCondition("InvalidSpecError", /fairlead-repository/);
    expect(await app.get("ConfigMap/settings")).toBeUndefined();

    await gitops.home.patch("AppProject/tenant", { spec: { sourceRepos: ["*"] } });
    await gitops.settles(commit);
  });

  test("stops a sync before any write, whatever the annotations say", async ({ gitops, app }) => {
    const outside = withMetadata({ namespace: gitops.home.namespace }, configMap("outside"));
    const annotations = { "fairlead.dev/include": "*", "fairlead.dev/adopt": "true" };
    await gitops.deploy([configMap("settings"), secret("key"), outside], TENANT, { annotations });
    await gitops.home.create(tenant(app.namespace, { namespaceResourceBlacklist: [{ group: "", kind: "Secret" }] }));
    await gitops.hasCondition("InvalidSpecError", /Secret.*key.*outside|outside.*Secret.*key/s);
    expect((await gitops.wait()).outcome).toBe("failed");
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
    expect(await gitops.home.get("ConfigMap/outside")).toBeUndefined();
  });

  test("keeps a deletion from what the record names outside it", async ({ gitops, app }) => {
    const outside = withMetadata({ namespace: gitops.home.namespace }, deployment("outside"));
    await gitops.deploy([configMap("settings"), outside], TENANT, { finalizers: [FINALIZER] });
    await gitops.home.create(tenant("*"));
    await gitops.settles();
    await gitops.home.patch("AppProject/tenant", { spec: tenant(app.namespace).spec });
    const { resources } = await gitops.hasCondition("InvalidSpecError", /outside/);
    // It is not even watched, so nothing of it shows.
    expect(resources.find(({ name }) => name === "outside").health).toBeUndefined();

    await gitops.home.remove("Application/shop");
    await gitops.gone();
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
    expect(await gitops.home.get("Deployment/outside")).toBeDefined();
  });

  test("writes with the rights of its service account", async ({ gitops, app }) => {
    const granted = rules(["*"], ["configmaps"]);
    await app.create(account("deployer"), ...grant("deployer", { kind: "ServiceAccount", name: "deployer" }, granted));
    await app.authorized(`system:serviceaccount:${app.namespace}:deployer`, granted[0]);
    await gitops.deploy([configMap("settings")], TENANT);
    const destinationServiceAccounts = [{ server: "*", namespace: "*", defaultServiceAccount: "deployer" }];
    await gitops.home.create(tenant(app.namespace, { destinationServiceAccounts }));
    await gitops.settles();

    await gitops.commit([configMap("settings"), secret("key")]);
    await gitops.hasCondition("ComparisonError", /deployer.*secrets/);
    expect(await app.get("Secret/key")).toBeUndefined();
  });

  test("lets no automated sync start in a closed window", async ({ gitops, app }) => {
    const window = { kind: "deny", schedule: "* * * * *", duration: "1h", applications: ["*"], manualSync: true };
    await gitops.deploy([configMap("settings")], TENANT);
    await gitops.home.create(tenant(app.namespace, { syncWindows: [window] }));
    await gitops.hasCondition("SyncWindowWarning", /denies/);
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
    expect((await gitops.sync()).outcome).toBe("succeeded");
  });
});

describe.concurrent("the controller", () => {
  test("reads no repository of its own machine unless it is told to", async ({ gitops }) => {
    await Promise.all([gitops.commit([configMap("settings")]), gitops.start({ allowLocalRepos: false })]);
    await gitops.home.create(gitops.manifest());
    await gitops.hasCondition("ComparisonError", /--allow-local-repos/);
  });

  test("gives an object to one Application, until that one lets go", async ({ gitops, app }) => {
    await gitops.settles(await gitops.deploy([configMap("own"), configMap("shared", { by: "shop" })]));
    await gitops.commit([configMap("shared", { by: "blog" })], "blog");
    await gitops.home.create(gitops.manifest({}, { name: "blog" }));
    await gitops.hasCondition("SharedResourceWarning", /shop/, "blog");
    expect((await app.get("ConfigMap/shared")).data).toEqual({ by: "shop" });

    const { uid } = (await app.get("ConfigMap/shared")).metadata;
    const commit = await gitops.commit([configMap("own")]);
    await Promise.all([gitops.settles(commit, "blog"), gitops.settles(commit)]);
    expect(await app.get("ConfigMap/shared")).toMatchObject({ metadata: { uid }, data: { by: "blog" } });
  });

  test("stops at an excluded object, and takes either way out", async ({ gitops, app }) => {
    await gitops.home.create(WITHOUT_LEASES);
    await gitops.deploy([configMap("settings"), lease("leader")]);
    const { outcome, message } = await gitops.wait();
    expect(outcome).toBe("failed");
    expect(message).toMatch(/Lease.*leader.*fairlead.dev\/include.*fairlead.dev\/acknowledge-excluded/s);
    expect(await app.get("ConfigMap/settings")).toBeUndefined();

    await gitops.edit({ metadata: { annotations: { "fairlead.dev/acknowledge-excluded": "Lease" } } });
    expect((await gitops.wait()).outcome).toBe("succeeded");
    await gitops.hasCondition("ExcludedResourceWarning", /leader/);
    expect(await app.get("Lease/leader")).toBeUndefined();

    await gitops.edit({ metadata: { annotations: { "fairlead.dev/include": "Lease" } } });
    expect((await gitops.wait()).outcome).toBe("succeeded");
    expect(await app.get("Lease/leader")).toBeDefined();
  });

  test("follows argocd-cm with no restart", async ({ gitops, app }) => {
    await gitops.home.create(WITHOUT_LEASES);
    await gitops.deploy([lease("leader")]);
    await gitops.hasCondition("ExcludedResourceWarning", /leader/);
    await gitops.home.remove("ConfigMap/argocd-cm");
    await eventually(async () => expect(await app.get("Lease/leader")).toBeDefined());
  });
});
