import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { type GitOps, IN_CLUSTER } from "../../controller/e2e/gitops.ts";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, GATED } from "../../support/objects.ts";
import { test } from "./project.ts";

const AUTOMATED = "sync_policy {\n automated {\n prune = true\n self_heal = false\n }\n }";
const BROKEN = [deployment("web", { tag: "missing" })];

function configOf(gitops: GitOps, { path = "shop", policy = AUTOMATED, more = "wait = true", type = "argocd" } = {}) {
  return `resource "${type}_application" "shop" {
    provider = argocd
    metadata {
      name      = "shop"
      namespace = "${gitops.home.namespace}"
    }
    spec {
      source {
        repo_url        = "${gitops.repository.url}"
        path            = "${path}"
        target_revision = "main"
      }
      destination {
        server    = "${IN_CLUSTER}"
        namespace = "${gitops.manifest().spec.destination.namespace}"
      }
      ${policy}
    }
    ${more}
  }`;
}

const limited = (limit: unknown, timeout = "5m") => `wait = true
  failed_phase_retry_limit = ${limit}
  timeouts {
    create = "${timeout}"
    update = "${timeout}"
  }`;

describe.concurrent("argocd_application", () => {
  test("is applied, updated, mended and destroyed", async ({ gitops, app, tofu }) => {
    await gitops.commit([configMap("next")], "next");
    const [commit] = await Promise.all([gitops.commit([configMap("first")]), gitops.start()]);
    await tofu.init(configOf(gitops), "argocd");
    await tofu.apply();
    expect((await tofu.instance()).attributes).toMatchObject({
      id: `shop:${gitops.home.namespace}`,
      status: [{ health: [{ status: "Healthy" }], sync: [{ status: "Synced", revision: commit }] }],
    });
    await tofu.expectNoChange();

    const others = { finalizers: ["example.com/kept"], labels: { "app.kubernetes.io/instance": "root" } };
    await gitops.edit({ metadata: others, spec: { syncPolicy: { retry: { refresh: true } } } });
    await tofu.expectNoChange();
    await gitops.edit({ metadata: { labels: { stray: "yes" } } });
    await tofu.apply(configOf(gitops, { path: "next" }));
    expect((await gitops.application()).metadata.labels).toEqual(others.labels);
    expect([await app.get("ConfigMap/first"), await app.get("ConfigMap/next")]).toEqual([undefined, expect.anything()]);
    expect(await gitops.application()).toMatchObject({
      metadata: others,
      spec: { syncPolicy: { retry: { refresh: true } } },
    });

    await gitops.edit({ metadata: { finalizers: null }, spec: { source: { targetRevision: "HEAD" } } });
    expect((await tofu.succeed("plan")).text).toMatch(/target_revision = "HEAD" -> "main"/);
    await tofu.destroy();
    expect([await gitops.application(), await app.get("ConfigMap/next")]).toEqual([undefined, undefined]);
  });

  test("is imported, moved to its other name, and can leave its objects", async ({ gitops, app, tofu }) => {
    await gitops.settles(await gitops.deploy([configMap("first")], { syncPolicy: { automated: { prune: true } } }));
    await tofu.init(configOf(gitops, { path: "other", more: "" }), "argocd");
    expect(await tofu.failToApply()).toMatch(/already exists, with another spec.*import it/);

    await tofu.write({ "main.tf": configOf(gitops, { more: "" }) });
    await tofu.succeed("import", "argocd_application.shop", `shop:${gitops.home.namespace}`);
    await tofu.expectNoChange();

    const moved = "moved {\n from = argocd_application.shop\n to = fairlead_application.shop\n }";
    const { text } = await tofu.apply(`${configOf(gitops, { type: "fairlead", more: "cascade = false" })}\n${moved}`);
    expect(text).toMatch(/0 added, 1 changed, 0 destroyed/);
    await tofu.destroy();
    await gitops.gone();
    expect(await app.get("ConfigMap/first")).toBeDefined();
  });

  test("opens the state that terraform-provider-argocd left", async ({ gitops, tofu }) => {
    await gitops.settles(await gitops.deploy([configMap("first")], { syncPolicy: { automated: { prune: true } } }));
    const state = (await readFile(join(import.meta.dirname, "states/argocd-provider.json"), "utf8"))
      .replaceAll("HOME", gitops.home.namespace)
      .replace("DESTINATION", gitops.manifest().spec.destination.namespace)
      .replace("REPOSITORY", gitops.repository.url);
    await tofu.write({ "terraform.tfstate": state });
    const providers = ["example.com/argoproj-labs/argocd", "fairlead.dev/fairlead/fairlead"];
    await tofu.succeed("state", "replace-provider", "-auto-approve", ...providers);
    await tofu.init(configOf(gitops), "argocd");
    await tofu.expectNoChange();

    const ignoring = configOf(gitops, { path: "other", more: "lifecycle {\n ignore_changes = all\n }" });
    await tofu.write({ "main.tf": ignoring });
    await tofu.expectNoChange();
  });

  test("syncs a manual app when it is asked to, with a path that is unknown at first", async ({
    gitops,
    app,
    tofu,
  }) => {
    await Promise.all([gitops.commit([configMap("first")]), gitops.start()]);
    const main = configOf(gitops, { path: "PATH", policy: "sync_policy {}", more: "wait = true\n sync = true" });
    const given = 'resource "terraform_data" "path" {\n input = "shop"\n }';
    await tofu.init(`${main.replace('"PATH"', "terraform_data.path.output")}\n${given}`, "argocd");
    await tofu.apply();
    expect(await app.get("ConfigMap/first")).toBeDefined();
    await tofu.expectNoChange();
  });

  test("is kept in the state at Ctrl-C, so that a destroy finds it", async ({ gitops, app, tofu }) => {
    await Promise.all([gitops.commit([deployment("web", GATED)]), gitops.start()]);
    await tofu.init(configOf(gitops), "argocd");
    const applying = tofu.start("apply", "-auto-approve");
    await app.find("Deployment/web");
    applying.signal("SIGINT");
    expect(await applying.ended).toMatchObject({ code: 1, text: expect.stringMatching(/was interrupted/) });
    expect(await tofu.instance()).toMatchObject({ status: "tainted", attributes: { outcome: "interrupted" } });

    await tofu.destroy();
    expect([await gitops.application(), await app.get("Deployment/web")]).toEqual([undefined, undefined]);
  });
});

