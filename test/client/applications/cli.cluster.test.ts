import { expect, inject } from "vitest";
import type { KubeObject } from "../../../src/index.ts";
import { fairlead, startFairlead } from "../../fronts/cli/program.ts";
import { createIfAbsent } from "../../query/why/argo.ts";
import { eventually, type TestApp, test } from "../../support/app.ts";
import { namespace } from "../../support/objects.ts";
import { byFairlead, CAUSE, changed, FAILED, HEALTHY, health, REFRESH, resources, running } from "./samples.ts";
import { standIn } from "./stand-in.ts";

const containing = (text: string) => expect.stringContaining(text);
const command = (...args: string[]) => ["app", ...args, "--kubeconfig", inject("kubeconfig")];
const start = (app: TestApp, ...args: string[]) => startFairlead(command(...args, "-n", app.namespace));
const run = (app: TestApp, ...args: string[]) => start(app, ...args).ended;

test("get and list show the status, with no credentials", async ({ app }) => {
  const source = { repoURL: "https://me:hunter2@git.example.com/shop.git" };
  const sick = resources({ status: "Synced", health: { status: "Degraded", message: "no such image" } });
  await standIn(app, changed(HEALTHY, FAILED, sick, { spec: { source } }));
  const [text, json, list] = await Promise.all([
    run(app, "get", "shop"),
    run(app, "get", "shop", "-o=json"),
    run(app, "list"),
  ]);
  expect(text.stdout).toMatch(/^Source +https:\/\/git.example.com\/shop.git k8s at main$/m);
  expect(text.stdout).toMatch(new RegExp(`^Last run +Failed at bbbbbbb.*\n +${CAUSE}$`, "m"));
  expect(text.stdout).toMatch(/^Deployment +web +Synced +Degraded +no such image$/m);
  expect(text.stdout).toContain("! Its present spec has not been compared.");
  expect(JSON.parse(json.stdout)).toMatchObject(FAILED);
  expect(json.stdout).not.toMatch(/hunter2|managedFields/);
  expect(list.stdout).toMatch(new RegExp(`^${app.namespace} +shop +default +Synced +Healthy +Failed +bbbbbbb$`, "m"));
});

test("a name alone is looked for in argocd too", async ({ app }) => {
  await standIn(app);
  await createIfAbsent(app, namespace("argocd"));
  await app.create(changed(HEALTHY, { metadata: { name: app.namespace, namespace: "argocd" } }) as KubeObject);
  const [found, absent] = await Promise.all([
    fairlead(command("wait", app.namespace)),
    fairlead(command("get", "nope")),
  ]);
  expect(found).toMatchObject({ code: 0, stdout: `✓ Application argocd/${app.namespace} is Synced and Healthy.\n` });
  expect(absent).toMatchObject({
    code: 1,
    stderr: containing("no Application nope in namespace fairlead, default or"),
  });
});

test("wait fails at first sight, unless it is given a limit", async ({ app }) => {
  const { write } = await standIn(app, byFairlead(changed(HEALTHY, FAILED)));
  const patient = start(app, "wait", "shop", "--failed-phase-retry-limit", "-1", "-o=json");
  expect(await run(app, "wait", "shop")).toMatchObject({ code: 1, stdout: containing(CAUSE) });
  await patient.shows("waiting for it to recover");
  await write({ status: { ...health("Suspended").status, operationState: { phase: "Succeeded" } } });
  const { code, stdout } = await patient.ended;
  expect([code, JSON.parse(stdout).outcome]).toEqual([7, "suspended"]);
});

test("sync waits for its own operation, and shows what that did", async ({ app }) => {
  const { finish } = await standIn(app, changed(HEALTHY, FAILED));
  const syncing = start(app, "sync", "shop", "--prune", "--resource", "apps:Deployment:web");
  await syncing.shows("waiting for the controller to start the operation");
  const web = { group: "apps", kind: "Deployment", name: "web" };
  const result = { ...web, version: "v1", namespace: "shop", status: "Synced", message: "configured" };
  const { sync } = await finish({ phase: "Succeeded", syncResult: { resources: [result] } });
  expect(sync).toEqual({ prune: true, resources: [web] });
  const stdout = expect.stringMatching(/Deployment +shop +web +Synced +configured\n\n✓ .* the chosen resources/);
  expect(await syncing.ended).toMatchObject({ code: 0, stdout });
});

test("an operation in progress stops a sync, outlasts a wait, and can be terminated", async ({ app }) => {
  const { read } = await standIn(app, changed(HEALTHY, running("waiting for Job/smoke")));
  const [sync, wait] = await Promise.all([
    run(app, "sync", "shop", "--async"),
    run(app, "wait", "shop", "--timeout=1ms"),
  ]);
  expect(sync).toMatchObject({ code: 6, stderr: containing("has an operation in progress") });
  expect(wait).toMatchObject({ code: 4, stdout: containing("waiting for Job/smoke") });
  expect(await run(app, "terminate", "shop")).toMatchObject({ code: 0, stdout: containing("Asked to end") });
  expect((await read()).status?.operationState?.phase).toBe("Terminating");
});

test("a refresh that no controller does can time out or be interrupted", async ({ app }) => {
  const { read } = await standIn(app);
  const { child, ended } = start(app, "get", "shop", "--hard-refresh");
  await eventually(async () => expect((await read()).metadata.annotations).toMatchObject({ [REFRESH]: "hard" }));
  child.kill("SIGINT");
  expect(await ended).toMatchObject({ code: 130 });
  const timedOut = await run(app, "get", "shop", "--refresh", "--timeout=1ms");
  expect(timedOut).toMatchObject({ code: 4, stderr: containing("No controller has refreshed") });
});

test.for([
  [["wait", "shop", "--failed-phase-retry-limit", "many"], "a whole number"],
  [["sync", "shop", "--resource", "Deployment/web"], "write GROUP:KIND:NAME"],
  [["get", "a/shop", "-n", "b"], "name different namespaces"],
] as const)("%j is bad input", async ([args, text]) => {
  expect(await fairlead(command(...args))).toMatchObject({ code: 2, stderr: containing(text) });
});
