import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { toSettingsObject } from "../../../src/argo/settings/objects.ts";
import { installCrds } from "../../../src/controller/install/crds.ts";
import { type GitOps, hasRun, IN_CLUSTER, labelledSecret } from "../../controller/e2e/gitops.ts";
import { applyAsArgoCd } from "../../query/inspect/argo-cd.ts";
import { eventually, TestApp } from "../../support/app.ts";
import { configMap, hook, object, task } from "../../support/objects.ts";
import { type Project, test } from "./project.ts";

const TYPE = "argocd.argoproj.io/secret-type";
const CREDENTIALS = /repository-password|credentials-password|cluster-token|changed-by-hand/;
const IDS = {
  "argocd_project.team": "team",
  "argocd_application_set.shops": "shops",
  "argocd_repository.shop": "https://git.example.com/shop.git|team",
  "argocd_repository_credentials.all": "https://git.example.com/teams",
  "argocd_cluster.staging": "https://staging.example.com/staging",
};

/** A configuration, with the state and the objects that terraform-provider-argocd and Argo CD made of it. */
const readMoved = (file: string) => readFile(join(import.meta.dirname, "states/moved", file), "utf8");

async function init(tofu: Project, { home }: GitOps, main: string) {
  await installCrds(home.admin);
  await tofu.write({ "provider.tf": `provider "argocd" {\n application_namespace = "${home.namespace}"\n }` });
  await tofu.init(main, "argocd");
}

/** The settings Secrets by their type, of which there must be one each. */
async function readSecrets({ home }: GitOps) {
  const all = (await home.list("Secret", TYPE)).map(toSettingsObject);
  const byType = Object.fromEntries(all.map((each) => [each.labels[TYPE], each]));
  expect(Object.keys(byType)).toHaveLength(all.length);
  return byType;
}

const withoutOutputs = (main: string) => main.replace(/^output .*/ms, "");
const repositoryOf = (url: string, more = "") =>
  `resource "argocd_repository" "shop" {\n repo = "${url}"\n ${more}\n }`;

