/** Each service against a loopback stand-in that follows its API's documents. Mail goes to a real SMTP server. */
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { SMTPServer } from "smtp-server";
import { describe, expect, onTestFinished, test } from "vitest";
import { OutageError } from "../../src/notifications/errors.ts";
import { A, application, B, failed, SOURCE } from "../argo/notifications/apps.ts";
import { prepare, send } from "./message.ts";
import { startReceiver } from "./receiver.ts";

const HOSTILE = 'a "b"\n<!channel> \\';
const template = (fields: object) => ({ "template.x": JSON.stringify(fields) });
const MESSAGE = "{{ .app.status.operationState.message }}";
const hostile = { apps: [failed({ message: HOSTILE })] };
const several = { apps: ["shop", "cart", "auth"].map((name) => failed({ name })) };

describe("webhook", () => {
  const service = (url: string, more = {}) => ({ "service.webhook.ci": JSON.stringify({ url, ...more }) });

  test("a template gives the method, the path and the body, and the service the login", async () => {
    const ci = await startReceiver();
    const path =
      "/repos/{{ call .repo.FullNameByRepoURL .app.spec.source.repoURL }}/statuses/{{ .app.status.sync.revision }}";
    const body = `{"text": "${MESSAGE}", "key": "{{ .secrets.key }}", "by": "{{ (call .repo.GetCommitMetadata "${B}").Author }}"}`;
    const options = {
      headers: [{ name: "X-Token", value: "Bearer $key" }],
      basicAuth: { username: "u", password: "$key" },
    };
    const data = {
      ...service(`${ci.url}/base/`, options),
      ...template({ webhook: { ci: { method: "post", path, body } } }),
    };
    await send(data, "ci", { ...hostile, secrets: { key: "k3y-k3y" } });
    expect(ci.requests).toMatchObject([
      {
        method: "POST",
        path: `/base/repos/acme/shop/statuses/${A}`,
        headers: {
          "x-token": "Bearer k3y-k3y",
          authorization: `Basic ${btoa("u:k3y-k3y")}`,
          "content-type": "application/json",
        },
      },
    ]);
    expect(ci.documents).toEqual([{ text: HOSTILE, key: "k3y-k3y", by: "Ada <ada@example.com>" }]);
  });

  test.for([
    [`{"a": "${MESSAGE.replace("}}", '| replace "\\"" "\\\\\\"" }}')}"}`, { a: HOSTILE }],
    ['["{{ join "\\",\\"" (list .app.metadata.name .app.status.operationState.message) }}"]', ["shop", HOSTILE]],
    [`payload={"a": "${MESSAGE}"}`, { a: HOSTILE }],
  ])("the body %s is the JSON that it means", async ([Body, expected]) => {
    const data = { ...service("http://127.0.0.1/"), ...template({ webhook: { ci: { Method: "POST", Body } } }) };
    const { method, body } = (await prepare(data, "ci", hostile)).payload;
    expect([method, JSON.parse(new URLSearchParams(body).get("payload") ?? body)]).toEqual(["POST", expected]);
  });

  test("a refusal that repeats the request shows no part of its login", async () => {
    const ci = await startReceiver(({ path, headers }) => ({ status: 400, body: `${path} ${headers.authorization}` }));
    const data = service(`${ci.url}/?k=$query`, { basicAuth: { username: "bob", password: "$password" } });
    const secrets = { query: "SEKRET3 a+b/c=", password: "SEKRET5pw" };
    await expect(send(data, "ci", { secrets })).rejects.toThrow("(/?k=… Basic …)");
  });

  test("a form's values are encoded", async () => {
    const headers = [{ name: "Content-Type", value: "application/x-www-form-urlencoded" }];
    const data = {
      ...service("http://127.0.0.1", { headers }),
      ...template({
        webhook: {
          ci: { body: "a={{ $m := .app.status.operationState.message }}{{ $m }}&b={{ call .repo.QueryEscape $m }}" },
        },
      }),
    };
    const { payload } = await prepare(data, "ci", { apps: [failed({ message: "x&b=2+%41" })] });
    expect([...new URLSearchParams(payload.body)]).toEqual([
      ["a", "x&b=2+%41"],
      ["b", "x&b=2+%41"],
    ]);
  });

  test.for(["../admin", "a/%2e%2E/admin", "a/.."])("the value %s does not lead a path away", async (message) => {
    const data = { ...service("http://127.0.0.1/hooks"), ...template({ webhook: { ci: { path: MESSAGE } } }) };
    await expect(prepare(data, "ci", { apps: [failed({ message })] })).rejects.toThrow("could lead away");
  });

  test("no login of a repository's URL goes out, and no secret but from a webhook's block", async () => {
    const apps = [failed({ source: { ...SOURCE, repoURL: "https://me:hunter2@github.com/acme/shop" } })];
    for (const own of [{}, template({ message: '{{ toJson . }} {{ index . "secrets" }}' })]) {
      const { payload } = await prepare({ ...service("http://127.0.0.1"), ...own }, "ci", {
        apps,
        secrets: { key: "hunter2" },
      });
      expect(payload.body).toContain("github.com/acme/shop");
      expect(payload.body).not.toContain("hunter2");
    }
  });

  test("a message goes without its author if the repository does not answer", async () => {
    const { payload } = await prepare(service("http://127.0.0.1"), "ci", {
      readCommit: () => Promise.reject(new Error("down")),
    });
    expect(JSON.parse(payload.body).commits).toEqual([{ repoURL: SOURCE.repoURL, revision: A }]);
  });

  test.for([
    [{ status: 503 }, 0],
    [{ status: 429, headers: { "retry-after": "7" } }, 7000],
    [{ status: 404, body: "no hook at /T0/s3cr3t-path" }, undefined],
    [{ status: 302, headers: { location: "/elsewhere" } }, undefined],
  ])("%j is to be tried again after %s", async ([reply, retryAfter]) => {
    const ci = await startReceiver(() => reply);
    const error = await send(service(`${ci.url}/T0/s3cr3t-path`), "ci").catch((caught) => caught);
    expect([error instanceof OutageError, error.retryAfter]).toEqual([retryAfter !== undefined, retryAfter]);
    expect(error.message).toContain(String(reply.status));
    expect(error.message).not.toContain("s3cr3t");
    expect(ci.requests).toHaveLength(1);
  });
});

