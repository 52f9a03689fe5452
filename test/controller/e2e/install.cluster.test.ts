import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished } from "vitest";
import { CRDS, installCrds } from "../../../src/controller/install/crds.ts";
import { type InstallOptions, installManifests } from "../../../src/index.ts";
import { startSandbox } from "../../../src/sandbox/index.ts";
import { fairlead, folderWith, start, startFairlead } from "../../fronts/cli/program.ts";
import { chart, PATH } from "../../source/render/setup.ts";
import { eventually } from "../../support/app.ts";
import { configMap, deployment, object, withMetadata } from "../../support/objects.ts";
import { FINALIZER, IN_CLUSTER, project, test } from "./gitops.ts";

const ACCOUNT = "fairlead-controller";
const EVERYTHING = { verbs: ["*"], apiGroups: ["*"], resources: ["*"] };

const podOf = (manifests) => manifests.find(({ kind }) => kind === "Deployment").spec.template.spec;

async function kubectl(kubeconfig: string, args: string[], input?: string) {
  const program = join(inject("binaries"), "kubectl");
  const { code, stdout, stderr } = await start(program, args, { env: { KUBECONFIG: kubeconfig }, input }).ended;
  expect([code, stderr]).toEqual([0, ""]);
  return stdout;
}

/** Runs each container's arguments as a process. Only the controller has the account's token. */
async function runPod(admin: string, namespace: string, manifests: object[]) {
  const config = JSON.parse(readFileSync(admin, "utf8"));
  config.users[0].user = { token: (await kubectl(admin, ["create", "token", ACCOUNT, "-n", namespace])).trim() };
  const KUBECONFIG = join(folderWith({ config: JSON.stringify(config) }), "config");
  const [controller, renderer] = podOf(manifests).containers;
  const shared = folderWith();
  const toLocal = (arg: string) =>
    arg.replace(renderer.volumeMounts[0].mountPath, shared).replace("=:8080", "=127.0.0.1:0");
  startFairlead(renderer.args.map(toLocal), { env: { PATH } });
  const args = [...controller.args.map(toLocal), "--allow-local-repos", "--poll=1s"];
  const running = startFairlead(args, { env: { KUBECONFIG, TMPDIR: folderWith() } });
  await running.shows("The controller has started.");
  return async () => {
    running.child.kill();
    const { code, stderr } = await running.ended;
    expect(stderr).not.toMatch(/"level":"error"|forbidden/i);
    expect(code).toBe(0);
  };
}

test("gives the token to the controller alone, and shares one folder with the render server", () => {
  const pod = podOf(installManifests({ image: "x" }));
  const [controller, renderer] = pod.containers.map(({ volumeMounts }) => volumeMounts);
  expect(pod.automountServiceAccountToken).toBe(false);
  expect(pod.volumes.filter(({ emptyDir }) => !emptyDir).map(({ name }) => name)).toEqual(["token"]);
  expect(renderer).toEqual([
    { name: "sources", mountPath: expect.any(String) },
    { name: "memory", mountPath: `${renderer[0].mountPath}/memory` },
  ]);
  expect(pod.volumes).toContainEqual({ name: "memory", emptyDir: { medium: "Memory" } });
  expect(controller).toEqual(expect.arrayContaining([...renderer, expect.objectContaining({ name: "token" })]));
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
