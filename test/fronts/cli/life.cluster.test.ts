import { join } from "node:path";
import { expect, inject, it } from "vitest";
import { configMap, deployment, newTarget, SECRET, shopOf } from "./app.ts";
import { CLI, fairlead, folderWith, start } from "./program.ts";

const containing = (text: string) => expect.stringContaining(text);
const settings = (data: object, more: object = {}) => ({ ...configMap("settings"), data, ...more });
const fileOf = (document: object) => join(folderWith({ "file.yaml": JSON.stringify(document) }), "file.yaml");

function annotated(name: string, annotations: object) {
  return { ...configMap(name), metadata: { name, annotations } };
}

async function kubectl(flags: readonly string[], ...args: string[]): Promise<string> {
  const ended = await start(join(inject("binaries"), "kubectl"), [...flags, ...args]).ended;
  expect(ended).toMatchObject({ code: 0 });
  return ended.stdout;
}

it("shows what a sync would change, and nothing once it has", async () => {
  const { run, syncArgs } = newTarget();
  const first = shopOf(settings({ colour: "red" }), SECRET, configMap("old"));
  expect(await run("diff", first, "--create-namespace")).toMatchObject({ code: 1, stdout: containing("3 to create") });
  await fairlead(syncArgs(first));
  expect(await run("diff", first)).toEqual({ code: 0, stdout: "No differences.\n", stderr: "" });

  const second = shopOf(settings({ colour: "blue" }), { ...SECRET, stringData: { key: "hunter3" } });
  const { code, stdout } = await run("diff", second, "--prune");
  expect(stdout).toMatch(/^update ConfigMap\/settings \(.*shop\.yaml:2\)\n.*^- {2}colour: red\n\+ {2}colour: blue$/ms);
  expect(stdout).toContain("-  key: '*** (before)'\n+  key: '*** (after)'");
  expect(stdout).toContain("prune ConfigMap/old\n");
  expect(stdout).not.toMatch(/hunter|aHVudGVy/);
  expect(code).toBe(1);
  expect(JSON.parse((await run("diff", second, "-o", "json")).stdout)).toContainEqual(
    expect.objectContaining({ action: "update", after: expect.objectContaining({ data: { colour: "blue" } }) }),
  );
});

it("never exits with 1 for an error in a diff", async () => {
  const { flags, run } = newTarget();
  const shop = shopOf(configMap("a"));
  const rules = fileOf([{ kind: "ConfigMap", jqPathExpressions: [".data |"] }]);
  const refused = await run("diff", shop, "--create-namespace", "--ignore-differences", rules);
  expect(refused).toEqual({ code: 2, stdout: "", stderr: containing("'.data |' is not valid jq") });

  const args = [process.execPath, CLI, ...flags, "diff", shop, "--create-namespace"];
  const unwritable = await start("sh", ["-c", '"$@" 1< "$0"', shop, ...args]).ended;
  expect(unwritable).toMatchObject({ code: 2, stderr: containing("Cannot write the result") });
});

it("ignores what the rules name, and leaves it alone when told to", async () => {
  const { flags, run, syncArgs } = newTarget();
  const shop = shopOf(settings({ a: "1", b: "1", c: "1" }));
  const patch = (data: object, manager: string) =>
    kubectl(flags, "patch", "configmap/settings", "-p", JSON.stringify({ data }), "--field-manager", manager);
  await fairlead(syncArgs(shop));
  await patch({ a: "2", c: "2" }, "person");
  await patch({ b: "2" }, "operator");

  const rules = ["--ignore-differences", fileOf([{ kind: "ConfigMap", jqPathExpressions: [".data.a"] }])];
  const data = { "resource.customizations.ignoreDifferences.all": "managedFieldsManagers: [operator]" };
  const config = fileOf({ ...configMap("argocd-cm"), data });
  const { stdout } = await run("diff", shop, ...rules, "--config", config);
  expect(stdout.match(/^[+-].*/gm)).toEqual(["-  c: '2'", "+  c: '1'"]);

  // A pipe gives its text once, and a sync wants both the rules and the health checks in it.
  const args = syncArgs(shop, ...rules, "--sync-option", "RespectIgnoreDifferences=true");
  const synced = await start("bash", ["-c", '"$@" --config <(cat "$0")', config, process.execPath, CLI, ...args]).ended;
  expect(synced).toMatchObject({ code: 0 });
  expect(await kubectl(flags, "get", "configmap/settings", "-o=jsonpath={.data}")).toBe('{"a":"2","b":"2","c":"1"}');
});

