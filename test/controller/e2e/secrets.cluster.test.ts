/** Encrypted files and values from the cluster, under a controller that serves several projects. */
import { dump } from "js-yaml";
import { describe, expect } from "vitest";
import { eventually, type TestApp } from "../../support/app.ts";
import { configMap, deployment, secret, withMetadata } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { readStoredText } from "../../support/record.ts";
import { createAgeKey } from "../../support/sops.ts";
import { type GitOps, IN_CLUSTER, project, test } from "./gitops.ts";

await Promise.all([putOnPath("helm"), putOnPath("sops")]);

const key = createAgeKey();
const keysFor = (name: string) =>
  withMetadata(
    { labels: { "fairlead.dev/secret-type": "sops" } },
    secret("keys", { project: name, "main.agekey": key.identity }),
  );
const sealed = (password: string) => key.encrypt(dump(secret("db", { password })), { only: "stringData" });
const CHART = {
  "shop/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
  "shop/templates/all.yaml": dump(
    configMap("settings", { url: "db://shop:{{ .Values.password }}@{{ .Values.host }}" }),
  ),
};
const OPEN = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
const fromCluster = (references: string) => ({ annotations: { "fairlead.dev/values-from": references } });
const values = (fields: object) => ({ "values.yaml": dump(fields) });

const hasUrl = (app: TestApp, url: string) =>
  eventually(async () => expect((await app.get("ConfigMap/settings"))?.data).toEqual({ url }));

async function readPublished({ home, log }: GitOps): Promise<string> {
  return JSON.stringify([await home.list("Application"), await home.list("Event"), log, await readStoredText(home)]);
}

describe.concurrent("SOPS", () => {
  test("a key serves its own project alone, from when it is given until it is taken away", async ({ gitops, app }) => {
    await Promise.all([gitops.repository.commit({ "shop/db.yaml": sealed("Planted-one") }), gitops.start()]);
    await gitops.home.create(project("other", OPEN), keysFor("other"), gitops.manifest());
    const refusal = new RegExp(`shop/db.yaml is encrypted with SOPS for ${key.recipient}.*project=default`);
    await gitops.hasCondition("ComparisonError", refusal);
    expect(await app.get("Secret/db")).toBeUndefined();

    await gitops.edit({ spec: { project: "other" } });
    await gitops.settles();
    expect((await app.get("Secret/db")).data).toEqual({ password: btoa("Planted-one") });

    await gitops.home.patch("Secret/keys", { stringData: { project: "default" } });
    await gitops.hasCondition("ComparisonError", /project=other/);
    await gitops.home.patch("Secret/keys", { stringData: { project: "*" } });
    await gitops.settles();
  });

  test("a tampered file deploys nothing and prunes nothing", async ({ gitops, app }) => {
    await Promise.all([gitops.repository.commit({ "shop/db.yaml": sealed("Planted-one") }), gitops.start()]);
    await gitops.home.create(keysFor("default"), gitops.manifest());
    await gitops.settles();
    await gitops.repository.commit({ "shop/db.yaml": sealed("Planted-two").replace("name: db", "name: loot") });
    await gitops.hasCondition("ComparisonError", /shop\/db\.yaml has been changed since sops encrypted it/);
    expect([(await app.get("Secret/db")).data.password, await app.get("Secret/loot")]).toEqual([
      btoa("Planted-one"),
      undefined,
    ]);
  });

  test("decrypted values that a chart puts in no Secret are in no status, log or record", async ({ gitops, app }) => {
    const commit = (password: string) =>
      gitops.repository.commit({
        ...CHART,
        "shop/templates/web.yaml": dump(deployment("web", { tag: "{{ .Values.tag }}" })),
        "shop/secrets.yaml": key.encrypt(dump({ password, host: "db", unused: "Planted-unused", tag: "Planted-tag" })),
      });
    await Promise.all([commit("Planted-one"), gitops.start()]);
    const source = { repoURL: gitops.repository.url, path: "shop", helm: { valueFiles: ["secrets://secrets.yaml"] } };
    await gitops.home.create(keysFor("*"), gitops.manifest({ source }));
    await gitops.settles();
    await gitops.settles(await commit("Planted-two"));
    await hasUrl(app, "db://shop:Planted-two@db");
    expect(await readPublished(gitops)).not.toContain("Planted");

    // The record alone must be enough to heal, now that the key has gone.
    await gitops.home.remove("Secret/keys");
    await gitops.hasCondition("ComparisonError", /cannot be decrypted/);
    await app.patch("ConfigMap/settings", { data: { url: "edited" } });
    await hasUrl(app, "db://shop:Planted-two@db");
  });
});

