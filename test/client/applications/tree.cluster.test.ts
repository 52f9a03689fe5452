import { describe, expect, inject } from "vitest";
import type { KubeObject, WaitForApplicationsOptions } from "../../../src/index.ts";
import { FINALIZER, type GitOps, test } from "../../controller/e2e/gitops.ts";
import { fairlead, startFairlead } from "../../fronts/cli/program.ts";
import { textOf } from "../../query/why/asking.ts";
import { eventually, type TestApp, writesOf } from "../../support/app.ts";
import { configMap, deployment, job, object, rules, withMetadata } from "../../support/objects.ts";
import { CAUSE, changed, FAILED, HEALTHY, NEW, OLD, REFRESH, resources } from "./samples.ts";
import { standIn } from "./stand-in.ts";

const containing = (text: string) => expect.stringContaining(text);
const command = ({ namespace }: TestApp, ...args: string[]) => [
  ...["app", "wait", ...args],
  ...["-n", namespace, "--kubeconfig", inject("kubeconfig")],
];

function declareChild(gitops: GitOps, name: string, path = name, targetRevision = "main") {
  const source = { repoURL: gitops.repository.url, path, targetRevision };
  return gitops.manifest({ source }, { name, namespace: gitops.home.namespace, finalizers: [FINALIZER] });
}

/** A set with an Application for each `envs/NAME/env.yaml`, which deploys `envs/NAME/k8s`. */
function declareSet(gitops: GitOps) {
  const generators = [
    { git: { repoURL: gitops.repository.url, revision: "main", files: [{ path: "envs/*/env.yaml" }] } },
  ];
  const template = { metadata: { name: "{{name}}" }, spec: declareChild(gitops, "any", "envs/{{name}}/k8s").spec };
  const set = object("argoproj.io/v1alpha1", "ApplicationSet", "fleet", { spec: { generators, template } });
  return withMetadata({ namespace: gitops.home.namespace }, set);
}

const environment = (name: string, objects: object[] = [configMap(name)]) => ({
  [`envs/${name}/env.yaml`]: { name },
  [`envs/${name}/k8s/all.yaml`]: objects,
});

/** Starts a controller that learns of a commit only by a refresh, and creates the Application `root`. */
async function startRoot(gitops: GitOps) {
  await gitops.start({ pollEvery: 600_000 });
  await gitops.home.create(declareChild(gitops, "root"));
}

function waitFor({ home }: GitOps, revision: string | undefined, options: WaitForApplicationsOptions = {}) {
  const applications = [{ name: "root", namespace: home.namespace }];
  const limits = { timeout: 45_000, failedPhaseRetryLimit: 0 };
  return home.client.waitForApplications({ applications, recursive: true, revision, ...limits, ...options });
}

async function expectSuccess(gitops: GitOps, revision: string, options?: WaitForApplicationsOptions) {
  const { outcome, message, applications } = await waitFor(gitops, revision, options);
  expect(outcome, message).toBe("succeeded");
  return applications.map(({ name }) => name).sort();
}

