/** A preview shows no secret, and gives a branch nothing outside its repository. */
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { dump } from "js-yaml";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { CHARTS } from "../check/repositories.ts";
import { folderWith } from "../fronts/cli/program.ts";
import { createRepository } from "../support/git.ts";
import { configMap, deployment, secret } from "../support/objects.ts";
import { createAgeKey } from "../support/sops.ts";
import { app, branchWith, chartOf, countRuns, findingsOf, outline, preview, previewFolder } from "./branch.ts";

const PLANTED = /Planted|UGxhbnRl/;

describe("no secret value shows", () => {
  const templates = {
    "secret.yaml": secret("db", { password: "{{ .Values.password }}" }),
    "web.yaml": deployment("web", {
      container: { env: [{ name: "URL", value: "db://web:{{ .Values.password }}@db" }] },
    }),
  };
  const inline = (source: object) => (value: string) => ({
    "apps.yaml": app("web", JSON.parse(JSON.stringify(source).replace("VALUE", value))),
  });
  const remote = { repoURL: CHARTS, chart: "web", targetRevision: "1.0.0" };
  test.each([
    ["in a chart's values", (value: string) => ({ "apps.yaml": app("web"), "web/values.yaml": `password: ${value}` })],
    ["in an Application's values", inline({ path: "web", helm: { values: "password: VALUE" } })],
    [
      "in the values of a chart that is not rendered",
      inline({ ...remote, helm: { valuesObject: { auth: { adminPassword: "VALUE" } } } }),
    ],
    ["in its parameters", inline({ ...remote, helm: { parameters: [{ name: "auth.token", value: "VALUE" }] } })],
    ["in a URL", inline({ repoURL: "https://me:VALUE@git.invalid/other", path: "." })],
    [
      "that another app repeats",
      (value: string) => ({
        "apps.yaml": [app("a"), app("b")],
        "a/a.yaml": secret("a", { a: value }),
        "b/b.yaml": configMap("b", { b: value }),
      }),
    ],
  ])("%s", async (_, filesWith) => {
    const report = await preview(
      { ...chartOf("web", templates), ...filesWith("Planted-111") },
      filesWith("Planted-111-and-more"),
    );
    expect(report.applications.length).toBeGreaterThan(0);
    expect(JSON.stringify(report)).not.toMatch(/Planted|UGxhbnRl|and-more/);
  });

  test("in a new Secret, or in the error of one that is broken", async () => {
    const base = { "apps.yaml": [app("a"), app("b")], "a/a.yaml": configMap("a"), "b/b.yaml": configMap("b") };
    const broken = "apiVersion: v1\nkind: Secret\nmetadata: {name: b}\nstringData: {password:Planted-222}\n";
    const report = await preview(base, { "a/s.yaml": secret("a", { a: "Planted-111" }), "b/s.yaml": broken });
    expect([report.applications.length, findingsOf(report).length]).toEqual([2, 1]);
    expect(JSON.stringify(report)).not.toMatch(PLANTED);
  });
});

test("an encrypted file shows which keys change, and is not decrypted even with its key at hand", async () => {
  const key = createAgeKey();
  const seal = (values: object) => key.encrypt(dump(values));
  const [before, other] = [
    seal({ db: { user: "Planted-1", password: "Planted-2" }, old: 1 }),
    seal({ db: { password: "Planted-3" }, debug: true }),
  ];
  // As `sops edit` would leave it.
  const after = other.replace(/^db:\n/, `db:\n${/^ +user: .*\n/m.exec(before)?.[0]}`);
  const shown = configMap("a", { user: "{{ .Values.db.user }}", password: "{{ .Values.db.password }}" });
  const base = {
    "apps.yaml": app("web", { path: "web", helm: { valueFiles: ["s.yaml"] } }),
    ...chartOf("web", { "a.yaml": shown }),
    "web/s.yaml": before,
  };
  const { folder } = await branchWith(base, { "web/s.yaml": after });
  const { path, count } = countRuns("sops");
  vi.stubEnv("SOPS_AGE_KEY", key.identity);
  const { applications } = await previewFolder(folder, {}, path);
  expect(applications).toMatchObject([
    {
      encryptedFiles: [{ file: "web/s.yaml", added: ["debug"], changed: ["db.password"], removed: ["old"] }],
      objects: [{ fields: [{ path: "data.password", before: "*** (before)", after: "*** (after)" }] }],
    },
  ]);
  expect(count()).toBe(0);
});

