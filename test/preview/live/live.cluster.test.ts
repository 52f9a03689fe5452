import { describe, expect, inject } from "vitest";
import { installCrds } from "../../../src/controller/install/crds.ts";
import { formatRef, type KubeObject, type PreviewReport, previewRepository } from "../../../src/index.ts";
import { type GitOps, labelledSecret, project, test } from "../../controller/e2e/gitops.ts";
import { fairlead } from "../../fronts/cli/program.ts";
import { applyAsArgoCd, deployAsArgoCd } from "../../query/inspect/argo-cd.ts";
import { refusalOf } from "../../support/admission.ts";
import { eventually, type TestApp, writesOf } from "../../support/app.ts";
import type { Files } from "../../support/git.ts";
import {
  account,
  configMap,
  deployment,
  mounting,
  object,
  pod,
  secret,
  widget,
  widgetDefinition,
  withMetadata,
} from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";

await putOnPath("helm");

const declare = (gitops: GitOps, spec: object = {}, metadata: object = {}) =>
  gitops.manifest(spec, { namespace: gitops.home.namespace, ...metadata });

/** Leaves the objects as Argo CD does, with their Application in the repository too. */
async function deploy(gitops: GitOps, app: TestApp, objects: KubeObject[], spec: object = {}) {
  await gitops.repository.commit({ "apps/shop.yaml": declare(gitops, spec) });
  await deployAsArgoCd(gitops, app, objects, spec);
}

/** Previews a branch with these files through a proxy, which must see nothing but reads and dry runs. */
async function preview({ repository }: GitOps, app: TestApp, files: Files) {
  await repository.git("checkout", "--quiet", "-B", "change", "main");
  await repository.commit(files);
  const { proxy } = await app.proxied();
  const options = { base: "main", live: { kubeconfig: proxy.kubeconfig } };
  const report = await previewRepository(repository.folder, options);
  expect(writesOf(proxy)).toEqual([]);
  expect(proxy.requests.filter(({ method, query }) => method !== "GET" && query.get("dryRun") !== "All")).toEqual([]);
  return report;
}

const objectsOf = ({ applications }: PreviewReport) =>
  applications.flatMap(({ objects }) => objects.map(({ action, ref }) => `${action} ${formatRef(ref)}`)).sort();
const findingsOf = ({ applications }: PreviewReport, wanted: string) =>
  applications.flatMap(({ findings }) =>
    findings.flatMap(({ severity, message }) => (severity === wanted ? message : [])),
  );
const matching = (...patterns: RegExp[]) => patterns.map((each) => expect.stringMatching(each));

const CHART = { "shop/Chart.yaml": { apiVersion: "v2", name: "shop", version: "1.0.0" } };
const chartWith = (data: string) => ({
  "shop/templates/one.yaml": `{ apiVersion: v1, kind: ConfigMap, metadata: { name: one }, data: { ${data} } }`,
});