describe("slack", () => {
  async function startSlack(body: object = { ok: true, channel: "C1", ts: "1.1" }) {
    const slack = await startReceiver(() => ({ status: 200, body }));
    const calls = () =>
      slack.requests.map(({ path, body }) => ({ path, ...Object.fromEntries(new URLSearchParams(body)) }));
    return {
      slack,
      calls,
      service: { "service.slack": `{token: xoxb-1, icon: ":ship:", apiURL: "${slack.url}/api/"}` },
    };
  }

  test("the built-in message has the cause, the fix and the commit, as text", async () => {
    const { slack, calls, service } = await startSlack();
    await send(service, "slack:ops", several);
    expect(slack.requests[0].headers.authorization).toBe("Bearer xoxb-1");
    expect(calls()).toMatchObject([{ path: "/api/chat.postMessage", channel: "ops", icon_emoji: ":ship:" }]);
    expect(calls()[0].text.split("\n")).toEqual([
      ":x: *3 Applications failed to sync*",
      "ImageNotFound: Deployment/web failed: Pod/web-1 cannot pull web:2: the registry does not have it",
      ...[
        "```",
        "Deployment/web has 0 of 1 pods ready",
        expect.stringContaining("└"),
        expect.stringContaining("│"),
        "```",
      ],
      "*Fix:* Push the image (shop/all.yaml:16)",
      `*Commit:* aaaaaaa "Bump &lt;!channel&gt;" by Ada &lt;ada@example.com&gt;, in ${SOURCE.repoURL}`,
      "*Applications:* auth, cart, shop",
    ]);
  });

  test("a template's attachments stay JSON, and its message names the other apps of its cause", async () => {
    const { calls, service } = await startSlack();
    const attachments = `[{"text": "${MESSAGE}", "title_link": "https://cd.example.com/?{{ "a" | repeat 1 }}={{ .app.metadata.name }}"}]`;
    const apps = [failed({ message: HOSTILE, name: "x&y" }), failed({ name: "cart" })];
    await send({ ...service, ...template({ message: "<!here> failed", slack: { attachments } }) }, "slack:ops", {
      apps,
    });
    expect(calls()[0].text).toBe("<!here> failed\nThe same cause has hit 1 more: cart.");
    expect(JSON.parse(calls()[0].attachments)).toEqual([
      { text: 'a "b"\n&lt;!channel&gt; \\', title_link: "https://cd.example.com/?a=x&y" },
    ]);
  });

  test.for([
    ["Post", [{ path: "/api/chat.postMessage", thread_ts: "1.1" }]],
    ["Update", [{ path: "/api/chat.update", channel: "C1", ts: "1.1" }]],
    ["PostAndUpdate", [{ path: "/api/chat.update" }, { path: "/api/chat.postMessage", thread_ts: "1.1" }]],
  ])("the second message of a thread with %s", async ([deliveryPolicy, expected]) => {
    const { calls, service } = await startSlack();
    const data = {
      ...service,
      ...template({ message: "hi", slack: { groupingKey: "{{ .app.metadata.name }}", deliveryPolicy } }),
    };
    const threads = new Map();
    for (const _ of [1, 2]) await send(data, "slack:ops", { threads });
    expect(calls().slice(1)).toMatchObject(expected);
  });

  test("its errors are told apart", async () => {
    const { slack, service } = await startSlack({ ok: false, error: "invalid_blocks" });
    await expect(send(service, "slack:ops")).rejects.toMatchObject({
      code: "failed",
      message: "Slack answered with invalid_blocks.",
    });
    slack.answer = () => ({ status: 429, headers: { "retry-after": "30" } });
    await expect(send(service, "slack:ops")).rejects.toMatchObject({ retryAfter: 30_000 });
  });
});