describe.concurrent("values from the cluster", () => {
  test("are waited for by name, and each change is deployed, with no self-heal", async ({ gitops, app }) => {
    await Promise.all([gitops.repository.commit(CHART), gitops.start({ pollEvery: 0 })]);
    await app.create(configMap("shared", { "prod.yaml": "{host: first, password: weaker}" }));
    await gitops.home.create(
      gitops.manifest({ syncPolicy: { automated: {} } }, fromCluster("configmap/shared:prod.yaml, secret/db")),
    );
    await gitops.hasCondition("MissingValuesWarning", /Secret\/db in the namespace \S+, which does not exist yet/);
    const waiting = gitops.wait();

    await app.create(secret("db", { other: "x" }));
    await gitops.hasCondition("MissingValuesWarning", /has no key values\.yaml yet\. Its keys are: other\./);
    await app.patch("Secret/db", { stringData: values({ password: "Planted-one" }) });
    expect((await waiting).outcome).toBe("succeeded");
    await hasUrl(app, "db://shop:Planted-one@first");

    await app.patch("Secret/db", { stringData: values({ password: "Planted-two" }) });
    await hasUrl(app, "db://shop:Planted-two@first");
    await app.patch("ConfigMap/shared", { data: { "prod.yaml": "host: second" } });
    await hasUrl(app, "db://shop:Planted-two@second");
    await gitops.settles();
    expect(await readPublished(gitops)).not.toContain("Planted");
  });

  test("hold a manual sync until they are there", async ({ gitops, app }) => {
    await Promise.all([gitops.repository.commit(CHART), gitops.start()]);
    await gitops.home.create(gitops.manifest({ syncPolicy: {} }, fromCluster("secret/db")));
    const syncing = gitops.sync();
    await gitops.shows({ operationState: { phase: "Running", message: expect.stringContaining("Secret/db") } });
    await app.create(secret("db", values({ password: "Planted-one", host: "db" })));
    expect((await syncing).outcome).toBe("succeeded");
  });

  test("are not read where the project does not reach", async ({ gitops, app }) => {
    await Promise.all([gitops.repository.commit(CHART), gitops.start()]);
    await app.create(secret("db", values({ password: "Planted-one" })));
    const destinations = [{ server: IN_CLUSTER, namespace: "elsewhere" }];
    await gitops.home.create(
      project("elsewhere", { ...OPEN, destinations }),
      project("no-secrets", { ...OPEN, namespaceResourceBlacklist: [{ group: "", kind: "Secret" }] }),
      gitops.manifest({ project: "no-secrets" }, fromCluster("secret/db")),
    );
    await gitops.hasCondition("ComparisonError", /The values in Secret\/db may not be read: the project no-secrets/);
    await gitops.edit({ spec: { project: "elsewhere" } });
    await gitops.hasCondition("InvalidSpecError", /project elsewhere does not allow/);
    const destination = { server: IN_CLUSTER, namespace: "elsewhere" };
    await gitops.edit({ spec: { destination }, metadata: fromCluster(`secret/${app.namespace}/db`) });
    await gitops.hasCondition("InvalidSpecError", /values-from takes secret\/NAME/);
    await gitops.edit({ metadata: fromCluster("secret/db") });
    await gitops.hasCondition("MissingValuesWarning", /in the namespace elsewhere, which does not exist yet/);
    expect(await app.get("ConfigMap/settings")).toBeUndefined();
  });
});
