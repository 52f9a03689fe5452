import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, describe, expect, inject } from "vitest";
import type { KubeObject } from "../../src/index.ts";
import { service } from "../support/admission.ts";
import { eventually, type TestApp, test } from "../support/app.ts";
import { annotated, configMap, deployment, object, secret, withMetadata } from "../support/objects.ts";
import { findProgram } from "../support/programs.ts";
import { diffOf, hazardsOf, statefulSet } from "./life.ts";

let helm: string;
beforeAll(async () => {
  helm = await findProgram("helm");
}, 300_000);

/** Runs a program in a chart whose templates are these objects. */
async function run(app: TestApp, objects: KubeObject[], program: string, ...args: string[]) {
  const home = await mkdtemp(join(tmpdir(), "fl-move-"));
  app.afterwards(() => rm(home, { recursive: true, force: true }));
  const cwd = join(home, "chart");
  await mkdir(join(cwd, "templates"), { recursive: true });
  await writeFile(join(cwd, "Chart.yaml"), "apiVersion: v2\nname: store\nversion: 1.0.0\n");
  await writeFile(
    join(cwd, "templates/all.yaml"),
    objects.map((each) => `---\n${JSON.stringify(each, undefined, 2)}\n`).join(""),
  );
  const target = ["-n", app.namespace, "--kubeconfig", inject("kubeconfig")];
  await promisify(execFile)(program, [...args, ...target], { cwd, env: { HOME: home } });
}

const kubectl =
  (...args: string[]) =>
  (app: TestApp, objects: KubeObject[]) =>
    run(app, objects, join(inject("binaries"), "kubectl"), ...args, "-f", "templates", "--validate=false");

const argo =
  (...flags: string[]) =>
  (app: TestApp, objects: KubeObject[]) => {
    const tracked = objects.map((each) =>
      annotated({ "argocd.argoproj.io/tracking-id": `shop:/${each.kind}:x/y` }, each),
    );
    return kubectl("apply", "--field-manager=argocd-controller", ...flags)(app, tracked);
  };

const TOOLS = {
  "kubectl apply": kubectl("apply"),
  "kubectl apply --server-side": kubectl("apply", "--server-side"),
  "helm install": (app: TestApp, objects: KubeObject[]) => run(app, objects, helm, "install", "shop", "."),
  "Argo CD, client-side": argo(),
  "Argo CD, server-side": argo("--server-side"),
};

const container = { ports: [{ containerPort: 80 }], env: [{ name: "A", value: "1" }] };

