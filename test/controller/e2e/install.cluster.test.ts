import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { hashSync } from "bcryptjs";
import { expect, inject, onTestFinished } from "vitest";
import { CRDS, installCrds } from "../../../src/controller/install/crds.ts";
import { type InstallOptions, installManifests } from "../../../src/index.ts";
import { startSandbox } from "../../../src/sandbox/index.ts";
import { fairlead, folderWith, start, startFairlead } from "../../fronts/cli/program.ts";
import { createClient } from "../../server/serve.ts";
import { chart, PATH } from "../../source/render/setup.ts";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, object, secret, withMetadata } from "../../support/objects.ts";
import { signIn } from "../../support/page-client.ts";
import { FINALIZER, IN_CLUSTER, project, test } from "./gitops.ts";

const ACCOUNT = "fairlead-controller";
const SERVER = "fairlead-server";
const EVERYTHING = { verbs: ["*"], apiGroups: ["*"], resources: ["*"] };

const podOf = (manifests, name = ACCOUNT) =>
  manifests.find(({ kind, metadata }) => kind === "Deployment" && metadata.name === name).spec.template.spec;

async function kubectl(kubeconfig: string, args: string[], input?: string) {
  const program = join(inject("binaries"), "kubectl");
  const { code, stdout, stderr } = await start(program, args, { env: { KUBECONFIG: kubeconfig }, input }).ended;
  expect([code, stderr]).toEqual([0, ""]);
  return stdout;
}

/** Runs each container's arguments as a process. Only the first has the account's token. */
async function startPod(admin: string, namespace: string, pod) {
  const config = JSON.parse(readFileSync(admin, "utf8"));
  config.users[0].user = {
    token: (await kubectl(admin, ["create", "token", pod.serviceAccountName, "-n", namespace])).trim(),
  };
  const KUBECONFIG = join(folderWith({ config: JSON.stringify(config) }), "config");
  const [main, renderer] = pod.containers;
  const shared = folderWith();
  const toLocal = (arg: string) =>
    arg.replace(renderer.volumeMounts[0].mountPath, shared).replace("=:8080", "=127.0.0.1:0");
  startFairlead(renderer.args.map(toLocal), { env: { PATH } });
  const args = [...main.args.map(toLocal), "--allow-local-repos", ...(main.name === "controller" ? ["--poll=1s"] : [])];
  const running = startFairlead(args, { env: { KUBECONFIG, TMPDIR: folderWith() } });
  const stop = async () => {
    running.child.kill();
    const { code, stderr } = await running.ended;
    expect(stderr).not.toMatch(/"level":"error"|forbidden/i);
    expect(code).toBe(0);
  };
  return { ...running, stop, kubeconfig: KUBECONFIG };
}

/** Runs the controller's pod, and gives the function that stops it. */
async function runPod(admin: string, namespace: string, manifests: object[]) {
  const { shows, stop } = await startPod(admin, namespace, podOf(manifests));
  await shows("The controller has started.");
  return stop;
}

test.for([ACCOUNT, SERVER])("gives the token to %s alone, and shares one folder with the render server", (name) => {
  const pod = podOf(installManifests({ image: "x" }), name);
  const [main, renderer] = pod.containers.map(({ volumeMounts }) => volumeMounts);
  expect(pod.serviceAccountName).toBe(name);
  expect(pod.automountServiceAccountToken).toBe(false);
  expect(pod.volumes.filter(({ emptyDir }) => !emptyDir).map(({ name }) => name)).toEqual(["token"]);
  expect(renderer).toEqual([
    { name: "sources", mountPath: expect.any(String) },
    { name: "memory", mountPath: `${renderer[0].mountPath}/memory` },
  ]);
  expect(pod.volumes).toContainEqual({ name: "memory", emptyDir: { medium: "Memory" } });
  expect(main).toEqual(expect.arrayContaining([...renderer, expect.objectContaining({ name: "token" })]));
});

test.for<[Partial<InstallOptions>, string[], boolean]>([
  [{}, ["Namespace"], true],
  [{ crds: true }, ["Namespace", "CustomResourceDefinition"], false],
  [{ crds: false }, ["Namespace"], false],
  [{ destinations: ["shop"] }, ["Namespace"], false],
  [{ namespaces: ["argocd"] }, [], true],
])("with %j, prints %j", ([options, kinds, addsCrds]) => {
  const manifests = installManifests({ image: "x", ...options });
  const shared = manifests.filter(
    ({ kind, metadata }) => kind === "Namespace" || !metadata.name.startsWith("fairlead-"),
  );
  expect([...new Set(shared.map(({ kind }) => kind))]).toEqual(kinds);
  expect(podOf(manifests).containers[0].args.includes("--install-crds")).toBe(addsCrds);
});

