import { createHmac } from "node:crypto";
import { describe, expect, onTestFinished, vi } from "vitest";
import type { Application } from "../../src/argo/api/application.ts";
import type { LogEntry } from "../../src/controller/options.ts";
import { openTelemetry, type TelemetryOptions } from "../../src/controller/telemetry/telemetry.ts";
import { proxied } from "../kube/setup.ts";
import { eventually, test } from "../support/app.ts";

const SECRET = "open-sesame";
const URLS = ["https://git.invalid/shop.git", "git@git.invalid:shop.git"];
const GITHUB = JSON.stringify({ repository: { clone_url: URLS[0], ssh_url: URLS[1] } });
const GITLAB = JSON.stringify({ project: { git_http_url: URLS[0], git_ssh_url: URLS[1] } });

async function serve(cluster: TelemetryOptions["cluster"], options: Partial<TelemetryOptions> = {}) {
  const logged: LogEntry[] = [];
  const onPush = vi.fn();
  const given = { cluster, listen: "127.0.0.1:0", applications: () => [], isReady: () => true, onPush };
  const service = await openTelemetry({
    ...given,
    log: (entry) => logged.push(entry),
    webhookSecret: () => SECRET,
    ...options,
  });
  onTestFinished(() => service.close());
  const ask = async (path: string, init?: RequestInit) => {
    const response = await fetch(`${service.url}${path}`, init);
    return { status: response.status, text: await response.text() };
  };
  return { service, logged, onPush, ask };
}

function application(name: string, namespace = "apps", status?: Application["status"]): Application {
  const spec = { project: "default", destination: {} };
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: "Application",
    metadata: { name, namespace, uid: "7" },
    spec,
    status,
  };
}

function github(body: string, { event = "push", secret = SECRET, type = "application/json" } = {}): RequestInit {
  const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
  return { body, headers: { "x-github-event": event, "x-hub-signature-256": signature, "content-type": type } };
}

function gitlab(token: string, event = "Push Hook"): RequestInit {
  return { body: GITLAB, headers: { "x-gitlab-event": event, "x-gitlab-token": token } };
}

function gitea(secret: string, name = "gitea"): RequestInit {
  const signature = createHmac("sha256", secret).update(GITHUB).digest("hex");
  return { body: GITHUB, headers: { [`x-${name}-event`]: "pull_request", [`x-${name}-signature`]: signature } };
}

describe("a webhook", () => {
  const form = `${new URLSearchParams({ payload: GITHUB })}`;
  test.for<[string, RequestInit, number]>([
    ["GitHub's push", github(GITHUB), 202],
    ["GitHub's push as a form", github(form, { type: "application/x-www-form-urlencoded" }), 202],
    ["a URL with credentials", github(GITHUB.replace("//", `//ann:${SECRET}@`)), 202],
    ["GitLab's push", gitlab(SECRET), 202],
    ["GitLab's tag", gitlab(SECRET, "Tag Push Hook"), 202],
    ["GitHub's pull request", github(GITHUB, { event: "pull_request" }), 202],
    ["GitLab's merge request", gitlab(SECRET, "Merge Request Hook"), 202],
    ["Gitea's pull request", gitea(SECRET), 202],
    ["the headers of Gogs", gitea(SECRET, "gogs"), 202],
    ["another secret's signature from Gitea", gitea("other"), 401],
    ["a ping", github("{}", { event: "ping" }), 200],
    ["another event", github(GITHUB, { event: "issues" }), 200],
    ["no signature", { body: GITHUB, headers: { "x-github-event": "push" } }, 401],
    ["another secret's signature", github(GITHUB, { secret: "other" }), 401],
    ["another body's signature", { ...github("{}"), body: GITHUB }, 401],
    ["a wrong token", gitlab("open"), 401],
    ["an unknown sender", { body: GITHUB }, 400],
    ["broken JSON", github("{"), 400],
    ["no repository", github("null"), 400],
    ["a huge body", github(GITHUB.padEnd(6 * 1024 * 1024)), 413],
  ])("with %s", async ([, request, status], { admin }) => {
    const { ask, onPush, logged } = await serve(admin);
    const answer = await ask("/api/webhook", { method: "POST", ...request });
    expect(answer.status).toBe(status);
    expect(onPush.mock.calls).toEqual(status === 202 ? [[{ urls: URLS }]] : []);
    expect(JSON.stringify([answer, logged])).not.toContain(SECRET);
    expect((await ask("/metrics")).text).toContain(`fairlead_webhook_requests_total{code="${status}"} 1`);
  });

  test.for([
    ["gitea", 202],
    ["gogs", 202],
    ["github", 202],
    ["gitlab", 403],
  ])("from Gitea, with only the secret for %s, gets %s", async ([name, status], { admin }) => {
    const { ask } = await serve(admin, { webhookSecret: (host) => (host === name ? SECRET : undefined) });
    expect((await ask("/api/webhook", { method: "POST", ...gitea(SECRET) })).status).toBe(status);
  });

  test.for([undefined, ""])("is refused while the secret is %j", async (secret, { admin }) => {
    const { ask, onPush } = await serve(admin, { webhookSecret: () => secret });
    for (const request of [github(GITHUB, { secret: "" }), gitlab("")]) {
      expect((await ask("/api/webhook", { method: "POST", ...request })).status).toBe(403);
    }
    expect(onPush).not.toHaveBeenCalled();
  });
});