describe.concurrent("a live preview", () => {
  test("shows the cluster's changes, its drift and its prunes under Argo CD", async ({ gitops, app }) => {
    const base = [deployment("web"), configMap("settings", { a: "1", b: "2" }), configMap("old"), configMap("used")];
    await deploy(gitops, app, base);
    await app.create(pod("stranger", mounting({ configMap: { name: "used" } })));
    await app.patch("ConfigMap/settings", { data: { a: "by hand", b: null, c: "stays" } });
    const report = await preview(gitops, app, {
      "shop/all.yaml": [deployment("web", { tag: "v2" }), base[1], secret("db", { a: "hunter2" })],
    });
    expect(objectsOf(report)).toEqual([
      ...["create Secret/db", "prune ConfigMap/old", "prune ConfigMap/used"],
      ...["update ConfigMap/settings", "update Deployment/web"],
    ]);
    expect(report.applications[0].objects.find(({ ref }) => ref.name === "web")).toMatchObject({
      restarts: true,
      fields: [{ path: "spec.template.spec.containers[main].image" }],
    });
    expect(findingsOf(report, "failure")).toEqual([]);
    expect(findingsOf(report, "warning")).toEqual(
      matching(/ConfigMap\/settings has data.a as someone-else set it/, /lacks data.b/),
    );
    expect(JSON.stringify(report)).not.toMatch(/hunter2|aHVudGVy|tracking-id/);
    expect((await preview(gitops, app, { "shop/all.yaml": [...base].reverse() })).applications).toEqual([]);
  });

  test("predicts what admission, validation and an immutable field refuse, and spares what the base has", async ({
    gitops,
    app,
  }) => {
    const [bad, old] = [configMap("bad", { a: "1" }), deployment("old", { hostNetwork: true })];
    await deploy(gitops, app, [deployment("web"), deployment("api"), deployment("db")]);
    await gitops.commit([deployment("web"), deployment("api"), deployment("db"), old]);
    const group = "admissionregistration.k8s.io/v1";
    const resourceRules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["configmaps"] }];
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": app.namespace } };
    const validations = [{ expression: "object.metadata.name != 'bad'", message: "That name is taken" }];
    await app.create(
      object(group, "ValidatingAdmissionPolicy", app.namespace, {
        spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
      }),
      object(group, "ValidatingAdmissionPolicyBinding", app.namespace, {
        spec: { policyName: app.namespace, validationActions: ["Deny"] },
      }),
    );
    app.afterwards(() => app.remove(`ValidatingAdmissionPolicyBinding/${app.namespace}`));
    await app.patch(`Namespace/${app.namespace}`, {
      metadata: { labels: { "pod-security.kubernetes.io/enforce": "baseline" } },
    });
    await Promise.all([refusalOf(app, bad), refusalOf(app, pod("probe", { hostPID: true }))]);
    const moved = { ...deployment("other"), metadata: { name: "db" } };
    const web = deployment("web", { hostPID: true, serviceAccountName: "new" });
    const report = await preview(gitops, app, {
      "shop/all.yaml": [web, account("new"), deployment("api", {}, { replicas: -1 }), moved, old, bad],
    });
    expect(findingsOf(report, "failure")).toEqual(
      matching(
        /Deployment\/web will have its pods refused.*hostPID/,
        /Deployment\/api is not valid/,
        /spec.selector/,
        /That name is taken/,
      ),
    );
    const api = report.applications[0].objects.find(({ ref }) => ref.name === "api");
    expect(api.fields).toEqual([{ path: "spec.replicas", before: 1, after: -1 }]);
    expect(findingsOf(report, "warning")).toEqual(matching(/Deployment\/old .*\nThe base is refused in the same way/));
  });

  test("holds what the change adds against what a quota has left", async ({ gitops, app }) => {
    const web = (replicas: number, tag = "v1") =>
      deployment("web", { tag, container: { resources: { requests: { cpu: "40m" } } } }, { replicas });
    await deploy(gitops, app, [web(2)]);
    // A quota counts the pods that it finds, and later ones only at its next full count.
    await eventually(async () => expect((await app.get("Deployment/web")).status?.readyReplicas).toBe(2));
    const quota = object("v1", "ResourceQuota", "team", { spec: { hard: { "requests.cpu": "100m", secrets: "1" } } });
    await app.create(quota);
    await eventually(async () =>
      expect((await app.get("ResourceQuota/team")).status?.used?.["requests.cpu"]).toBe("80m"),
    );
    const fail = async (objects: object[]) =>
      findingsOf(await preview(gitops, app, { "shop/all.yaml": objects }), "failure");
    expect(await fail([web(3), secret("one"), secret("two")])).toEqual(
      matching(/adds 40m of requests.cpu.* has 20m left/, /adds 2 of secrets/),
    );
    expect(await fail([web(2, "v2")])).toEqual(matching(/rollout of Deployment\/web/));
    expect(await fail([web(3), secret("one"), { ...quota, spec: { hard: { "requests.cpu": "1" } } }])).toEqual([]);
  });

  test("gives no false failure for a new app, its namespace or another app's new CRD", async ({ gitops, app }) => {
    await deploy(gitops, app, [configMap("one")]);
    const destination = { name: "in-cluster", namespace: `${app.namespace}-new` };
    const add = (syncOptions: string[], ...more: object[]) => ({
      "apps/new.yaml": declare(gitops, { destination, syncPolicy: { automated: {}, syncOptions } }, { name: "new" }),
      "new/all.yaml": [deployment("web"), widget(app.group, "one"), ...more],
      "shop/crd.yaml": widgetDefinition(app.group),
    });
    const report = await preview(gitops, app, add(["CreateNamespace=true"]));
    expect(report.applications.flatMap(({ findings }) => findings)).toEqual([]);
    expect(objectsOf(report)).toEqual([
      `create CustomResourceDefinition/widgets.${app.group}`,
      "create Deployment/web",
      "create Widget/one",
    ]);
    const broken = await preview(gitops, app, add(["CreateNamespace=true"], deployment("api", {}, { replicas: -1 })));
    expect(findingsOf(broken, "failure")).toEqual(matching(/Deployment\/api is not valid/));
    expect(findingsOf(await preview(gitops, app, add([])), "failure")).toEqual(matching(/-new does not exist/));
  });

  test("renders with real lookups, within the cluster's project, and shows nothing of a Secret", async ({
    gitops,
    app,
  }) => {
    const open = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
    await installCrds(app.admin);
    await gitops.home.create(
      project("team", { ...open, destinations: [{ server: "*", namespace: app.namespace }] }),
      configMap("far", { a: "far away" }),
    );
    await app.create(configMap("near", { a: "near by" }), secret("db", { a: "hunter2-swordfish" }));
    const settings = {
      "apps/shop.yaml": declare(gitops, { project: "team" }),
      "apps/team.yaml": withMetadata({ namespace: gitops.home.namespace }, project("team", open)),
    };
    await gitops.repository.commit({ ...CHART, ...settings, ...chartWith('a: ""') });
    const resources = await applyAsArgoCd(app, [configMap("one", { a: "" })]);
    await gitops.home.create({ ...gitops.manifest({ project: "team" }), status: { resources } });
    const lookUp = (kind: string, namespace: string, name: string, filter = "") =>
      `{{ dig "data" "a" "" (lookup "v1" "${kind}" "${namespace}" "${name}") ${filter} }}`;

    const both = lookUp("ConfigMap", app.namespace, "near") + lookUp("ConfigMap", gitops.home.namespace, "far");
    const { applications } = await preview(gitops, app, chartWith(`a: "${both}"`));
    expect(applications).toMatchObject([
      { objects: [{ fields: [{ path: "data.a", after: "near by" }] }], findings: [] },
    ]);
    const stolen = lookUp("Secret", app.namespace, "db", "| b64dec | upper");
    const shown = await preview(gitops, app, chartWith(`a: "${stolen}"`));
    expect(shown.applications[0].objects).toMatchObject([{ fields: [{ after: "[redacted]" }] }]);
    const failing = `{{ with lookup "v1" "Secret" "${app.namespace}" "db" }}{{ .data.a | b64dec | upper | fail }}{{ end }}`;
    const failed = await preview(gitops, app, chartWith(`a: "${failing}"`));
    expect(findingsOf(failed, "failure")).toEqual(matching(/has read a Secret/));
    expect(JSON.stringify([shown, failed])).not.toMatch(/hunter2/i);
  });

  test("follows an object to another app, and a deletion, under Fairlead", async ({ gitops, app }) => {
    await gitops.repository.commit({ "apps/shop.yaml": declare(gitops) });
    await gitops.deploy(
      [configMap("one"), configMap("two")],
      {},
      { finalizers: ["resources-finalizer.argocd.argoproj.io"] },
    );
    await gitops.settles();
    const moved = await preview(gitops, app, {
      "apps/new.yaml": declare(gitops, {}, { name: "new" }),
      "new/all.yaml": configMap("two"),
      "shop/all.yaml": configMap("one"),
    });
    expect([objectsOf(moved), findingsOf(moved, "failure")]).toEqual([
      ["move ConfigMap/two", "update ConfigMap/two"],
      [],
    ]);
    const deleted = await preview(gitops, app, { "apps/shop.yaml": null });
    expect([deleted.applications[0].cascades, objectsOf(deleted)]).toEqual([
      true,
      ["delete ConfigMap/one", "delete ConfigMap/two"],
    ]);
  });
});

test("preview --live never calls an app on an unreachable cluster unchanged", async ({ gitops, app }) => {
  const { proxy } = await app.proxied();
  await deploy(gitops, app, [configMap("one")], { destination: { name: "prod", namespace: app.namespace } });
  const config = JSON.stringify({ tlsClientConfig: { caData: Buffer.from(proxy.ca).toString("base64") } });
  await gitops.home.create(labelledSecret("cluster", "prod", { name: "prod", server: proxy.url, config }));
  proxy.intercept(() => "reset");
  await gitops.repository.git("checkout", "--quiet", "-b", "change");
  await gitops.repository.commit({ "shop/empty.yaml": "# Nothing yet.\n" });
  const launch = { cwd: gitops.repository.folder, env: { KUBECONFIG: inject("kubeconfig") } };
  const { code, stdout } = await fairlead(["preview", "--live", "--base", "main"], launch);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/shop.*not compared with its cluster.*Cannot reach/s)]);
});