describe.for(Object.keys(TOOLS))("moving in from %s", { concurrent: true }, (tool) => {
  test("restarts nothing, removes that tool's dropped fields, and keeps those of others", async ({ app }) => {
    const same = [service("web"), statefulSet("db", "1Gi"), secret("same", { a: "hunter1" })];
    await TOOLS[tool](app, [
      withMetadata({ labels: { old: "1" } }, deployment("web", { container }, { revisionHistoryLimit: 3 })),
      configMap("settings", { a: "1", old: "1" }),
      object("v1", "Secret", "keys", { data: { a: btoa("hunter2"), old: btoa("hunter3") } }),
      ...same,
    ]);
    const pods = async () => (await app.list("Pod")).map(({ metadata }) => metadata.uid).sort();
    await eventually(async () => expect(await pods()).toHaveLength(2));
    await app.patch("ConfigMap/settings", { data: { theirs: "1" } });
    const restarted = { metadata: { annotations: { note: "theirs" } } };
    await app.patch("Deployment/web", restarted);
    const identity = async () => [
      await pods(),
      (await app.get("Service/web")).spec,
      (await app.get("StatefulSet/db")).spec,
    ];
    const before = await identity();

    const objects = [
      deployment("web", { container }),
      configMap("settings", { a: "1" }),
      secret("keys", { a: "hunter2" }),
      ...same,
    ];
    const differences = await diffOf(app, objects);
    const shown = (id: string) => differences.find(({ ref }) => `${ref.kind}/${ref.name}` === id);
    expect(shown("ConfigMap/settings")?.after?.data).toEqual({ a: "1", theirs: "1" });
    const keys = tool.startsWith("kubectl") ? ["a", "old"] : ["a"];
    expect(shown("Secret/keys")?.after?.data).toEqual(keys.includes("old") ? undefined : { a: "***" });
    expect(shown("Deployment/web")?.after?.metadata.labels).toBeUndefined();
    expect(shown("Deployment/web")?.after?.spec).toEqual({
      ...shown("Deployment/web")?.before?.spec,
      revisionHistoryLimit: 10,
    });
    for (const id of ["Service/web", "StatefulSet/db"])
      expect(shown(id)?.after?.spec, id).toEqual(shown(id)?.before?.spec);
    expect(JSON.stringify(differences)).not.toMatch(/hunter|aHVudGVy/);
    expect(await hazardsOf(app, objects)).toEqual(
      tool.startsWith("kubectl") ? [] : [expect.stringContaining("takes over 6 objects")],
    );

    await app.sync(objects);
    expect(await identity()).toEqual(before);
    expect(await app.list("ReplicaSet")).toHaveLength(1);
    expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1", theirs: "1" });
    expect(Object.keys((await app.get("Secret/keys")).data)).toEqual(keys);
    const { metadata, spec } = await app.get("Deployment/web");
    expect([metadata.labels, spec.revisionHistoryLimit]).toEqual([{ "fairlead.dev/app": "shop" }, 10]);
    expect(Object.keys(metadata.annotations).sort()).toEqual([
      "deployment.kubernetes.io/revision",
      "fairlead.dev/owner",
      "note",
    ]);
    expect(await diffOf(app, objects)).toEqual([]);
  });

  test("leaves what ignoreDifferences names, then and later", async ({ app }) => {
    await TOOLS[tool](app, [deployment("web", {}, { replicas: 0 }), secret("keys", { key: "precious" })]);
    const ignoreDifferences = [
      { group: "apps", kind: "Deployment", jsonPointers: ["/spec/replicas"] },
      { kind: "Secret", jsonPointers: ["/data"] },
    ];
    for (const version of ["1", "2"]) {
      const objects = [deployment("web"), object("v1", "Secret", "keys")].map((each) => annotated({ version }, each));
      await app.sync(objects, { ignoreDifferences });
      expect((await app.get("Deployment/web")).spec.replicas).toBe(0);
      expect((await app.get("Secret/keys")).data).toEqual({ key: btoa("precious") });
    }
  });

  test("can change a volume's type, a probe's handler and the strategy", async ({ app }) => {
    const web = (source, handler, spec = {}) =>
      deployment(
        "web",
        { volumes: [{ name: "v", ...source }], container: { readinessProbe: handler } },
        { replicas: 0, ...spec },
      );
    await TOOLS[tool](app, [
      web(
        { configMap: { name: "kube-root-ca.crt" } },
        { httpGet: { port: 80 } },
        { strategy: { rollingUpdate: { maxSurge: 2 } } },
      ),
    ]);
    const objects = [
      web({ emptyDir: {} }, { tcpSocket: { port: 80 } }, { strategy: { rollingUpdate: { maxUnavailable: 2 } } }),
    ];
    const [{ after }] = await diffOf(app, objects);
    await app.sync(objects);
    const { spec } = await app.get("Deployment/web");
    expect(spec.template.spec.volumes).toEqual([{ name: "v", emptyDir: {} }]);
    expect(spec.template.spec.containers[0].readinessProbe.httpGet).toBeUndefined();
    expect(spec.strategy.rollingUpdate).toEqual({ maxSurge: "25%", maxUnavailable: 2 });
    expect(after.spec).toEqual(spec);
  });
});

test.concurrent("a Secret that was made by hand keeps its values under an empty manifest", async ({ app }) => {
  await kubectl("create")(app, [secret("db", { password: "hunter2" })]);
  await app.sync([object("v1", "Secret", "db")]);
  expect((await app.get("Secret/db")).data).toEqual({ password: btoa("hunter2") });
});

test.concurrent("what a person applied to another tool's object stays", async ({ app }) => {
  await argo("--server-side")(app, [configMap("settings", { a: "1", old: "1" })]);
  await kubectl("apply", "--server-side")(app, [configMap("settings", { mine: "1" })]);
  await app.sync([configMap("settings", { a: "1" })]);
  expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1", mine: "1" });
});