it.each([
  [["rollback", "shop", "last"], "Use a whole number"],
  [["sync", ".", "--history-limit", "0"], "Use a whole number"],
  [["diff", ".", "--namespace-label", "team"], "Write it as key=value"],
])("refuses %j", async (args, message) => {
  expect(await fairlead(args)).toEqual({ code: 2, stdout: "", stderr: containing(message) });
});

it("lists the revisions that it keeps, and goes back to one", async () => {
  const { namespace, run, syncArgs } = newTarget();
  const versions = ["1", "2", "3"].map((version) => shopOf(settings({ version })));
  for (const shop of versions) await fairlead(syncArgs(shop, "--history-limit", "2"));
  expect(JSON.parse((await run("history", "shop", "-o=json")).stdout)).toMatchObject([
    { revision: 2 },
    { revision: 3 },
  ]);

  const title = `✓ Rollback of ${namespace}/shop (revision 4) succeeded`;
  expect(await run("rollback", "shop", "2")).toMatchObject({ code: 0, stdout: containing(title) });
  expect(await run("diff", versions[1] ?? "")).toMatchObject({ code: 0 });
  expect((await run("history", "shop")).stdout).toMatch(/^4 +succeeded .*Rollback to 2\.$/m);
  expect(await run("rollback", "shop", "1")).toMatchObject({ code: 3, stdout: "" });
  for (const command of ["history", "rollback"]) {
    expect(await run(command, "other")).toEqual({ code: 1, stdout: "", stderr: containing("There is no app other") });
  }
});

it("rolls back after a failure, and still fails", async () => {
  const { run, syncArgs } = newTarget();
  const good = shopOf(deployment());
  await fairlead(syncArgs(good));
  const bad = shopOf(deployment({ image: "Not An Image" }));
  const { code, stdout, stderr } = await fairlead(syncArgs(bad, "--rollback-on-failure"));
  expect(stdout).toMatch(/✗ Deployment\/web failed .*✗ Sync of .*✓ Rollback of \S+ \(revision 3\) succeeded/s);
  expect(stderr).toMatch(/^Sync of .*^Rollback of /ms);
  expect(code).toBe(1);
  expect(await run("diff", good)).toMatchObject({ code: 0 });
});

it("recreates an immutable object only when told to", async () => {
  const { run, syncArgs } = newTarget();
  await fairlead(syncArgs(shopOf(settings({ a: "1" }, { immutable: true }))));
  const next = shopOf(settings({ a: "2" }, { immutable: true }));
  expect(await fairlead(syncArgs(next))).toMatchObject({ code: 3 });
  expect(await run("diff", next, "--recreate")).toMatchObject({ code: 1, stdout: containing("1 to recreate") });
  const synced = await fairlead(syncArgs(next, "--recreate"));
  expect(synced).toMatchObject({ code: 0, stdout: containing("✓ ConfigMap/settings recreated") });
});

it("takes namespace metadata, skips hooks and confirms a deletion", async () => {
  const { namespace, flags, run, syncArgs } = newTarget();
  const shop = shopOf(
    annotated("hook", { "argocd.argoproj.io/hook": "PreSync" }),
    annotated("careful", { "argocd.argoproj.io/sync-options": "Delete=confirm" }),
  );
  const metadata = ["--namespace-label", "team=shop", "--namespace-annotation", "note=a=b"];
  const synced = await fairlead(syncArgs(shop, "--no-hooks", ...metadata));
  expect(synced).toMatchObject({ code: 0, stdout: expect.stringMatching(/ConfigMap\/hook .*skipped/) });
  const template = "-o=jsonpath={.metadata.labels.team} {.metadata.annotations.note}";
  expect(await kubectl(flags, "get", "namespace", namespace, template)).toBe("shop a=b");

  expect((await run("delete", "shop")).stdout).toContain("ConfigMap/careful kept");
  expect((await run("delete", "shop", "--confirm-deletion", "--grace", "5s")).stdout).toContain("careful deleted");
});