test("--no-server leaves out the server, and nothing else", async () => {
  const print = async (...flags: string[]) =>
    JSON.parse((await fairlead(["install", "-o", "json", ...flags])).stdout).items;
  const [all, without] = await Promise.all([print(), print("--no-server")]);
  expect(without).toEqual(all.filter(({ metadata }) => !metadata.name.startsWith(SERVER)));
  expect(all.filter(({ kind }) => kind === "Secret" || kind === "Ingress")).toEqual([]);
});

test("with no flag, adds the CRDs that are absent, and neither changes nor removes Argo CD's", async () => {
  const { kubeconfig, stop } = await startSandbox({ binaries: inject("binaries") });
  onTestFinished(stop);
  const run = (line: string, input?: string) => kubectl(kubeconfig, line.split(" "), input);
  const theirs = withMetadata({ labels: { "app.kubernetes.io/part-of": "argocd" } }, CRDS[0]);
  await run("apply -f -", JSON.stringify(theirs));
  await run("wait --for=condition=Established crd/applications.argoproj.io");
  const before = await run("get -o json crd/applications.argoproj.io");

  const { stdout: printed } = await fairlead(["install", "-o", "json"]);
  await run("apply -f -", printed);
  const stopPod = await runPod(kubeconfig, "fairlead", JSON.parse(printed).items);
  await run(`rollout status -n fairlead deployment/${ACCOUNT}`);
  await run(`rollout status -n fairlead deployment/${SERVER}`);
  // It would warn of pods that fall short of the standard.
  await run("label namespace fairlead pod-security.kubernetes.io/enforce=restricted");
  await stopPod();
  await run("delete --wait=false -f -", printed);
  expect(await run("get -o json crd/applications.argoproj.io")).toBe(before);
  expect((await run("get -o name crd")).match(/argoproj/g)).toHaveLength(3);
});

test.for(["anywhere", "to one namespace"])(
  "deploys %s with the rights that it prints",
  async (scope, { gitops, app }) => {
    const { home } = gitops;
    await installCrds(app.admin);
    const destinations = scope === "anywhere" ? undefined : [app.namespace];
    const manifests = installManifests({ image: "x", namespaces: [home.namespace], destinations });
    await home.create(...manifests.filter(({ kind }) => /Role|Account/.test(kind)));
    await app.authorized(`system:serviceaccount:${home.namespace}:${ACCOUNT}`, EVERYTHING);
    const stopPod = await runPod(inject("kubeconfig"), home.namespace, manifests);
    await gitops.repository.commit({
      "shop/kustomization.yaml": "resources: [all.yaml]",
      "shop/all.yaml": [configMap("settings", { a: "1" }), deployment("web")],
      ...chart("blog"),
    });
    const allowed = { sourceRepos: ["*"], destinations: [{ server: IN_CLUSTER, namespace: "*" }] };
    const template = { metadata: { name: "blog" }, spec: gitops.manifest({ project: "team" }, { name: "blog" }).spec };
    const spec = { generators: [{ list: { elements: [{ only: "one" }] } }], template };
    await home.create(
      withMetadata({ finalizers: [FINALIZER] }, project("team", allowed)),
      gitops.manifest({ project: "team" }, { finalizers: [FINALIZER] }),
      object("argoproj.io/v1alpha1", "ApplicationSet", "all", { spec }),
    );
    await Promise.all([gitops.settles(), gitops.settles(undefined, "blog")]);
    await eventually(async () => expect((await home.get("ApplicationSet/all")).status?.resourcesCount).toBe(1));
    await app.patch("ConfigMap/settings", { data: { a: "2" } });
    await eventually(async () => expect((await app.get("ConfigMap/settings")).data).toEqual({ a: "1" }));
    await gitops.commit([deployment("web", { tag: "missing" })]);
    await gitops.fails(/web:missing/);

    for (const id of ["AppProject/team", "Application/shop", "ApplicationSet/all"]) await home.remove(id);
    await eventually(async () => expect(await home.get("AppProject/team")).toBeUndefined());
    expect(await home.list("Application")).toEqual([]);
    expect([await app.get("Deployment/web"), await app.get("ConfigMap/blog-web")]).toEqual([undefined, undefined]);
    expect(await home.list("Event")).not.toEqual([]);
    await stopPod();
  },
);