describe.concurrent("projects, sets, repositories and clusters", () => {
  test("are moved from terraform-provider-argocd with an empty plan, and keep what the schema lacks", async ({
    gitops,
    tofu,
  }) => {
    const { home } = gitops;
    const [main, state, objects] = await Promise.all(["main.tf", "state.json", "objects.json"].map(readMoved));
    await installCrds(home.admin);
    await home.create(...JSON.parse(objects));
    await tofu.write({ "terraform.tfstate": state.replaceAll("HOME", home.namespace) });
    const providers = ["example.com/argoproj-labs/argocd", "fairlead.dev/fairlead/fairlead"];
    await tofu.succeed("state", "replace-provider", "-auto-approve", ...providers);
    await tofu.init(main, "argocd");
    expect(await tofu.failToApply()).toMatch(/Set application_namespace/);
    await init(tofu, gitops, main);
    await tofu.expectNoChange();

    const before = await readSecrets(gitops);
    const others = { labels: { "app.kubernetes.io/instance": "root" }, finalizers: ["example.com/kept"] };
    const roles = [{ ...(await home.get("AppProject/team")).spec.roles[0], jwtTokens: [{ iat: 1 }] }];
    const source = { helm: { valuesObject: { replicas: 2 } } };
    await home.patch("AppProject/team", { metadata: others, spec: { roles } });
    await home.patch("ApplicationSet/shops", { spec: { template: { spec: { source } } } });
    await home.patch(`Secret/${before.cluster.name}`, { stringData: { clusterResources: "true" } });
    await tofu.expectNoChange();

    await home.patch(`Secret/${before.repository.name}`, { stringData: { password: "changed-by-hand" } });
    const changed = main
      .replace('labels = { owner = "payments" }', "")
      .replace("sync, team", "get, team")
      .replace("prune = true", "self_heal = true")
      .replace('username = "robot"', "")
      .replace('"cluster-token"', '"cluster-token-2"');
    const { text } = await tofu.apply(changed);
    expect(text).toMatch(/0 added, 5 changed, 0 destroyed/);
    expect(text).not.toMatch(CREDENTIALS);
    const { metadata, spec } = await home.get("AppProject/team");
    expect([metadata.labels, metadata.finalizers]).toEqual([others.labels, others.finalizers]);
    expect(spec.roles).toEqual([{ ...roles[0], policies: [expect.stringContaining("get, team")] }]);
    const { template } = (await home.get("ApplicationSet/shops")).spec;
    expect([template.spec.source.helm, template.spec.syncPolicy]).toEqual([
      source.helm,
      { automated: { selfHeal: true } },
    ]);
    const after = await readSecrets(gitops);
    expect(after.repository).toEqual(before.repository);
    expect(after["repo-creds"].data).toEqual({ ...before["repo-creds"].data, username: undefined });
    expect(after.cluster.data).toMatchObject({ clusterResources: "true", config: expect.stringContaining("token-2") });

    await tofu.destroy();
    expect([await readSecrets(gitops), await home.list("ApplicationSet")]).toEqual([{}, []]);
  });

  test("are made as Argo CD makes them, found again after a kill, imported and destroyed", async ({ gitops, tofu }) => {
    const { home } = gitops;
    const [main, objects] = await Promise.all(["main.tf", "objects.json"].map(readMoved));
    await init(tofu, gitops, main);
    await tofu.apply();
    await tofu.expectNoChange();
    const secrets = await readSecrets(gitops);
    for (const { metadata, stringData } of JSON.parse(objects).filter(({ kind }) => kind === "Secret")) {
      expect(secrets[metadata.labels[TYPE]]).toMatchObject({ labels: metadata.labels, data: stringData });
    }

    // A killed run has written the objects, and not the state.
    await tofu.write({ "terraform.tfstate": "" });
    expect((await tofu.apply()).text).toMatch(/has taken it over.*5 added/);
    expect(Object.keys(await readSecrets(gitops))).toHaveLength(3);

    const imports = Object.entries(IDS).map(([to, id]) => `import {\n to = ${to}\n id = "${id}"\n }`);
    await tofu.write({ "terraform.tfstate": "" });
    const { text } = await tofu.apply([withoutOutputs(main), ...imports].join("\n"));
    expect(text).toMatch(/5 imported, 0 added, 0 changed, 0 destroyed/);
    expect(text).not.toMatch(CREDENTIALS);

    const ignoring = withoutOutputs(main).replace(/^}/gm, "lifecycle {\n ignore_changes = all\n }\n}");
    await tofu.write({ "main.tf": ignoring.replaceAll("-password", "-other").replace("small", "large") });
    await tofu.expectNoChange();
    await tofu.destroy();
    const left = [await readSecrets(gitops), await home.list("AppProject"), await home.list("ApplicationSet")];
    expect(left).toEqual([{}, [], []]);
  });

  test("are what the controller deploys by, and a project stays while it is used", async ({ gitops, app, tofu }) => {
    const { url } = gitops.repository;
    await Promise.all([gitops.commit([configMap("first")]), gitops.start()]);
    // The project allows the repository only because its Secret names the project.
    const settings = `resource "argocd_project" "team" {
        metadata { name = "team" }
        spec {
          destination {
            name      = "here"
            namespace = "${app.namespace}"
          }
        }
      }
      ${repositoryOf(url, 'project = "team"')}
      resource "argocd_cluster" "here" {
        server = "${IN_CLUSTER}"
        name   = "here"
        metadata { labels = { env = "test" } }
        config {}
      }`;
    const set = `resource "argocd_application_set" "shops" {
        metadata { name = "shops" }
        spec {
          generator {
            clusters {
              selector { match_labels = argocd_cluster.here.metadata[0].labels }
            }
          }
          template {
            metadata { name = "shop" }
            spec {
              project = argocd_project.team.id
              source {
                repo_url        = argocd_repository.shop.repo
                path            = "shop"
                target_revision = "main"
              }
              destination {
                name      = "{{name}}"
                namespace = "${app.namespace}"
              }
              sync_policy {
                automated {}
              }
            }
          }
        }
      }`;
    await init(tofu, gitops, `${settings}\n${set}`);
    await tofu.apply();
    await gitops.settles();
    await tofu.expectNoChange();

    await gitops.home.create(gitops.manifest({ project: "team", syncPolicy: {} }, { name: "other" }));
    const destroy = ["destroy", "-auto-approve", "-target=argocd_project.team"];
    const { text } = await tofu.start(...destroy).ended;
    expect(text).toMatch(/team cannot be deleted while Applications use it: other\./);
    await gitops.home.remove("Application/other");
    await tofu.succeed(...destroy);
    const left = [
      await gitops.application(),
      await app.get("ConfigMap/first"),
      await gitops.home.get("AppProject/team"),
    ];
    expect(left).toEqual([undefined, undefined, undefined]);
  });

  test("follow an app that is adopted, and outlast it in a destroy", async ({ gitops, app, tofu }) => {
    const { home } = gitops;
    const argo = new TestApp(home.admin);
    await Promise.all([argo.open(), gitops.start()]);
    home.afterwards(() => argo.close());
    await gitops.commit([configMap("first"), hook("PostDelete", task("farewell", { tag: "slow-2" }))]);
    await applyAsArgoCd(app, [configMap("first")]);
    const { uid } = (await app.get("ConfigMap/first")).metadata;
    const inNamespace = (namespace: string) => `resource "argocd_cluster" "here" {
        namespace = "${namespace}"
        server    = "${IN_CLUSTER}"
        name      = "here"
        config {}
      }
      resource "argocd_application" "shop" {
        metadata {
          name      = "shop"
          namespace = "${namespace}"
        }
        spec {
          source {
            repo_url = "${gitops.repository.url}"
            path     = "shop"
          }
          destination {
            name      = argocd_cluster.here.name
            namespace = "${app.namespace}"
          }
          sync_policy {
            automated {}
          }
        }
      }`;
    await init(tofu, gitops, inNamespace(argo.namespace));
    await tofu.apply();
    await tofu.write({ "main.tf": inNamespace(home.namespace) });
    expect((await tofu.succeed("plan")).text).toContain("run fairlead app adopt first");

    const [{ metadata, ...cluster }] = await argo.list("Secret", TYPE);
    await home.create({
      ...cluster,
      metadata: { name: metadata.name, labels: metadata.labels, annotations: metadata.annotations },
    });
    const move = { name: "shop", from: argo.namespace, namespace: home.namespace };
    expect(await argo.client.adoptApplication(move)).toMatchObject({ outcome: "succeeded", problems: [] });
    expect(await tofu.failToApply(inNamespace(argo.namespace))).toContain(`has been moved to ${home.namespace}`);
    await tofu.apply(inNamespace(home.namespace));
    await tofu.expectNoChange();
    await gitops.settles();
    expect([(await app.get("ConfigMap/first")).metadata.uid, await argo.list("Secret", TYPE)]).toEqual([uid, []]);

    await tofu.destroy();
    expect([await gitops.application(), await app.get("ConfigMap/first"), await hasRun(app, "farewell")]).toEqual([
      undefined,
      undefined,
      true,
    ]);
  });

  test("refuse to take what is another's, and leave a Secret that someone else made", async ({ gitops, tofu }) => {
    const { home } = gitops;
    const url = "https://git.example.com/shop.git";
    const project = 'resource "argocd_project" "team" {\n metadata { name = "team" }\n spec {}\n }';
    await init(tofu, gitops, `${repositoryOf("https://me:login-in-url@git.example.com/Shop")}\n${project}`);
    await home.create(labelledSecret("repository", "by-hand", { url, password: "changed-by-hand" }));
    await home.create(object("argoproj.io/v1alpha1", "AppProject", "team", { spec: { sourceRepos: ["*"] } }));
    const errors = (await tofu.failToApply()).replace(/^.*?Error:/, "");
    expect(errors).toMatch(/already exists as by-hand, with other values.*import it with the id \S+shop\.git/);
    expect(errors).toMatch(/team already exists, with another spec/);
    expect(errors).not.toMatch(/changed-by-hand|login-in-url/);

    await tofu.write({ "main.tf": repositoryOf(url) });
    await tofu.succeed("import", "argocd_repository.shop", url);
    expect((await tofu.destroy()).text).toMatch(/only loses its label/);
    expect([await readSecrets(gitops), (await home.get("Secret/by-hand")).data.password]).toEqual([
      {},
      expect.any(String),
    ]);
  });

  test("outlive a renamed resource, and a replacement that is created first", async ({ gitops, tofu }) => {
    const main = repositoryOf("https://git.example.com/shop.git", "lifecycle { create_before_destroy = true }");
    await init(tofu, gitops, main);
    await tofu.apply();
    await tofu.succeed("apply", "-auto-approve", "-replace=argocd_repository.shop");
    await tofu.apply(main.replace('"shop"', '"renamed"'));
    await tofu.expectNoChange();
  });

  test("show no credential that the API server quotes", async ({ gitops, tofu }) => {
    const { home } = gitops;
    const define = (kind: string, spec: object) =>
      object("admissionregistration.k8s.io/v1", kind, home.namespace, { spec });
    const resourceRules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["secrets"] }];
    const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": home.namespace } };
    const messageExpression = "'no: cluster-token ' + object.data.map(key, string(object.data[key])).join(' ')";
    await home.create(
      define("ValidatingAdmissionPolicy", {
        matchConstraints: { resourceRules, namespaceSelector },
        validations: [{ expression: "false", messageExpression }],
      }),
      define("ValidatingAdmissionPolicyBinding", { policyName: home.namespace, validationActions: ["Deny"] }),
    );
    home.afterwards(() => home.remove(`ValidatingAdmissionPolicyBinding/${home.namespace}`));
    let probes = 0;
    await eventually(() =>
      expect(home.create(labelledSecret("probe", `p${probes++}`, { a: "b" }))).rejects.toThrow(/no: /),
    );

    const cluster =
      'resource "argocd_cluster" "a" {\n server = "https://a.example.com"\n config { bearer_token = "cluster-token" }\n }';
    await init(tofu, gitops, cluster);
    const text = await tofu.failToApply();
    expect(text).toMatch(/cannot be written.*no: \[redacted\]/);
    expect(text).not.toMatch(/cluster-token|eyJiZWFyZXJUb2tlbi/);
  });
});
