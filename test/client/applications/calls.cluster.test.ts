import { describe, expect } from "vitest";
import { APPLICATIONS } from "../../../src/argo/api/names.ts";
import {
  ApplicationNotFoundError,
  type Client,
  ControllerTimeoutError,
  type WaitForApplicationOptions,
} from "../../../src/index.ts";
import { eventually, test, writesOf } from "../../support/app.ts";
import { rules } from "../../support/objects.ts";
import {
  AUTOMATED,
  byFairlead,
  CAUSE,
  changed,
  condition,
  FAILED,
  HEALTHY,
  NEW_PATH,
  OLD,
  REFRESH,
  running,
  state,
} from "./samples.ts";
import { SHOP, standIn } from "./stand-in.ts";

const BUSY = changed(HEALTHY, running());
const SUCCESS = { operation: null, ...state({ phase: "Succeeded" }) };

function startWait(client: Client, options: WaitForApplicationOptions) {
  const told: string[] = [];
  const result = client.waitForApplication({ ...options, onProgress: ({ awaited }) => told.push(awaited) });
  return { result, told, awaits: (text: string) => eventually(() => expect(told.at(-1)).toContain(text)) };
}

describe.concurrent("waitForApplication", () => {
  test("follows an edit through Argo CD's order of writes, and writes nothing", async ({ app }) => {
    const { shop, write } = await standIn(app, changed(HEALTHY, FAILED, NEW_PATH));
    const { client, proxy } = await app.proxied();
    const { result, awaits } = startWait(client, { ...shop, failedPhaseRetryLimit: 0 });
    await awaits("a status of its present spec");
    await write({ operation: { sync: {} }, ...state(null) });
    await write({ status: { sync: { comparedTo: NEW_PATH.spec } } });
    await awaits("to start the operation");
    await write(state({ operation: { sync: {} }, phase: "Running", startedAt: new Date().toISOString() }));
    await awaits("the operation to end");
    await write(SUCCESS);
    expect(await result).toMatchObject({ outcome: "succeeded", application: { spec: NEW_PATH.spec } });
    expect(writesOf(proxy)).toEqual([]);
  });

  test("runs out of checks while nothing changes", async ({ app }) => {
    const { shop } = await standIn(app, byFairlead(changed(HEALTHY, FAILED)));
    const { result, told } = startWait(app.client, { ...shop, failedPhaseRetryLimit: 1 });
    expect(await result).toMatchObject({ outcome: "failed", message: expect.stringContaining(CAUSE) });
    expect(told).toEqual(["it to recover (it failed to sync)"]);
  });

  test("has no limit on failures by default", async ({ app }) => {
    const { shop } = await standIn(app, changed(HEALTHY, FAILED));
    expect(await app.client.waitForApplication({ ...shop, timeout: 200 })).toMatchObject({ outcome: "timed-out" });
  });

  test("tells by the server's record that Argo CD has rejected an edit", async ({ app }) => {
    const { shop } = await standIn(app, changed(HEALTHY, NEW_PATH));
    const unknown = { status: "Unknown" };
    const status = { ...condition("InvalidSpecError").status, sync: unknown, health: unknown };
    // Whoever wrote the status at first is now only the author of the spec.
    const patch = { status: { ...status, reconciledAt: null } };
    await app.admin.patch({ api: APPLICATIONS, ...shop }, "merge", patch, {
      fieldManager: "argocd-application-controller",
    });
    const result = await app.client.waitForApplication({ ...shop, failedPhaseRetryLimit: 0, timeout: 1000 });
    expect(result).toMatchObject({ outcome: "failed" });
  });

  test("needs only the right to get, and sees a deletion", async ({ app }) => {
    const { shop } = await standIn(app, BUSY);
    const limited = await app.connect({ as: await app.user(rules(["get"], ["applications.argoproj.io"])) });
    const waits = [limited, app.client].map((client) => startWait(client, shop));
    for (const { awaits } of waits) await awaits("the operation to end");
    await app.remove(SHOP);
    for (const { result } of waits) expect(await result).toMatchObject({ outcome: "deleted" });
  });

  test("rejects with the reason of its signal", async ({ app }) => {
    const { shop } = await standIn(app, BUSY);
    const controller = new AbortController();
    const onProgress = () => setImmediate(() => controller.abort(new Error("enough")));
    const waiting = app.client.waitForApplication({ ...shop, signal: controller.signal, onProgress });
    await expect(waiting).rejects.toThrow("enough");
  });
});

describe.concurrent("getApplication and listApplications", () => {
  test("find what there is", async ({ app }) => {
    const { shop } = await standIn(app);
    expect(await app.client.getApplication(shop)).toMatchObject({ metadata: shop, status: HEALTHY.status });
    expect(await app.client.listApplications({ namespace: app.namespace })).toMatchObject([{ metadata: shop }]);
    const all = await app.client.listApplications({ allNamespaces: true });
    expect(all.map(({ metadata }) => metadata.namespace)).toContain(app.namespace);
    await expect(app.client.getApplication({ ...shop, name: "other" })).rejects.toThrow(ApplicationNotFoundError);
  });

  test("a refresh ends when the controller has taken the annotation away", async ({ app }) => {
    const { shop, read, write } = await standIn(app);
    const refreshing = app.client.getApplication({ ...shop, refresh: "normal" });
    await eventually(async () => expect((await read()).metadata.annotations).toMatchObject({ [REFRESH]: "normal" }));
    await write({ status: { sync: { revision: OLD } } });
    await write({ metadata: { annotations: null } });
    expect((await refreshing).status?.sync?.revision).toBe(OLD);
  });

  test("a refresh renews one that is pending, keeps it hard, and times out with no controller", async ({ app }) => {
    const time = `${REFRESH}-timestamp`;
    const annotations = { [REFRESH]: "hard", [time]: "earlier" };
    const { shop, read } = await standIn(app, changed(HEALTHY, { metadata: { annotations } }));
    const refreshing = app.client.getApplication({ ...shop, refresh: "normal", timeout: 1 });
    await expect(refreshing).rejects.toThrow(ControllerTimeoutError);
    expect((await read()).metadata.annotations).toEqual({
      [REFRESH]: "hard",
      [time]: expect.stringMatching(/^\d{4}-/),
    });
  });
});