test("is alive before it is ready, and serves nothing else", async ({ admin }) => {
  let isReady = false;
  const { ask } = await serve(admin, { isReady: () => isReady });
  const statuses = () =>
    Promise.all(["/healthz", "/readyz?verbose", "/api/webhook", "/"].map(async (path) => (await ask(path)).status));
  expect(await statuses()).toEqual([200, 503, 405, 404]);
  isReady = true;
  expect(await statuses()).toEqual([200, 200, 405, 404]);
});

test("says why it cannot listen", async ({ admin }) => {
  for (const listen of ["8080", "127.0.0.1", "127.0.0.1:70000", ""]) {
    await expect(serve(admin, { listen })).rejects.toMatchObject({
      code: "input",
      message: expect.stringContaining("HOST:PORT"),
    });
  }
  const { service } = await serve(admin);
  await expect(serve(admin, { listen: new URL(service.url).host })).rejects.toThrow("address already in use");
});

test("has metrics on the Applications that it has now", async ({ admin }) => {
  const conditions = [{ type: "SyncError", message: "" }];
  const applications = [application("new"), application("old", "apps", { sync: { status: "OutOfSync" }, conditions })];
  const { service, ask } = await serve(admin, { applications: () => applications });
  service.recordComparison(applications[0], 500);
  service.recordOperation(applications[0], "Failed", 3000);
  const lines = (await ask("/metrics")).text.split("\n");
  const common = 'namespace="apps",project="default"';
  expect(lines).toEqual(
    expect.arrayContaining([
      `fairlead_app_info{${common},name="old",sync_status="OutOfSync",health_status="Unknown",phase=""} 1`,
      `fairlead_app_condition{${common},name="old",condition="SyncError"} 1`,
      `fairlead_comparison_duration_seconds_sum{${common}} 0.5`,
      `fairlead_operation_duration_seconds_count{${common},phase="Failed"} 1`,
    ]),
  );
  applications.pop();
  expect((await ask("/metrics")).text).not.toContain('name="old"');
});

describe("Events", () => {
  test("are listed in order, whatever the length of the name and the message", async ({ app }) => {
    const { service } = await serve(app.admin, { listen: undefined });
    const long = application(`${"a".repeat(199)}.${"b".repeat(53)}`, app.namespace);
    for (const reason of ["One", "Two", "Three"]) service.recordEvent(long, "Warning", reason, "x".repeat(5000));
    const involvedObject = { kind: "Application", name: long.metadata.name, uid: "7" };
    const expected = ["One", "Two", "Three"].map((reason) => ({ reason, type: "Warning", involvedObject }));
    await eventually(async () => expect(await app.list("Event")).toMatchObject(expected));
  });

  test("are dropped, counted and logged once when the server does not take them", async () => {
    const { proxy, cluster } = await proxied();
    proxy.intercept(() => new Promise(() => {}));
    const { service, ask, logged } = await serve(cluster);
    for (let count = 0; count < 2010; count++) service.recordEvent(application("shop"), "Normal", "Busy", "");
    expect((await ask("/metrics")).text).toContain("fairlead_events_lost_total 10\n");
    await service.close();
    expect(proxy.requests.length).toBeLessThanOrEqual(4);
    expect(logged).toMatchObject([{ level: "warn", application: "apps/shop" }]);
  });
});