describe.concurrent("with Fairlead's controller", () => {
  test("a broken merge fails with its cause, is named by a plain wait and by why, and a fix succeeds", async ({
    gitops,
    app,
  }) => {
    const { repository, home } = gitops;
    const first = await repository.commit({
      "root/all.yaml": [declareChild(gitops, "root"), declareChild(gitops, "team")],
      "team/all.yaml": [declareChild(gitops, "web")],
      "web/all.yaml": [deployment("web")],
    });
    await startRoot(gitops);
    expect(await expectSuccess(gitops, first)).toEqual(["root", "team", "web"]);

    const broken = await gitops.commit([deployment("web"), job("migrate", { tag: "crash" })], "web");
    const { outcome, message } = await waitFor(gitops, broken.slice(0, 7));
    expect([outcome, message]).toEqual(["failed", containing("/web (below root > team) failed to sync")]);
    expect(message).toMatch(/Exit code 1[\s\S]*Pod\/migrate-\w+ said:/);
    const plain = await gitops.wait({ name: "root" });
    expect(plain, plain.warning).toMatchObject({
      outcome: "succeeded",
      unsettled: [{ name: "web", state: "failing" }],
    });
    const explanation = await home.client.why({ target: "root", namespace: home.namespace });
    expect(explanation.state).toBe("failed");
    expect(textOf(explanation)).toMatch(
      /Application\/team .* has a child.*\n +└ Application\/web .* failed to sync[\s\S]*└ Pod\/migrate-/,
    );

    // With its old path, the child cannot be rendered at this commit.
    const fixed = await repository.commit({
      web: null,
      "moved/all.yaml": [deployment("web", { tag: "v2" })],
      "team/all.yaml": [declareChild(gitops, "web", "moved")],
    });
    await expectSuccess(gitops, fixed);
    expect(JSON.stringify((await app.find("Deployment/web")).spec)).toContain(":v2");
  });

  test("generated apps come and go, and a set that fails ends the wait", async ({ gitops, app }) => {
    const { repository, home } = gitops;
    const first = await repository.commit({
      "root/all.yaml": [declareSet(gitops)],
      ...environment("dev"),
      ...environment("qa"),
    });
    await startRoot(gitops);
    expect(await expectSuccess(gitops, first)).toEqual(["dev", "fleet", "qa", "root"]);

    const bad = await repository.commit({ "envs/dev/env.yaml": "name: [" });
    const message = expect.stringMatching(/ApplicationSet \S+\/fleet \(below root\) cannot[\s\S]*env\.yaml/);
    expect(await waitFor(gitops, bad)).toMatchObject({ outcome: "failed", message });

    const moved = await repository.commit({ "envs/qa": null, ...environment("dev"), ...environment("prod") });
    expect(await expectSuccess(gitops, moved)).toEqual(["dev", "fleet", "prod", "root"]);
    expect([await app.get("ConfigMap/prod"), await app.get("ConfigMap/qa")]).toEqual([expect.anything(), undefined]);

    const unrendered = await repository.commit({ "envs/prod/k8s/all.yaml": "kind: [" });
    expect(await waitFor(gitops, unrendered)).toMatchObject({ outcome: "failed", message: containing("root > fleet") });
    for (const target of ["root", "fleet", "applicationset/fleet"]) {
      const text = textOf(await home.client.why({ target, namespace: home.namespace }));
      expect(text).toMatch(/fleet .*has an Application that is not ready\n.*prod .*cannot be compared[\s\S]*all\.yaml/);
    }
  });

  test("a descendant counts, a tag is exempt, and a commit that is not on the branch fails", async ({ gitops }) => {
    const { repository } = gitops;
    await gitops.commit([configMap("pinned")], "pinned");
    await repository.git("tag", "v1");
    const first = await gitops.commit([declareChild(gitops, "pinned", "pinned", "v1")], "root");
    const later = await repository.commit({ "README.md": "later" });
    await startRoot(gitops);
    expect((await waitFor(gitops, first)).message).toContain("Synced and Healthy: 1 at");

    await repository.git("branch", "kept");
    await repository.git("commit", "--amend", "--message=Rewritten");
    const [dropped, unknown] = await Promise.all([waitFor(gitops, later), waitFor(gitops, "f".repeat(40))]);
    expect(dropped).toMatchObject({ outcome: "failed", message: containing("which does not contain") });
    expect(unknown).toMatchObject({
      outcome: "failed",
      message: containing("No repository of these Applications has"),
    });
  });
});

