import { once } from "node:events";
import { cp, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { describe, expect, inject } from "vitest";
import { eventually } from "../../support/app.ts";
import { claim, configMap, deployment, GATED, inWave, mounting, secret, storageClass } from "../../support/objects.ts";
import { helm, passwordOf, writeChart } from "../terraform/chart.ts";
import { test } from "./host.ts";

const failureOf = (call: Promise<unknown>) => call.then(() => expect.fail("It succeeded.")).catch((error) => error);

describe.concurrent("Sync", { timeout: 180_000 }, () => {
  test("finishes a create that was killed while its claim waited for a pod", async ({ app, host }) => {
    const web = deployment("web", { ...GATED, ...mounting({ persistentVolumeClaim: { claimName: "data" } }) });
    const manifests = [storageClass(app.namespace), claim("data", app.namespace), inWave(1, web)];
    const inputs = await host.inputsOf("Sync", { namespace: app.namespace, manifests });
    const killed = failureOf(host.create(inputs));
    await app.find("Deployment/web");
    const { uid } = (await app.get("PersistentVolumeClaim/data")).metadata;
    await host.kill();
    expect((await killed).state).toBeUndefined();

    const [state] = await Promise.all([host.create(inputs), app.release("web")]);
    expect(state).toMatchObject({ id: `shop:${app.namespace}`, outputs: { outcome: "succeeded", revision: 1 } });
    expect(await app.get("PersistentVolumeClaim/data")).toMatchObject({
      metadata: { uid },
      status: { phase: "Bound" },
    });
    expect(await host.diff(await host.read(state), inputs)).toBe("same");
  });

  test("ends a fetch that hangs at its timeout", async ({ app, host }) => {
    const server = createServer((socket) => socket.on("error", () => {})).listen(0, "127.0.0.1");
    app.afterwards(() => server.close());
    await once(server, "listening");
    const repoUrl = `http://127.0.0.1:${server.address().port}/app.git`;
    const inputs = await host.inputsOf("Sync", { namespace: app.namespace, repoUrl, timeouts: { create: "3s" } });
    expect((await failureOf(host.create(inputs))).message).toContain("Timed out after 3s, waiting for git to fetch");
  });

  test("is updated, shows drift after a refresh, and is deleted", async ({ app, host }) => {
    const kubeconfig = await readFile(inject("kubeconfig"), "utf8");
    const argsWith = (token: string) => ({
      kubeconfig,
      namespace: app.namespace,
      manifests: [secret("key", { token })],
    });
    const first = await host.inputsOf("Sync", argsWith("one"));
    expect(host.secrets.sort()).toEqual(["kubeconfig", "manifests"]);
    const created = await host.create(first);
    const second = { ...first, ...argsWith("two") };
    expect(await host.diff(created, { ...first, name: "other" })).toBe("replace");
    expect(await host.diff(created, second)).toBe("update");
    const updated = await host.update(created, second);

    await app.patch("Secret/key", { stringData: { token: "three" } });
    const refreshed = await host.read(updated);
    expect(refreshed.outputs.objects).toEqual({ "Secret/key": "secret (differs at data.token)" });
    expect(await host.diff(refreshed, second)).toBe("update");
    const mended = await host.update(refreshed, second);
    expect(atob((await app.get("Secret/key")).data.token)).toBe("two");

    // As when a resource is given a parent: the new one is created, and then the old one is deleted.
    const heir = await host.create(second);
    await host.delete(mended);
    expect(await app.get("Secret/key")).toBeDefined();
    await host.delete(heir);
    expect([await app.get("Secret/key"), await host.read(heir)]).toEqual([undefined, undefined]);
  });

  test("that fails gives the root cause, and a state that can be deleted", async ({ app, host }) => {
    const manifests = [deployment("web", { tag: "missing" })];
    const inputs = await host.inputsOf("Sync", { namespace: app.namespace, manifests });
    expect(await host.check({ ...inputs, values: "a: 1" })).toEqual(["values needs path or repoUrl."]);
    expect(await host.check({ ...inputs, prun: false })).toEqual([expect.stringMatching(/no option prun/)]);
    expect(await host.check({ ...inputs, timeouts: { create: 300 } })).toEqual([
      expect.stringMatching(/be a duration/),
    ]);
    const unquoted = [deployment("web", { container: { env: [{ name: "PIN", value: 987654321 }] } })];
    const rejected = await failureOf(host.create({ ...inputs, manifests: unquoted }));
    expect(rejected.message).toMatch(/PIN.*expected string, got another type/);
    const { message, state } = await failureOf(host.create(inputs));
    expect(message).toMatch(/Deployment\/web failed.*web:missing/s);
    expect(await host.diff(state, inputs)).toBe("update");
    await host.delete(state);
    expect(await app.get("Deployment/web")).toBeUndefined();
  });

  test("keeps a chart's random value, and names its key before new values replace it", async ({ app, host }) => {
    const inputs = await host.inputsOf("Sync", { namespace: app.namespace, path: await writeChart(host.folder) });
    const created = await host.create(inputs);
    const password = await passwordOf(app);
    expect(await host.diff(await host.read(created), inputs)).toBe("same");
    const beside = { ...inputs, manifests: [configMap("extra")] };
    expect(await host.diff(created, beside)).toBe("update");
    const updated = await host.update(created, beside);
    expect([await passwordOf(app), host.warnings]).toEqual([password, expect.not.stringContaining("replaces")]);

    expect(await host.diff(updated, { ...beside, values: "04da6b54-80e4-46f7-96ec-b56ff0331ba9" })).toBe("update");
    await eventually(() => expect(host.warnings).toMatch(/if this apply changes values.\n.*password in Secret\/key/));
    const red = { ...beside, values: "colour: red" };
    expect(await host.diff(updated, red)).toBe("update");
    await eventually(() =>
      expect(host.warnings).toMatch(/warning: This replaces the value of password in Secret\/key/),
    );
    await host.delete(await host.update(updated, red));
    expect(host.warnings).not.toContain(password);
    expect(await app.list("Secret")).toEqual([]);
  });

  test("takes over a Helm release, and does not delete one that it failed to", async ({ app, host }) => {
    const path = await writeChart(host.folder);
    await helm(app, "install", "shop", path, "--set", "colour=red", "--wait");
    const password = await passwordOf(app);
    const inputs = await host.inputsOf("Sync", { namespace: app.namespace, path });
    await expect(host.create(inputs)).rejects.toThrow(/set reuseValues: true.*set resetValues: true/);
    const reusing = { ...inputs, reuseValues: true };
    const { state } = await failureOf(host.create({ ...reusing, manifests: [deployment("bad", { tag: "missing" })] }));
    await host.delete(state);
    await eventually(() => expect(host.warnings).toMatch(/The Helm release shop was not deleted/));

    const taken = await host.create(reusing);
    expect([await passwordOf(app), await host.diff(await host.read(taken), reusing)]).toEqual([password, "same"]);
  });
});

describe.concurrent("Application", () => {
  test("finds its own after a kill, even with a mended spec, and refuses another's", async ({ app, gitops, host }) => {
    await gitops.commit([configMap("settings")], "mended");
    await Promise.all([gitops.commit([deployment("web", GATED)]), gitops.start()]);
    const { spec } = gitops.manifest();
    const inputs = await host.inputsOf("Application", {
      metadata: { namespace: gitops.home.namespace },
      spec,
      wait: true,
    });
    const killed = failureOf(host.create(inputs));
    await app.find("Deployment/web");
    await Promise.all([host.kill(), killed]);

    const mended = { ...inputs, spec: { ...spec, source: { ...spec.source, path: "mended" } } };
    await expect(host.create({ ...mended, creator: "shop/other/shop" })).rejects.toThrow(/already exists/);
    const state = await host.create(mended);
    expect(state.outputs).toMatchObject({ outcome: "succeeded", status: { health: { status: "Healthy" } } });
    expect(await host.diff(await host.read(state), mended)).toBe("same");

    const labels = { "app.kubernetes.io/instance": "root" };
    await gitops.edit({ metadata: { labels }, spec: { source: { targetRevision: "HEAD" } } });
    const drifted = await host.read(state);
    expect(await host.diff(drifted, mended)).toBe("update");
    const updated = await host.update(drifted, mended);
    expect((await gitops.application()).metadata.labels).toEqual(labels);
    const paused = { ...mended.spec, syncPolicy: { automated: { ...spec.syncPolicy.automated, enabled: false } } };
    expect(await host.diff(updated, { ...mended, spec: paused })).toBe("update");

    const heir = await host.create(mended);
    await host.delete(updated);
    expect((await gitops.application()).metadata.deletionTimestamp).toBeUndefined();
    await host.delete(heir);
    expect([await host.read(state), await app.get("ConfigMap/settings")]).toEqual([undefined, undefined]);
  });

  test("fails at its limit, and a refresh mends the state once the app has come right", async ({ gitops, host }) => {
    await Promise.all([gitops.commit([deployment("web", { tag: "missing" })]), gitops.start()]);
    const args = { metadata: { namespace: gitops.home.namespace }, spec: gitops.manifest().spec };
    const inputs = await host.inputsOf("Application", { ...args, wait: true, failedPhaseRetryLimit: 0 });
    const { message, state } = await failureOf(host.create(inputs));
    expect(message).toMatch(/failed to sync.*web:missing/s);
    expect(await host.diff(await host.read(state), inputs)).toBe("update");

    await gitops.settles(await gitops.commit([deployment("web")]));
    expect(await host.diff(await host.read(state), inputs)).toBe("same");
  });
});

test("the example deploys the claim, with an Application beside it", async ({ app, gitops, host }) => {
  const examples = resolve(import.meta.dirname, "../../../examples");
  await cp(join(examples, "pulumi"), host.folder, { recursive: true });
  await cp(join(examples, "claim-and-lease"), join(host.folder, "claim"), { recursive: true });
  const storage = join(host.folder, "claim/storage.yaml");
  await writeFile(storage, (await readFile(storage, "utf8")).replaceAll("on-first-use", app.namespace));
  await Promise.all([gitops.commit([configMap("page")], "examples/gitops/app"), gitops.start()]);
  const resources = await host.run(join(host.folder, "index.js"), {
    ...{ "shop:namespace": app.namespace, "shop:manifests": "claim", "shop:repository": gitops.repository.url },
    "shop:applicationNamespace": gitops.home.namespace,
  });
  const states = await Promise.all(resources.map((inputs) => host.create(inputs)));
  expect(states.map(({ outputs }) => outputs.outcome)).toEqual(["succeeded", "succeeded"]);
  expect((await app.get("PersistentVolumeClaim/data")).status.phase).toBe("Bound");
});
