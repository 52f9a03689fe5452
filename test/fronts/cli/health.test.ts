import { expect, it } from "vitest";
import { annotated, configMap, object } from "../../support/objects.ts";
import { fairlead, folderWith } from "./program.ts";

const SCRIPT = "return { status = obj.spec.say, message = obj.spec.count / 2 .. ' left' }";

const widget = (fields: object) => object("example.com/v1", "Widget", "one", fields);
const documents = (...objects: object[]) => objects.map((each) => JSON.stringify(each)).join("\n---\n");

async function judged(objects: object[], ...flags: string[]) {
  const cwd = folderWith({
    "saved.yaml": documents(...objects),
    "cm.yaml": documents(configMap("argocd-cm", { "resource.customizations.health.example.com_Widget": SCRIPT })),
    "checks/example.com/Widget/health.lua": SCRIPT,
  });
  const { code, stdout, stderr } = await fairlead(["health", "saved.yaml", "-o", "json", ...flags], { cwd });
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return JSON.parse(stdout);
}

it.each([
  ["--config", "cm.yaml"],
  ["--health-dir", "checks"],
])("gives a script's own words, with %s", async (...flags) => {
  const spec = { say: "Degraded", count: 4 };
  const leaving = { metadata: { deletionTimestamp: "2020-01-01T00:00:00Z" }, spec: { ...spec, say: "Healthy" } };
  expect(await judged([widget({ spec }), widget(leaving), widget({})], ...flags)).toEqual([
    { file: "saved.yaml", kind: "Widget", name: "one", state: "stalled", health: "Degraded", message: "2 left" },
    { file: "saved.yaml", kind: "Widget", name: "", state: "progressing", health: "Healthy", message: "2 left" },
    expect.objectContaining({ state: "stalled", health: "Unknown", message: expect.stringContaining("line 1") }),
  ]);
});

it("uses the built-in rules without a script, and calls an error Degraded", async () => {
  const ready = (status: string, reason: string) =>
    widget({ status: { conditions: [{ type: "Ready", status, reason, message: "why" }] } });
  const items = [ready("True", "Done"), ready("False", "Creating"), ready("False", "Failed"), widget({})];
  expect(await judged([{ apiVersion: "v1", kind: "List", items }])).toMatchObject([
    { state: "ready", health: "Healthy" },
    { state: "progressing", health: "Progressing" },
    { state: "stalled", health: "Degraded", message: expect.stringContaining("why") },
    { state: "unverified", health: "Healthy" },
  ]);
});

it("judges objects that no server would take", async () => {
  const objects = [
    { apiVersion: "v1", kind: "ConfigMap" },
    annotated({ "fairlead.dev/grace": "soon" }, configMap("a")),
    { ...configMap("b"), metadata: { name: 5, annotations: { "fairlead.dev/timeout": 5 } } },
    object("v1", "Pod", "c", { spec: { containers: 1 }, status: { containerStatuses: 1 } }),
  ];
  expect(await judged(objects)).toMatchObject([
    { name: "", health: "Healthy" },
    { name: "a", health: "Healthy" },
    { name: "", health: "Healthy" },
    { name: "c", health: "Unknown", message: expect.stringContaining("wrong type") },
  ]);
});

it("prints a table, from standard input", async () => {
  const { stdout } = await fairlead(["health", "-"], { input: documents(configMap("a")) });
  expect(stdout.split("\n").map((line) => line.split(/ +/))).toEqual([
    ["FILE", "OBJECT", "STATE", "HEALTH", "MESSAGE"],
    ["<stdin>", "ConfigMap/a", "ready", "Healthy", "exists"],
    [""],
  ]);
});

it.each([
  [["health", "absent.yaml"], "absent.yaml: cannot be read"],
  [["health", "other.yaml"], "other.yaml: a document has no apiVersion"],
  [["health", "a.yaml", "--health-dir", "."], "Pod/health.lua is not valid Lua"],
  [["sync", "a.yaml", "--health-dir", "."], "Pod/health.lua is not valid Lua"],
  [["status", "a", "--health-dir", "."], "Pod/health.lua is not valid Lua"],
])("refuses %j", async (args, message) => {
  const cwd = folderWith({ "a.yaml": documents(configMap("a")), "other.yaml": "a: b", "Pod/health.lua": "end" });
  expect(await fairlead(args, { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