test.for(["anywhere", "in one namespace"])(
  "the server shows and syncs apps %s, and may write nothing else",
  async (scope, { gitops, app }) => {
    const { home } = gitops;
    await gitops.deploy([configMap("settings", { a: "1" }), deployment("web")], { syncPolicy: {} });
    await gitops.sync();
    const destinations = scope === "anywhere" ? undefined : [app.namespace];
    const manifests = installManifests({ image: "x", namespaces: [home.namespace], destinations });
    await home.create(
      secret("argocd-secret", { "admin.password": hashSync("correct horse", 4) }),
      secret("other", { a: "1" }),
      ...manifests.filter(({ kind, metadata }) => /Role|Account/.test(kind) && metadata.name.startsWith(SERVER)),
    );
    await app.authorized(`system:serviceaccount:${home.namespace}:${SERVER}`, { ...EVERYTHING, verbs: ["get"] });
    const pod = await startPod(inject("kubeconfig"), home.namespace, podOf(manifests, SERVER));
    const url = String(await once(pod.child.stdout, "data")).trim();
    expect((await fetch(`${url}/healthz`)).status).toBe(200);

    const { ask, watch } = await signIn(url, "admin", "correct horse");
    const shop = `application/${home.namespace}/shop`;
    expect(await watch("apps", ({ rows }) => rows.length > 0)).toMatchObject({ rows: [{ name: "shop" }], notes: [] });
    const { nodes, notes } = await watch(shop);
    const web = nodes.find(({ ref }) => ref.kind === "Deployment");
    expect([web.state, notes]).toEqual(["ready", []]);
    const log = await watch(`${shop}/logs?key=${encodeURIComponent(web.key)}`, ({ lines }) => lines.length > 0);
    expect(log.lines[0].text).toContain("simulated");
    const commit = await gitops.commit([configMap("settings", { a: "2" }), deployment("web")]);
    const preview = await ask(`${shop}/preview`);
    expect(preview).toMatchObject({
      revisions: [{ revision: commit }],
      changes: [{ action: "update", ref: { name: "settings" } }],
      refusals: [],
    });
    await ask(`${shop}/sync`, { revisions: [commit], specHash: preview.specHash, prune: false });
    await gitops.settles(commit);

    const login = { username: "admin", password: "correct horse" };
    const api = createClient(url, (await createClient(url).json("/api/v1/session", { body: login })).token);
    const copy = gitops.manifest({ ...(await gitops.application()).spec, syncPolicy: {} }, { name: "copy" });
    expect(await api.json("/api/v1/applications", { body: copy })).toMatchObject({ metadata: { name: "copy" } });
    expect(await api.json("/api/v1/applications/copy?cascade=false", { method: "DELETE" })).toEqual({});

    const writes = [
      `scale deployment/web --replicas=3 -n ${app.namespace}`,
      `create deployment new --image=web -n ${app.namespace}`,
      `label secret/other a=b -n ${home.namespace}`,
      `create secret generic new -n ${home.namespace}`,
      `delete secret/argocd-secret -n ${home.namespace}`,
      `delete applicationset/shop -n ${home.namespace}`,
    ];
    for (const line of [...writes, ...(destinations ? ["get secrets -n default"] : [])]) {
      const { stderr } = await start(join(inject("binaries"), "kubectl"), line.split(" "), {
        env: { KUBECONFIG: pod.kubeconfig },
      }).ended;
      expect(stderr, line).toContain("forbidden");
    }
    await pod.stop();
  },
);

test("a viewer sees Applications, and neither Secrets nor a way to sync", async ({ gitops }) => {
  const { home } = gitops;
  const { namespace } = home;
  await gitops.settles(await gitops.deploy([configMap("settings")]));
  const role = installManifests({ image: "x", namespaces: [namespace] }).find(
    ({ metadata }) => metadata.name === "fairlead-viewer",
  );
  const viewer = await home.user(role.rules);
  const flags = ["-n", namespace, "--as", viewer, "--kubeconfig", inject("kubeconfig")];
  const commands = ["app list", "app get shop", "why application/shop", "app sync shop"];
  const ended = await Promise.all(commands.map((line) => fairlead([...line.split(" "), ...flags])));
  expect(
    ended.map(({ code }) => code),
    JSON.stringify(ended),
  ).toEqual([0, 0, 0, 5]);
  expect(role.rules.flatMap(({ resources }) => resources).join()).not.toMatch(/secrets|configmaps|\*/);
});
