import { once } from "node:events";
import { readFileSync } from "node:fs";
import { cp } from "node:fs/promises";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { describe, expect, inject } from "vitest";
import { eventually, type TestApp } from "../../support/app.ts";
import { configMap, deployment, GATED, secret, widgetDefinition } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { test } from "./project.ts";

await putOnPath("helm");

const inline = (...objects: object[]) => `manifests = ${JSON.stringify(objects.map((each) => JSON.stringify(each)))}`;
const configOf = ({ namespace }: TestApp, body: string) => `resource "fairlead_sync" "shop" {
  name      = "shop"
  namespace = "${namespace}"
  ${body}
}`;

describe.concurrent("fairlead_sync", () => {
  test("ends a fetch that hangs at its timeout", async ({ app, tofu }) => {
    const server = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
    app.afterwards(() => server.close());
    await once(server, "listening");
    const url = `http://127.0.0.1:${server.address().port}/app.git`;
    await tofu.init(configOf(app, `repo_url = "${url}"\ntimeouts {\ncreate = "3s"\n}`));
    expect(await tofu.failToApply()).toContain("Timed out after 3s, waiting for git to fetch");
  });

  test("follows its files, shows drift and no secret, and is destroyed", async ({ app, tofu }) => {
    const files = (colour: string) => ({
      "k8s/settings.json": JSON.stringify(configMap("settings", { colour })),
      "k8s/key.json": JSON.stringify(secret("key", { token: `hunter-${colour}` })),
    });
    await tofu.write(files("blue"));
    await tofu.init(configOf(app, `path = "k8s"\n${inline(configMap("extra"))}`));
    const created = await tofu.apply();
    await tofu.expectNoChange();

    await app.patch("Secret/key", { stringData: { token: "hunter-red" } });
    await app.remove("ConfigMap/extra");
    const mended = await tofu.apply();
    expect(mended.text).toMatch(/"ConfigMap\/extra" = "\w+ \(missing\)" -> .*"secret \(differs at data.token\)"/);
    expect(await app.get("ConfigMap/extra")).toBeDefined();

    await tofu.write(files("green"));
    const edited = await tofu.apply(configOf(app, 'path = "k8s"'));
    expect((await app.get("ConfigMap/settings")).data).toEqual({ colour: "green" });
    expect(await app.get("ConfigMap/extra")).toBeUndefined();
    expect(JSON.stringify([created, mended, edited])).not.toMatch(/hunter|aHVudGVy/);

    await tofu.write({ "k8s/key.json": "{ broken" });
    await tofu.write({ "main.tf": "" });
    await tofu.apply();
    expect([await app.get("Secret/key"), await app.status()]).toEqual([undefined, undefined]);
  });

  test("leaves a CRD when it is destroyed, unless it has prune_protected", async ({ app, tofu }) => {
    const id = `crd/widgets.${app.group}`;
    const manifests = inline(widgetDefinition(app.group));
    await tofu.init(configOf(app, manifests));
    await tofu.apply();
    expect((await tofu.destroy()).text).toMatch(/was not deleted: it is a CRD.*prune_protected/);
    expect(await app.get(id)).toBeDefined();
    await tofu.apply(configOf(app, `${manifests}\nprune_protected = true`));
    await tofu.destroy();
    expect(await app.get(id)).toBeUndefined();
  });

  test("fails with the root cause, and the next apply spares what it had only taken over", async ({ app, tofu }) => {
    await app.create(configMap("settings"));
    const { uid } = (await app.get("ConfigMap/settings")).metadata;
    await tofu.init(configOf(app, inline(configMap("settings"), deployment("web", { tag: "missing" }))));
    expect(await tofu.failToApply()).toMatch(/Deployment\/web failed.*web:missing.*Fix:/);
    expect(await tofu.instance()).toMatchObject({ status: "tainted", attributes: { outcome: "failed" } });

    await tofu.apply(configOf(app, inline(configMap("settings"), deployment("web"))));
    expect((await app.get("ConfigMap/settings")).metadata.uid).toBe(uid);
  });

  test.for(["SIGINT", "SIGKILL"])("is finished by the next apply after %s", async (signal, { app, tofu }) => {
    await tofu.init(configOf(app, inline(deployment("web", GATED))));
    const applying = tofu.start("apply", "-auto-approve");
    await app.find("Deployment/web");
    applying.signal(signal);
    await applying.ended;
    if (signal === "SIGINT") expect((await tofu.instance()).attributes.outcome).toBe("interrupted");

    await tofu.apply(configOf(app, inline(deployment("web"))));
    expect((await app.status()).outcome).toBe("succeeded");
  });

  test("advises its own option for an empty app", async ({ app, tofu }) => {
    await tofu.init(configOf(app, inline()));
    expect(await tofu.failToApply()).toMatch(/set allow_empty = true/);
  });

  test("takes over an app that the command line made, and never taints it", async ({ app, tofu }) => {
    await app.sync([configMap("settings"), configMap("old")]);
    await tofu.init(configOf(app, inline(configMap("stranger"))));
    expect(await tofu.failToApply()).toMatch(/Choose another name, or set adopt = true/);
    const broken = configOf(app, inline(configMap("settings"), deployment("web", { tag: "missing" })));
    expect(await tofu.failToApply(broken)).toMatch(/nothing will delete it/);
    expect([await tofu.instance(), await app.get("ConfigMap/old")]).toEqual([undefined, expect.anything()]);

    await tofu.succeed("import", "fairlead_sync.shop", `shop:${app.namespace}`);
    expect((await tofu.apply(configOf(app, inline(configMap("settings"))))).text).toMatch(/0 added, 1 changed/);
    await eventually(async () => expect(await app.get("Deployment/web")).toBeUndefined());
  });

  test("plans nothing for a chart's random values or time, over a connection that is unknown at first", async ({
    app,
    tofu,
  }) => {
    const { clusters, users } = JSON.parse(readFileSync(inject("kubeconfig"), "utf8"));
    await tofu.write({
      "chart/Chart.yaml": "{ apiVersion: v2, name: shop, version: 1.0.0 }",
      "chart/templates/key.yaml": JSON.stringify(secret("key", { a: "{{ randAlpha 20 }}", b: "{{ .Values.b }}" })),
    });
    await tofu.init(`
      resource "terraform_data" "cluster" { input = "${clusters[0].cluster.server}" }
      provider "fairlead" {
        host                   = terraform_data.cluster.output
        token                  = "${users[0].user.token}"
        cluster_ca_certificate = base64decode("${clusters[0].cluster["certificate-authority-data"]}")
      }
      ${configOf(app, 'path = "chart"\n set = { b = "a,$b" }')}`);
    await tofu.apply();
    expect(atob((await app.get("Secret/key")).data.b)).toBe("a,$b");
    await tofu.expectNoChange();

    await tofu.write({ "chart/templates/at.yaml": JSON.stringify(configMap("at", { time: "{{ now | unixEpoch }}" })) });
    await tofu.apply();
    await tofu.expectNoChange();
  });

  test("patches a chart, and syncs when only the patches change", async ({ app, tofu }) => {
    await putOnPath("kustomize");
    const patching = (colour: string) =>
      configOf(app, `path = "chart"\n patches = ${JSON.stringify(JSON.stringify(configMap("paint", { colour })))}`);
    await tofu.write({
      "chart/Chart.yaml": "{ apiVersion: v2, name: shop, version: 1.0.0 }",
      "chart/templates/paint.yaml": JSON.stringify(configMap("paint", { colour: "blue" })),
    });
    await tofu.init(patching("red"));
    await tofu.apply();
    expect((await app.get("ConfigMap/paint")).data).toEqual({ colour: "red" });
    await tofu.expectNoChange();
    await tofu.init(patching("green"));
    await tofu.apply();
    expect((await app.get("ConfigMap/paint")).data).toEqual({ colour: "green" });
  });

  test("advises its own arguments, and takes manifests of several megabytes", async ({ app, tofu }) => {
    const large = [1, 2, 3, 4, 5].map((each) => configMap(`part-${each}`, { text: "x".repeat(500_000) }));
    await tofu.write(Object.fromEntries(large.map((each, index) => [`${index}.json`, JSON.stringify(each)])));
    const main = configOf(
      { namespace: `${app.namespace}-new` },
      'manifests = [for i in range(5) : file(format("%d.json", i))]',
    );
    await tofu.init(main);
    expect(await tofu.failToApply()).toMatch(/set create_namespace = true/);
    expect(await tofu.instance()).toBeUndefined();
  });

  test("the example deploys the claim, with an Application beside it", async ({ app, gitops, tofu }) => {
    const examples = resolve(import.meta.dirname, "../../../examples");
    await cp(join(examples, "terraform/main.tf"), join(tofu.folder, "main.tf"));
    await cp(join(examples, "claim-and-lease"), join(tofu.folder, "claim"), { recursive: true });
    const storage = readFileSync(join(tofu.folder, "claim/storage.yaml"), "utf8");
    await Promise.all([gitops.commit([configMap("page")], "examples/gitops/app"), gitops.start()]);
    const variables = { namespace: app.namespace, manifests: "claim", repository: gitops.repository.url };
    await tofu.write({
      "claim/storage.yaml": storage.replaceAll("on-first-use", app.namespace),
      "terraform.tfvars.json": JSON.stringify({ ...variables, application_namespace: gitops.home.namespace }),
    });
    await tofu.succeed("init");
    expect((await tofu.apply()).text).toMatch(/2 added.*health = "Healthy"/);
    expect((await app.get("PersistentVolumeClaim/data")).status.phase).toBe("Bound");
  });
});