describe("email", () => {
  async function startSmtp(more: object = {}) {
    const mails = [];
    const server = new SMTPServer({
      onAuth: ({ password }, _session, done) =>
        password === "hunter2" ? done(null, { user: "u" }) : done(new Error("No.")),
      onRcptTo: ({ address }, _session, done) =>
        done(
          address.startsWith("4") || address.startsWith("5")
            ? Object.assign(new Error("No."), { responseCode: Number(address.slice(0, 3)) })
            : null,
        ),
      onData: async (stream, { envelope, secure }, done) => {
        mails.push({ to: envelope.rcptTo.map(({ address }) => address), secure, source: await text(stream) });
        done();
      },
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    const options = {
      host: "127.0.0.1",
      port: server.server.address().port,
      from: "cd@example.com",
      username: "u",
      password: "hunter2",
    };
    return {
      mails,
      service: { "service.email.mail": JSON.stringify({ ...options, insecure_skip_verify: true, ...more }) },
    };
  }

  test("a subject stays one header, and a value in HTML stays text", async () => {
    const { mails, service } = await startSmtp({ html: true });
    const data = { ...service, ...template({ email: { subject: MESSAGE, body: `<b>${MESSAGE}</b>` } }) };
    await send(data, "mail:a@example.com, b@example.com", {
      apps: [failed({ message: "x\r\nBcc: c@example.com <i>" })],
    });
    expect(mails).toMatchObject([{ to: ["a@example.com", "b@example.com"], secure: true }]);
    expect(mails[0].source).toMatch(
      /^Subject: x Bcc: c@example.com <i>\r$.*text\/html.*<b>x\r\nBcc: c@example.com &lt;i&gt;<\/b>/ms,
    );
  });

  test("a refusal for now is an outage, and one for good is not", async () => {
    const { mails, service } = await startSmtp();
    await expect(send(service, "mail:451@example.com")).rejects.toBeInstanceOf(OutageError);
    await expect(send(service, "mail:550@example.com")).rejects.toMatchObject({ code: "failed" });
    await send(service, "mail:a@example.com");
    expect(mails[0].source).toContain("Subject: shop failed to sync");
  });
});

test("Teams gets an Adaptive Card, at the address of its recipient", async () => {
  const teams = await startReceiver(() => ({ status: 202 }));
  const service = { "service.teams-workflows": `recipientUrls: {ops: "${teams.url}/ops"}` };
  const block = {
    title: "Failed",
    facts: `[{"name": "Why", "value": "${MESSAGE}"}]`,
    potentialAction: '[{"@type": "OpenUri", "name": "Open", "targets": [{"uri": "https://cd.example.com"}]}]',
  };
  for (const own of [
    {},
    template({ "teams-workflows": block }),
    template({ "teams-workflows": { adaptiveCard: `{"speak": "${MESSAGE}"}` } }),
  ])
    await send({ ...service, ...own }, "teams-workflows:ops", hostile);
  expect(teams.requests.map(({ path }) => path)).toEqual(["/ops", "/ops", "/ops"]);
  const [builtIn, card, own] = teams.documents.map(({ attachments }) => attachments[0].content);
  expect(builtIn.body[0].inlines).toMatchObject([{ type: "TextRun", text: "shop failed to sync" }]);
  expect(card).toMatchObject({
    body: [{ text: "Failed" }, { type: "FactSet", facts: [{ title: "Why", value: HOSTILE }] }],
    actions: [{ type: "Action.OpenUrl", url: "https://cd.example.com" }],
  });
  expect(own).toEqual({ speak: HOSTILE });
});

test("PagerDuty gets an incident for trouble, and a change event for good news", async () => {
  const pagerDuty = await startReceiver(() => ({ status: 202 }));
  const service = { "service.pagerdutyv2": `{serviceKeys: {ops: R0UT1NG}, apiURL: "${pagerDuty.url}"}` };
  const block = { summary: "{{ .app.metadata.name }} is down", severity: "critical", source: "cd", dedupKey: "k" };
  await send(service, "pagerdutyv2:ops");
  await send(service, "pagerdutyv2:ops", { trigger: "on-deployed", apps: [application()] });
  await send({ ...service, ...template({ pagerdutyv2: block }) }, "pagerdutyv2:ops");
  expect(pagerDuty.requests.map(({ path }) => path)).toEqual(["/v2/enqueue", "/v2/change/enqueue", "/v2/enqueue"]);
  expect(pagerDuty.documents).toMatchObject([
    {
      routing_key: "R0UT1NG",
      event_action: "trigger",
      payload: { severity: "error", summary: expect.stringContaining("web:2") },
    },
    { routing_key: "R0UT1NG", payload: { summary: "shop is deployed and Healthy" } },
    { dedup_key: "k", payload: { summary: "shop is down", severity: "critical", source: "cd" } },
  ]);
});

test("one Alertmanager that takes an alert is enough", async () => {
  const [down, up] = await Promise.all([startReceiver(() => ({ status: 503 })), startReceiver()]);
  const service = (...all) => ({
    "service.alertmanager": JSON.stringify({ targets: all.map(({ url }) => new URL(url).host), bearerToken: "t" }),
  });
  await send(
    { ...service(down, up), ...template({ alertmanager: { labels: { app: "{{ .app.metadata.name }}" } } }) },
    "alertmanager",
  );
  await send(service(up), "alertmanager");
  expect(up.requests[0]).toMatchObject({ path: "/api/v2/alerts", headers: { authorization: "Bearer t" } });
  expect(up.documents).toMatchObject([
    [{ labels: { alertname: "x", app: "shop" }, generatorURL: SOURCE.repoURL }],
    [{ labels: { alertname: "on-sync-failed", application: "shop" }, annotations: { summary: "shop failed to sync" } }],
  ]);
  await expect(send(service(down), "alertmanager")).rejects.toBeInstanceOf(OutageError);
});
