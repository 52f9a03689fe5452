import { join } from "node:path";
import { loadAll } from "js-yaml";
import { describe, expect, test } from "vitest";
import { fairlead, folderWith } from "../fronts/cli/program.ts";
import { configMap, lease, secret, withMetadata } from "../support/objects.ts";
import { application, applicationSet, CHARTS, overFolders, repositoryWith, yamlOf } from "./repositories.ts";

const FILES = {
  "set.yaml": applicationSet("apps"),
  "apps/a/all.yaml": configMap("a"),
  "apps/b/all.yaml": lease("leader"),
};

describe("check", () => {
  test("tells of each app, and fails only for what will not work, unless it is strict", async () => {
    const { folder: cwd, commit } = await repositoryWith({
      ...FILES,
      "db.yaml": application("db", { repoURL: CHARTS, chart: "db" }),
    });
    expect(await fairlead(["check"], { cwd })).toEqual({
      code: 0,
      stderr: "",
      stdout: `Assumed
  Every revision of this repository is as the files are now.
  argocd-cm is empty, since none was found.

ApplicationSets
  apps gives 2 Applications (set.yaml:1)

Work as is
  a, b

Not rendered without --fetch
  - db
      It needs https://charts.invalid.

Hazards under Argo CD today
  ! b
      apps/b/all.yaml:1: Lease/leader is declared, and Argo CD never creates a Lease.
  Fairlead creates a declared Lease, unless argocd-cm excludes it.

3 Applications (2 generated): 2 work as is, 0 unsupported, 1 not rendered. 1 hazard under Argo CD.
`,
    });
    expect((await fairlead(["check", "--strict"], { cwd })).code).toBe(1);
    await commit({ "db.yaml": application("db", { path: "apps/a", plugins: {} }) });
    const { code, stdout } = await fairlead(["check", cwd, "-o", "json"]);
    expect([code, JSON.parse(stdout).applications.map(({ verdict }) => verdict)]).toEqual([
      1,
      ["works", "works", "unsupported"],
    ]);
  });

  test("keeps a repository's text as text in Markdown", async () => {
    const { folder } = await repositoryWith({ "app.yaml": application("web", { path: "a|<img src=x>@team" }) });
    const { code, stdout } = await fairlead(["check", folder, "-o", "markdown"]);
    expect(code).toBe(1);
    expect(stdout).toContain("| web | The repository has no a&#124;&#60;img src=x&#62;&#64;team. | app.yaml:5 |");
  });

  test.each([
    [["check"], ". holds no Application and no ApplicationSet."],
    [["check", "absent"], "absent: cannot be read"],
    [["check", "--config", "a.yaml"], "a.yaml holds no argocd-cm"],
    [["list", "-o", "markdown"], "Only check and preview have -o markdown"],
    [["appset", "generate", "a.yaml"], "a.yaml holds no ApplicationSet."],
  ])("refuses %j", async (args, message) => {
    const { code, stderr } = await fairlead(args, { cwd: folderWith({ "a.yaml": yamlOf(configMap("a")) }) });
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  });
});

describe("appset generate", () => {
  const namesIn = (text: string) => loadAll(text).map(({ metadata }) => metadata.name);

  test("fetches a generator's repository, or reads a work tree", async () => {
    const { url, folder } = await repositoryWith(FILES);
    const fetched = await fairlead(["appset", "generate", "-"], {
      input: yamlOf(applicationSet("apps", [overFolders(url)])),
    });
    expect(loadAll(fetched.stdout)).toEqual(
      ["a", "b"].map((name) =>
        withMetadata(
          { finalizers: ["resources-finalizer.argocd.argoproj.io"] },
          application(name, { path: `apps/${name}` }),
        ),
      ),
    );
    const local = await fairlead(["appset", "generate", "set.yaml", "--local", ".", "-o", "json"], { cwd: folder });
    expect(JSON.parse(local.stdout)).toEqual({ apiVersion: "v1", kind: "List", items: loadAll(fetched.stdout) });
  });

  test("takes clusters from their Secrets, and shows nothing else of those", async () => {
    const labels = { "argocd.argoproj.io/secret-type": "cluster" };
    const data = { name: "prod", server: "https://prod.invalid", config: '{"bearerToken": "hunter2"}' };
    const set = applicationSet("apps", [{ clusters: { selector: { matchLabels: labels } } }]);
    set.spec = {
      ...set.spec,
      goTemplate: true,
      template: { metadata: { name: "{{.name}}", annotations: { all: "{{ toJson . }}" } } },
    };
    const cwd = folderWith({
      "set.yaml": yamlOf(set),
      "prod.yaml": yamlOf(withMetadata({ labels }, secret("prod", data))),
    });
    expect(await fairlead(["appset", "generate", "set.yaml"], { cwd })).toMatchObject({
      code: 0,
      stdout: "",
      stderr: expect.stringContaining("--config"),
    });
    const { stdout } = await fairlead(["appset", "generate", "set.yaml", "--config", "prod.yaml"], { cwd });
    expect([namesIn(stdout), stdout.includes("hunter2")]).toEqual([["prod"], false]);
  });

  test.each([
    ["Bad", undefined, 'set.yaml:1: "Bad" is not a valid name'],
    ["b", "spec: { source: { helm: { valueFiles: a } } }", "spec.source.helm.valueFiles must be of type array"],
  ])("prints no Application if one cannot be made: %s %s", async (name, templatePatch, message) => {
    const set = applicationSet("apps", [
      { list: { elements: [{ "path.basename": "good" }, { "path.basename": name }] } },
    ]);
    const file = join(folderWith({ "set.yaml": yamlOf({ ...set, spec: { ...set.spec, templatePatch } }) }), "set.yaml");
    expect(await fairlead(["appset", "generate", file])).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(message),
    });
  });
});
