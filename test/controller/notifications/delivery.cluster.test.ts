import { createHash } from "node:crypto";
import { expect, inject } from "vitest";
import { fairlead } from "../../fronts/cli/program.ts";
import { startReceiver } from "../../notifications/receiver.ts";
import { eventually } from "../../support/app.ts";
import { annotated, configMap, deployment, secret } from "../../support/objects.ts";
import { putOnPath } from "../../support/programs.ts";
import { FINALIZER, project, test } from "../e2e/gitops.ts";
import { CONFIG, configure, isDelivered, readOutbox, subscribing } from "./setup.ts";

const SYNCED = "app.status.operationState?.phase == 'Succeeded'";
await putOnPath("helm");

const ON_SYNCED = {
  "trigger.on-synced": `[{when: "${SYNCED}", oncePer: app.status.operationState.syncResult.revision, send: [synced]}]`,
  "template.synced": 'message: "{{ .app.metadata.name }} {{ .app.status.operationState.syncResult.revision }}"',
};

test("with no templates, a failure is told with its cause, fix, commit and author, and so are its end and the app's", async ({
  gitops,
}) => {
  const chat = await startReceiver();
  await configure(gitops, { "service.webhook.chat": "url: $address", context: "argocdUrl: https://cd.example.com" });
  await gitops.home.create(secret("argocd-notifications-secret", { address: `${chat.url}/hooks/s3cr3t-path\n` }));
  const metadata = { ...subscribing("chat", "on-sync-failed", "on-recovered", "on-deleted"), finalizers: [FINALIZER] };
  const bad = await gitops.deploy([deployment("web", { tag: "missing" })], {}, metadata);
  await eventually(() => expect(chat.documents).toHaveLength(1));
  expect(chat.documents[0]).toMatchObject({
    title: "shop failed to sync",
    cause: expect.stringContaining("web:missing"),
    fix: expect.stringContaining("all.yaml"),
    commits: [{ revision: bad, author: "Test <test@example.invalid>", subject: "Change" }],
    url: "https://cd.example.com/applications/shop",
  });

  const { stdout, code } = await fairlead([
    ...["notify", "test", "shop", "on-sync-failed", "--send"],
    ...["-n", gitops.home.namespace, "--kubeconfig", inject("kubeconfig")],
  ]);
  expect({ code, stdout }).toEqual({ code: 0, stdout: expect.stringMatching(/holds now.*To chat.*It was sent/s) });
  expect(chat.documents[1].commits).toEqual(chat.documents[0].commits);

  await gitops.commit([deployment("web")]);
  await eventually(() => expect(chat.documents).toHaveLength(3));
  await gitops.home.remove("Application/shop");
  await eventually(() => expect(chat.documents).toHaveLength(4));
  expect(chat.documents.slice(2).map(({ title }) => title)).toEqual(["shop has recovered", "shop is being deleted"]);
  expect(chat.requests.map(({ path }) => path)).toEqual(Array(4).fill("/hooks/s3cr3t-path"));
});

test("messages outlast an outage and a restart in their order, and hold up no sync and no other receiver", async ({
  gitops,
}) => {
  const down = await startReceiver(({ path }) => ({ status: 503, body: `no route for ${path}` }));
  const [silent, well] = await Promise.all([startReceiver(() => new Promise(() => {})), startReceiver()]);
  await configure(gitops, {
    ...ON_SYNCED,
    "service.webhook.down": `url: ${down.url}/s3cr3t-path`,
    "service.webhook.silent": `url: ${silent.url}`,
    "service.webhook.well": `url: ${well.url}`,
    subscriptions: "[{recipients: [down, silent, well], triggers: [on-synced]}]",
  });
  const [first, controller] = await Promise.all([gitops.commit([configMap("settings", { v: "1" })]), gitops.start()]);
  await gitops.home.create(gitops.manifest());
  await gitops.settles(first);
  const second = await gitops.commit([configMap("settings", { v: "2" })]);
  await eventually(() => expect(well.bodies).toEqual([`shop ${first}`, `shop ${second}`]));
  const status = await gitops.hasCondition("NotificationWarning", /on-synced to down is not sent yet.*503/);
  expect(JSON.stringify([status, gitops.log])).not.toContain("s3cr3t");

  silent.answer = () => undefined;
  await controller.stop();
  down.answer = () => undefined;
  await gitops.start();
  await isDelivered(gitops);
  for (const { bodies } of [down, silent, well]) expect(bodies).toEqual([`shop ${first}`, `shop ${second}`]);
  await eventually(async () => expect((await gitops.application()).status.conditions).toBeUndefined());
});