describe.concurrent("syncApplication", () => {
  test("asks with the spec's options, and its wait passes over the failure before it", async ({ app }) => {
    const syncPolicy = { syncOptions: ["CreateNamespace=true"], retry: { limit: 2 } };
    const { shop, finish } = await standIn(app, changed(HEALTHY, FAILED, { spec: { syncPolicy } }));
    const user = await app.user(rules(["get", "patch"], ["applications.argoproj.io"]));
    const { operationId } = await (await app.connect({ as: user })).syncApplication({ ...shop, prune: true });
    const { result, awaits } = startWait(app.client, { ...shop, operationId, failedPhaseRetryLimit: 0 });
    await awaits("to start the operation");
    expect(await finish({ phase: "Succeeded" })).toMatchObject({
      sync: { prune: true, syncOptions: syncPolicy.syncOptions },
      retry: { limit: 2 },
      initiatedBy: { username: user },
    });
    expect(await result).toMatchObject({ outcome: "succeeded" });
  });

  test("asks once, through a write of the controller's and a lost reply", async ({ app }) => {
    const { shop, read, write } = await standIn(app);
    const { client, proxy } = await app.proxied();
    let patches = 0;
    proxy.intercept(async ({ method }) => {
      if (method !== "PATCH") return undefined;
      if (++patches === 1) await write({ status: { sync: { revision: OLD } } });
      return patches === 2 ? "lose-reply" : undefined;
    });
    const { operationId } = await client.syncApplication(shop);
    const answers = proxy.requests.filter(({ method }) => method === "PATCH").map(({ answer }) => answer?.status);
    expect(answers).toEqual([409, 200, 409]);
    expect((await read()).operation?.info).toMatchObject([{ value: operationId }]);
  });

  test("takes the place of an operation of Fairlead's only if told to", async ({ app }) => {
    const { shop } = await standIn(app, byFairlead(BUSY));
    await expect(app.client.syncApplication(shop)).rejects.toMatchObject({ code: "locked" });
    const { application, operationId } = await app.client.syncApplication({ ...shop, supersede: true });
    expect(application).toMatchObject({
      operation: { info: [{ value: operationId }] },
      ...state({ phase: "Running" }),
    });
  });

  test("has Argo CD end its operation first", async ({ app }) => {
    const { shop, read, finish } = await standIn(app, BUSY);
    const asking = app.client.syncApplication({ ...shop, supersede: true });
    await eventually(async () => expect(await read()).toMatchObject(state({ phase: "Terminating" })));
    expect((await finish({ phase: "Failed" })).info).toBeUndefined();
    const { application, operationId } = await asking;
    expect(application.operation?.info).toMatchObject([{ value: operationId }]);
  });

  test("clears an operation that Argo CD would resume in place of the new one", async ({ app }) => {
    const { shop } = await standIn(app, changed(BUSY, { operation: null }));
    expect((await app.client.syncApplication(shop)).application.status?.operationState).toBeUndefined();
  });
});

test("terminateOperation ends what runs, and withdraws what does not", async ({ app }) => {
  const { shop, write } = await standIn(app, BUSY);
  const terminate = () => app.client.terminateOperation(shop);
  expect(await terminate()).toMatchObject({ terminated: true, application: state({ phase: "Terminating" }) });
  await write(FAILED);
  const { terminated, application } = await terminate();
  expect([terminated, application.operation, application.status?.operationState?.message]).toEqual([
    true,
    undefined,
    CAUSE,
  ]);
  expect(await terminate()).toMatchObject({ terminated: false });
});

test("bad input is named, and nothing is written", async ({ app }) => {
  const { shop, read } = await standIn(app, changed(BUSY, AUTOMATED));
  const before = await read();
  const { client } = app;
  const sync = (options: object) => client.syncApplication({ ...shop, supersede: true, ...options });
  const cases: [() => Promise<unknown>, string, string][] = [
    [() => client.getApplication({ ...shop, name: "../shop" }), "input", "not a valid Application name"],
    [() => client.waitForApplication({ ...shop, timeout: -1 }), "input", "timeout must be"],
    [() => client.waitForApplication({ ...shop, failedPhaseRetryLimit: 1.5 }), "input", "a whole number"],
    [() => sync({ resources: [] }), "input", "resources is empty"],
    [() => sync({ revision: "" }), "input", "cannot be empty"],
    [() => sync({ revision: ["a", "b"] }), "input", "has one source"],
    [() => sync({ revision: OLD }), "refused", "syncs automatically"],
  ];
  for (const [call, code, text] of cases) {
    await expect(call()).rejects.toMatchObject({ code, message: expect.stringContaining(text) });
  }
  expect(await read()).toEqual(before);
});
