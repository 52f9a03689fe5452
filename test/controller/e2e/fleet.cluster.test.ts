import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, inject } from "vitest";
import { installCrds } from "../../../src/controller/install/crds.ts";
import { connect } from "../../../src/kube/connect.ts";
import { startSandbox } from "../../../src/sandbox/index.ts";
import { startFairlead } from "../../fronts/cli/program.ts";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, GATED, hook, inWave, secret, task } from "../../support/objects.ts";
import { labelledSecret, test } from "./gitops.ts";

const read = (kubeconfig: string) => JSON.parse(readFileSync(kubeconfig, "utf8"));
const HELD = [hook("PreSync", task("migrate")), deployment("web", GATED), inWave(1, configMap("later"))];

describe("replicas", () => {
  test("finish the sync of one that is killed, and repeat no hook", async ({ gitops, app }) => {
    await installCrds(app.admin);
    const args = ["controller", "-n", gitops.home.namespace, "--allow-local-repos"];
    const doomed = startFairlead(args, { env: { KUBECONFIG: inject("kubeconfig") } });
    const commit = await gitops.commit(HELD);
    await gitops.home.create(gitops.manifest());
    await app.find("Deployment/web");
    const { operationState } = await gitops.shows({ operationState: { phase: "Running" } });
    const { uid } = (await app.get("Pod/migrate")).metadata;

    doomed.child.kill("SIGKILL");
    await Promise.all([gitops.start(), app.release("web")]);
    expect((await gitops.settles(commit)).operationState.startedAt).toBe(operationState.startedAt);
    expect(await app.get("ConfigMap/later")).toBeDefined();
    expect((await app.get("Pod/migrate")).metadata.uid).toBe(uid);
  });

  test("share out Applications, and hand them over at a shutdown", async ({ gitops, app }) => {
    const names = ["a", "b", "c", "d", "e", "f"];
    const [first] = await Promise.all([gitops.start(), gitops.start()]);
    const files = names.map((name) => [`${name}/all.yaml`, [deployment(name, GATED), inWave(1, configMap(name))]]);
    await gitops.repository.commit(Object.fromEntries(files));
    await gitops.home.create(...names.map((name) => gitops.manifest({}, { name })));
    for (const name of names) await app.find(`Deployment/${name}`);

    await first.stop();
    await Promise.all(names.map((name) => app.release(name)));
    for (const name of names) expect((await gitops.settles(undefined, name)).history).toHaveLength(1);
  });
});

describe("the controller", () => {
  test("moves an app to another cluster, and goes on with its own while that one is down", async ({ gitops, app }) => {
    const other = await startSandbox({ binaries: inject("binaries") });
    gitops.home.afterwards(other.stop);
    const { clusters, users } = read(other.kubeconfig);
    const tlsClientConfig = { caData: clusters[0].cluster["certificate-authority-data"] };
    const config = JSON.stringify({ bearerToken: users[0].user.token, tlsClientConfig });
    await gitops.home.create(labelledSecret("cluster", "edge", { name: "edge", server: other.server, config }));
    const edge = await connect({ kubeconfig: other.kubeconfig });
    gitops.home.afterwards(() => edge.close());
    const settings = {
      api: (await edge.readCatalog()).findByName("ConfigMap"),
      namespace: app.namespace,
      name: "settings",
    };

    const destination = { name: "edge", namespace: app.namespace };
    const syncPolicy = { automated: { selfHeal: true }, syncOptions: ["CreateNamespace=true"] };
    const objects = [configMap("settings", { a: "1" }), deployment("web")];
    await gitops.settles(await gitops.deploy(objects, { syncPolicy }));
    await gitops.edit({ spec: { destination: { ...destination, server: null } } });
    await gitops.shows({ history: [{ id: 0 }, { id: 1 }] });
    expect(gitops.log).toContainEqual(
      expect.objectContaining({ message: expect.stringMatching(/objects there stay/) }),
    );
    await edge.patch(settings, "merge", { data: { a: "2" } });
    await eventually(async () => expect((await edge.get(settings)).data).toEqual({ a: "1" }));

    await other.stop();
    await gitops.repository.commit({ "shop/more.yaml": configMap("more"), "near/all.yaml": configMap("near") });
    await gitops.home.create(gitops.manifest({}, { name: "near" }));
    await gitops.settles(undefined, "near");
    // A cluster that has answered before gets a minute to come back, and a new connection does not.
    const rotated = config.replace(users[0].user.token, "rotated");
    await gitops.home.patch("Secret/edge", { stringData: { config: rotated } });
    await gitops.hasCondition("ComparisonError", /127\.0\.0\.1/);
    expect(await app.get("ConfigMap/more")).toBeUndefined();
    expect(JSON.stringify([await gitops.application(), gitops.log])).not.toContain(users[0].user.token);
  });

  test("syncs at a signed push, with no polling", async ({ gitops }) => {
    await gitops.home.create(secret("argocd-secret", { "webhook.github.secret": "shh" }));
    const [{ url }] = await Promise.all([
      gitops.start({ pollEvery: 0, listen: "127.0.0.1:0" }),
      gitops.commit([configMap("one")]),
    ]);
    await gitops.home.create(gitops.manifest());
    await gitops.settles();

    const commit = await gitops.commit([configMap("two")]);
    const body = JSON.stringify({ ref: "refs/heads/main", repository: { clone_url: gitops.repository.url } });
    const signature = `sha256=${createHmac("sha256", "shh").update(body).digest("hex")}`;
    const headers = { "x-github-event": "push", "x-hub-signature-256": signature, "content-type": "application/json" };
    expect((await fetch(`${url}/api/webhook`, { method: "POST", headers, body })).status).toBe(202);
    await gitops.settles(commit);
    expect(await (await fetch(`${url}/metrics`)).text()).toMatch(/fairlead_app_info\{.*sync_status="Synced"/);

    // A new Application needs no push to see the latest commit.
    const later = await gitops.commit([configMap("three")], "blog");
    await gitops.home.create(gitops.manifest({}, { name: "blog" }));
    expect(await gitops.wait({ name: "blog" })).toMatchObject({
      application: { status: { sync: { revision: later } } },
    });
  });
});