describe.concurrent("failed_phase_retry_limit", () => {
  test("of 5 ends a create with the cause, and the next apply works", async ({ gitops, tofu }) => {
    await Promise.all([gitops.commit(BROKEN), gitops.start()]);
    await tofu.init(configOf(gitops, { more: limited(5) }), "argocd");
    expect(await tofu.failToApply()).toMatch(/failed to sync.*web:missing/);
    const { status, attributes } = await tofu.instance();
    expect([status, attributes.outcome]).toEqual(["tainted", "failed"]);
    // A lower bound, which no slow machine can break.
    expect(Date.now() - Date.parse(attributes.status[0].operation_state[0].finished_at)).toBeGreaterThan(5000);

    await gitops.commit([deployment("web")]);
    expect((await tofu.apply()).text).toMatch(/1 added, 0 changed, 1 destroyed/);
  });

  test("of 0 ends an update at first sight, and does not count an earlier spec's failure", async ({ gitops, tofu }) => {
    await gitops.commit(BROKEN, "broken");
    await Promise.all([gitops.commit([deployment("web")]), gitops.start()]);
    await tofu.init(configOf(gitops, { more: limited(0) }), "argocd");
    await tofu.apply();
    expect(await tofu.failToApply(configOf(gitops, { path: "broken", more: limited(0) }))).toMatch(/web:missing/);
    // The spec is in the cluster by now, and that must not pass for success.
    expect(await tofu.failToApply()).toMatch(/web:missing/);
    await tofu.apply(configOf(gitops, { more: limited(0) }));
  });

  test.for([
    ["unset", limited(0, "6s").replace(/failed_phase.*/, "")],
    ["null", limited("null", "6s")],
    ["negative", limited(-1, "6s")],
  ])("%s waits out the timeout", async ([, more], { gitops, tofu }) => {
    // The very spec that is applied, as a new one would get a new try, which may outlast the timeout.
    await gitops.deploy(BROKEN, { revisionHistoryLimit: 10, syncPolicy: { automated: { prune: true } } });
    await Promise.all([gitops.fails(/web:missing/), tofu.init(configOf(gitops, { more }), "argocd")]);
    const before = await gitops.application();
    expect(await tofu.failToApply()).toMatch(/timed out after 6s.*web:missing/);
    const after = await gitops.application();
    expect([after.spec, after.status.operationState]).toEqual([before.spec, before.status.operationState]);
  });

  test("lets an app that leaves the failed phase in time succeed", async ({ gitops, tofu }) => {
    await gitops.deploy(BROKEN, { syncPolicy: { automated: { prune: true } } });
    await Promise.all([gitops.fails(/web:missing/), tofu.init(configOf(gitops, { more: limited(60) }), "argocd")]);
    const applying = tofu.apply();
    await eventually(async () => expect((await gitops.application()).spec.revisionHistoryLimit).toBe(10));
    await gitops.commit([deployment("web")]);
    await applying;
  });
});