describe("a branch does not read a file outside the repository", () => {
  const BASE = { "apps.yaml": app("web"), "web/a.yaml": configMap("a") };
  const loose = {
    "argocd-cm.yaml": configMap("argocd-cm", {
      "kustomize.buildOptions": "--load-restrictor LoadRestrictionsNone --enable-exec --enable-alpha-plugins",
    }),
  };
  const generator = (file: string) =>
    `{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: x}, files: [${file}]}`;
  test.each([
    [
      "as a value file",
      (file: string) => ({
        "apps.yaml": app("web", { path: "web", helm: { valueFiles: [`../../../../../..${file}`] } }),
        ...chartOf("web", { "a.yaml": configMap("a", { a: "{{ .Values.data.a }}" }) }),
      }),
    ],
    ["as a source's path", (file: string) => ({ "apps.yaml": app("web", { path: `../../../../../..${file}` }) })],
    ["as a resource", (file: string) => ({ ...loose, "web/kustomization.yaml": `resources: [${file}]` })],
    [
      "through a generator that a base builds",
      (file: string) => ({
        ...loose,
        "web/kustomization.yaml": "generators: [in]",
        "web/in/kustomization.yaml": "resources: [g.yaml]",
        "web/in/g.yaml": generator(file),
      }),
    ],
    [
      "as an import",
      (file: string) => ({
        "web/b.jsonnet": `{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'b'}, data: {a: importstr '${file}'}}`,
      }),
    ],
  ])("%s", async (_, changeFor) => {
    const file = join(folderWith({ "x.yaml": dump(configMap("x", { a: "Planted" })) }), "x.yaml");
    const report = await preview(BASE, changeFor(file));
    expect(findingsOf(report)).toEqual([expect.stringContaining("render-failed")]);
    expect(JSON.stringify(report)).not.toMatch(PLANTED);
  });

  test.each([".git/token", "ignored"])("nor %s, which a checkout would lack", async (file) => {
    const helm = { fileParameters: [{ name: "a", path: `../${file}` }] };
    const chart = chartOf("web", { "a.yaml": configMap("a", { a: "{{ .Values.a }}" }) });
    const change = {
      ...chart,
      "apps.yaml": app("web", { path: "web", helm }),
      ".gitignore": "ignored",
      [file]: "Planted",
    };
    const report = await preview(BASE, change);
    expect([findingsOf(report).length, JSON.stringify(report)]).toEqual([1, expect.not.stringMatching(PLANTED)]);
  });

  test("through a link, which stops every app", async () => {
    const repository = await branchWith(BASE, {});
    symlinkSync(
      join(folderWith({ "x.yaml": dump(configMap("x", { a: "Planted" })) }), "x.yaml"),
      join(repository.folder, "x.yaml"),
    );
    expect(findingsOf(await previewFolder(repository.folder))).toEqual([
      expect.stringMatching(/web render-failed.*leads out/),
    ]);
  });

  test("as another repository of this machine, unless the base has that too", async () => {
    const other = await createRepository();
    onTestFinished(other.remove);
    await other.commit({ "a/x.yaml": configMap("x", { a: "Planted" }), "b/y.yaml": configMap("y") });
    const elsewhere = (path: string) => ({ "other.yaml": app("other", { repoURL: other.url, path }) });
    vi.stubEnv("XDG_CACHE_HOME", folderWith());
    const report = await preview(BASE, elsewhere("a"), { fetch: true });
    expect([findingsOf(report), outline(report)]).toEqual([
      [expect.stringContaining("outside the repository")],
      { "other created": [] },
    ]);
    const trusted = await preview({ ...BASE, ...elsewhere("a") }, elsewhere("b"), { fetch: true });
    expect(outline(trusted)).toEqual({ "other changed": ["create ConfigMap/y", "prune ConfigMap/x"] });
  });
});

test("the value of a Secret is hidden though its app is not rendered", async () => {
  const base = {
    "apps.yaml": [app("a"), app("b")],
    "a/a.yaml": secret("a", { token: "Planted-99" }),
    "b/b.yaml": configMap("b", { b: "1" }),
  };
  const { applications } = await preview(base, { "b/b.yaml": configMap("b", { b: "Planted-99" }) });
  expect(applications).toMatchObject([{ name: "b", objects: [{ fields: [{ before: "1", after: "[redacted]" }] }] }]);
});
