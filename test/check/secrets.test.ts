import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { fairlead } from "../fronts/cli/program.ts";
import { chart, PATH } from "../source/render/setup.ts";
import { configMap, lease, secret, withMetadata } from "../support/objects.ts";
import { createAgeKey } from "../support/sops.ts";
import { application, repositoryWith } from "./repositories.ts";

const key = createAgeKey();
const seal = (object: object) => key.encrypt(dump(object), { only: "data|stringData" });
const DB = secret("db", { password: "Planted-one" });

async function check(files: object, env = {}) {
  const { folder: cwd } = await repositoryWith(files);
  const { code, stdout } = await fairlead(["check", "-o", "json"], { cwd, env: { PATH, ...env } });
  expect(stdout).not.toContain("Planted");
  const report = JSON.parse(stdout);
  return { code, report, apps: Object.fromEntries(report.applications.map((app) => [app.name, app])) };
}

const FILES = {
  "apps.yaml": [
    application("plain"),
    application("overlay"),
    application("web", { path: "web", helm: { valueFiles: ["secrets://s.yaml"] } }),
  ],
  "plain/db.yaml": seal(DB),
  "plain/lease.yaml": lease("leader"),
  "overlay/kustomization.yaml": "resources: [whole.yaml]\nsecretGenerator: [{name: env, envs: [a.env]}]",
  "overlay/whole.yaml": key.encrypt(dump(secret("whole", { password: "Planted-two" }))),
  "overlay/a.env": key.encrypt("A=Planted-three", { format: "dotenv" }),
  ...chart("web"),
  "web/s.yaml": key.encrypt("{password: Planted-four, port: 5432, list: [a]}"),
};

test("with no key, check names each encrypted file and its recipient, and checks the rest", async () => {
  const { code, apps } = await check(FILES);
  const note = (file: string) => ({
    type: "note",
    message: expect.stringContaining(`${file} is encrypted with SOPS for ${key.recipient}`),
  });
  expect(code).toBe(0);
  expect(apps).toMatchObject({
    plain: { objects: 2, findings: [{ hazard: "lease-never-created" }, note("plain/db.yaml")] },
    overlay: { objects: 1, findings: [note("overlay/a.env"), note("overlay/whole.yaml")] },
    web: { objects: 1, findings: [note("web/s.yaml")] },
  });
});

test("with the key, check opens the files, and finds one that has been tampered with", async () => {
  const { code, apps } = await check(
    { ...FILES, "plain/db.yaml": seal(DB).replace("name: db", "name: x") },
    { SOPS_AGE_KEY: key.identity },
  );
  expect(code).toBe(1);
  expect(apps).toMatchObject({
    plain: { findings: [{ type: "broken", message: expect.stringContaining("has been changed since") }] },
    overlay: { objects: 2, findings: [] },
    web: { objects: 1, findings: [] },
  });
});

test("check finds a placeholder that nothing fills in", async () => {
  const { code, apps } = await check({
    "apps.yaml": application("web"),
    "web/a.yaml": secret("db", { a: "<path:kv/shop#a>" }),
  });
  expect([code, apps.web.findings]).toMatchObject([
    1,
    [{ type: "broken", message: expect.stringContaining("placeholder") }],
  ]);
});

test("a chart that needs its values from the cluster is not taken for broken", async () => {
  const annotations = { "fairlead.dev/values-from": "secret/db" };
  const { code, apps } = await check({
    "apps.yaml": withMetadata({ annotations }, application("web")),
    ...chart("web"),
    "web/templates/a.yaml": dump(configMap("a", { a: '{{ required "a password" .Values.password }}' })),
  });
  expect([code, apps.web]).toMatchObject([0, { verdict: "not-rendered", findings: [{ type: "needs-secrets" }] }]);
});

test("values from the cluster are refused for an app with no chart, as by the controller", async () => {
  const annotations = { "fairlead.dev/values-from": "secret/db" };
  const files = { "apps.yaml": withMetadata({ annotations }, application("web")), "web/a.yaml": configMap("a") };
  const { code, apps } = await check(files);
  expect([code, apps.web.findings]).toMatchObject([1, [{ message: expect.stringContaining("no source is one") }]]);
});

test.for([true, false])(
  "encrypted Secrets of repositories and clusters stop no app (deployed by one: %s)",
  async (isDeployed) => {
    const typed = (type: string, data: object) =>
      seal(
        withMetadata({ namespace: "argocd", labels: { "argocd.argoproj.io/secret-type": type } }, secret(type, data)),
      );
    const web = application("web");
    const { code, report, apps } = await check({
      "apps.yaml": [
        { ...web, spec: { ...web.spec, destination: { name: "prod", namespace: "web" } } },
        ...(isDeployed ? [application("settings")] : []),
      ],
      "web/a.yaml": configMap("a"),
      "settings/repository.yaml": typed("repository", {
        url: web.spec.source.repoURL,
        type: "git",
        enableLfs: "true",
        password: "Planted-one",
      }),
      "settings/cluster.yaml": typed("cluster", { name: "prod", server: "https://prod.example.com", config: "{}" }),
    });
    expect([code, apps.web.verdict, report.findings.filter(({ type }) => type !== "note")]).toEqual([0, "works", []]);
  },
);