test("what Argo CD has marked is not sent again, and what cannot be sent is named until it is mended", async ({
  gitops,
}) => {
  const chat = await startReceiver();
  const [first] = await Promise.all([gitops.commit([configMap("settings")]), gitops.start()]);
  await configure(gitops, { ...ON_SYNCED, "service.webhook.chat": `url: ${chat.url}` });
  const spec = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
  await gitops.home.create(annotated(subscribing("chat", "on-synced").annotations, project("team", spec)));
  await eventually(() => expect(gitops.log.at(-1)?.message).toBe("The controller has started."));
  const mark = (commit: string) =>
    `${commit}:on-synced:[0].${createHash("sha1").update(SYNCED).digest("base64url")}:chat:`;
  const annotations = {
    "notified.notifications.argoproj.io": JSON.stringify({ [mark(first)]: 1_700_000_000 }),
    ...subscribing("telegram", "on-synced").annotations,
    ...subscribing("chat", "on-later").annotations,
  };
  await gitops.home.create(gitops.manifest({ project: "team" }, { annotations }));
  await gitops.settles(first);
  await gitops.hasCondition("NotificationWarning", /trigger on-later, which is neither.*telegram is not supported/s);
  expect(await readOutbox(gitops)).toEqual([]);

  const second = await gitops.commit([configMap("settings", { v: "2" })]);
  await eventually(() => expect(chat.bodies).toEqual([`shop ${second}`]));
  const marks = JSON.parse((await gitops.application()).metadata.annotations["notified.notifications.argoproj.io"]);
  expect(Object.keys(marks).sort()).toEqual([mark(first), mark(second)].sort());

  await gitops.home.patch(`ConfigMap/${CONFIG}`, { data: { "trigger.on-later": "[{when: true, send: [synced]}]" } });
  await eventually(() => expect(chat.bodies).toHaveLength(2));
});

test("a sync that takes over from Argo CD tells nobody, and the next commit does", async ({ gitops, app }) => {
  const chat = await startReceiver();
  await configure(gitops, { ...ON_SYNCED, "service.webhook.chat": `url: ${chat.url}` });
  const tracking = { "argocd.argoproj.io/tracking-id": `shop:/ConfigMap:${app.namespace}/settings` };
  await app.create(annotated(tracking, configMap("settings", { v: "1" })));
  await gitops.settles(
    await gitops.deploy([configMap("settings", { v: "1" })], {}, subscribing("chat", "on-created", "on-synced")),
  );
  const second = await gitops.commit([configMap("settings", { v: "2" })]);
  await eventually(() => expect(chat.bodies).toEqual([`shop ${second}`]));
});

test("a program's error is told whole, and leaves the outbox whatever characters it has", async ({ gitops }) => {
  const chat = await startReceiver();
  await configure(gitops, { "service.webhook.chat": `url: ${chat.url}` });
  const files = {
    "shop/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
    "shop/templates/a.yaml": '{{ fail "<a> & b" }}',
  };
  await Promise.all([gitops.repository.commit(files), gitops.start()]);
  await gitops.home.create(gitops.manifest({}, subscribing("chat", "on-sync-status-unknown")));
  await eventually(() => expect(chat.documents).toMatchObject([{ cause: expect.stringContaining("<a> & b") }]));
  await isDelivered(gitops);
});