describe("with statuses as Argo CD writes them", () => {
  const named = (app: TestApp, name: string, ...patches: object[]) =>
    changed(
      HEALTHY,
      { metadata: { name, namespace: app.namespace, labels: { team: "shop" } } },
      ...patches,
    ) as KubeObject;
  const parentOf = (app: TestApp, name: string) =>
    resources({ group: "argoproj.io", kind: "Application", namespace: app.namespace, name, status: "Synced" });
  const STALE = { status: { sync: { revision: OLD } } };

  test("it refreshes the parent and then the child, and fails with the child", async ({ app }) => {
    await standIn(app, changed(HEALTHY, STALE, parentOf(app, "web")));
    await app.create(named(app, "web", STALE));
    const { ended } = startFairlead(command(app, "shop", "--recursive", "--revision", NEW));
    for (const [name, patches] of Object.entries({ shop: [], web: [FAILED] })) {
      const id = `applications.argoproj.io/${name}`;
      await eventually(async () => expect((await app.find(id)).metadata.annotations).toHaveProperty([REFRESH]));
      const { status } = changed(HEALTHY, ...patches);
      await app.patch(id, { metadata: { annotations: { [REFRESH]: null } }, status });
    }
    expect(await ended).toMatchObject({ code: 1, stdout: containing(CAUSE) });
    const plain = await fairlead(command(app, "shop"));
    expect(plain).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/web \(below shop\) failed[\s\S]*--recursive/),
    });
  });

  test("a selector takes one watch for any number, and follows those that come and go", async ({ app }) => {
    const { shop } = await standIn(app);
    const busy = { status: { health: { status: "Progressing" } } };
    await app.create(named(app, "slow", busy), ...Array.from({ length: 30 }, (_, at) => named(app, `app-${at}`)));
    const { client, proxy } = await app.proxied();
    const seen = new Set<string>();
    const waiting = client.waitForApplications({
      ...{ selector: "team in (shop)", namespaces: [shop.namespace] },
      onProgress: (changes) => changes.map(({ name }) => seen.add(name)),
    });
    await eventually(() => expect(seen).toContain("slow"));
    await app.create(named(app, "late"));
    await app.remove("applications.argoproj.io/slow");
    const { outcome, applications } = await waiting;
    expect([outcome, applications.length]).toEqual(["succeeded", 31]);
    expect(proxy.requests.filter(({ path }) => path.includes("/applications")).map(({ watch }) => watch)).toEqual([
      false,
      true,
    ]);
    expect(writesOf(proxy)).toEqual([]);
  });

  test("names need only get, a refresh needs patch, and a deletion ends the wait", async ({ app }) => {
    const { shop } = await standIn(app, changed(HEALTHY, parentOf(app, "web")));
    await app.create(named(app, "web"), named(app, "slow", { status: { health: { status: "Progressing" } } }));
    const client = await app.connect({ as: await app.user(rules(["get"], ["applications.argoproj.io"])) });
    const applications = [shop];
    const recursive = await client.waitForApplications({ applications, recursive: true });
    expect(recursive.message).toBe("All 2 Applications are Synced and Healthy.");
    await expect(client.waitForApplications({ applications, revision: NEW })).rejects.toMatchObject({ code: "denied" });
    const both = [shop, { ...shop, name: "slow" }];
    const timedOut = await app.client.waitForApplications({ applications: both, timeout: 1 });
    expect(timedOut).toMatchObject({
      outcome: "timed-out",
      message: containing("slow is waiting for it to be Synced"),
    });
    const onProgress = () => void app.remove("applications.argoproj.io/slow");
    expect((await app.client.waitForApplications({ applications: both, onProgress })).outcome).toBe("deleted");
  });

  test("what selects nothing is an error", async ({ app }) => {
    await standIn(app);
    const cases = [
      [["-l", `team=${app.namespace}`, "-A"], 1, "No Application in any namespace matches"],
      [["shop", "nope"], 1, "There is no Application"],
      [["-l", "a=(b"], 2, "is not valid"],
      [["-l", ""], 2, "The selector is empty"],
      [["shop", "--revision", ""], 2, "give a commit's SHA"],
      [[], 2, "Name an Application"],
    ] as const;
    const results = await Promise.all(cases.map(([args]) => fairlead(command(app, ...args))));
    expect(results).toMatchObject(cases.map(([, code, text]) => ({ code, stderr: containing(text) })));
  });
});
