import { expect } from "vitest";
import { startReceiver } from "../../notifications/receiver.ts";
import { eventually } from "../../support/app.ts";
import { configMap, deployment } from "../../support/objects.ts";
import { test } from "../e2e/gitops.ts";
import { declare, passes, release } from "../rollouts/stages.ts";
import { configure, isDelivered, subscribing } from "./setup.ts";

test("one cause that hits many apps on two replicas makes one message, and another cause its own", async ({
  gitops,
}) => {
  const chat = await startReceiver();
  await configure(gitops, {
    "service.webhook.chat": `url: ${chat.url}`,
    subscriptions: "[{recipients: [chat], triggers: [on-sync-failed]}]",
  });
  const names = Array.from({ length: 12 }, (_, index) => `app-${index}`);
  const container = { image: "sandbox.invalid/base:missing" };
  const files = names.map((name) => [`${name}/all.yaml`, deployment(name, { container })]);
  await gitops.repository.commit({
    ...Object.fromEntries(files),
    "other/all.yaml": deployment("other", { tag: "crash" }),
  });
  await Promise.all([gitops.start(), gitops.start()]);
  await gitops.home.create(...[...names, "other"].map((name) => gitops.manifest({}, { name, ...subscribing("chat") })));
  for (const name of [...names, "other"]) await gitops.fails(/./, name);
  await eventually(() => expect(chat.documents.flatMap(({ applications }) => applications)).toHaveLength(13));
  expect(chat.documents.map(({ title }) => title).sort()).toEqual([
    "12 Applications failed to sync",
    "other failed to sync",
  ]);
  for (const name of names) await isDelivered(gitops, name);
});

test("a rollback and the rollout that it stops are told, and so is the recovery", async ({ gitops }) => {
  const chat = await startReceiver();
  await configure(gitops, { "service.webhook.chat": `url: ${chat.url}` });
  const { annotations } = subscribing("chat", "on-rolled-back", "on-rollout-stopped", "on-recovered");
  const [first] = await Promise.all([release(gitops, { db: "v1", api: "v1", web: "v1" }), gitops.start()]);
  await gitops.home.create(
    declare(gitops, "db", { ...annotations, "fairlead.dev/rollback-on-failure": "true" }),
    declare(gitops, "api", { ...annotations, "fairlead.dev/depends-on": "db" }),
    declare(gitops, "web", { ...annotations, "fairlead.dev/depends-on": "api" }),
  );
  await passes(gitops, "web", first);
  const bad = await release(gitops, { db: "missing", api: "v2", web: "v2" });
  await eventually(() => expect(chat.documents.flatMap(({ applications }) => applications)).toHaveLength(3));
  const told = { cause: expect.stringContaining("db:missing"), commits: [{ revision: bad }] };
  expect(chat.documents.toSorted((a, b) => a.title.localeCompare(b.title))).toMatchObject([
    { title: "2 Applications are held by a stopped rollout", ...told },
    { title: "db has been rolled back", ...told },
  ]);

  await release(gitops, { db: "v2" });
  const recovered = () =>
    chat.documents
      .slice(2)
      .flatMap(({ trigger, applications }) => applications.map(({ name }) => `${trigger} ${name}`));
  await eventually(() =>
    expect(recovered().sort()).toEqual(["on-recovered api", "on-recovered db", "on-recovered web"]),
  );
});

test("a receiver that asks for patience gets it, and one that rejects a message still gets the next", async ({
  gitops,
}) => {
  const times: number[] = [];
  const chat = await startReceiver(({ body }) => {
    if (times.push(Date.now()) === 1) return { status: 429, headers: { "retry-after": "3" } };
    return body === "poison" ? { status: 400, body: "invalid_payload" } : undefined;
  });
  await configure(gitops, {
    "service.webhook.chat": `url: ${chat.url}`,
    "trigger.on-info": "[{when: true, oncePer: 'app.spec.info[0].value', send: [info]}]",
    "template.info": 'message: "{{ (index .app.spec.info 0).value }}"',
  });
  await gitops.deploy(
    [configMap("settings")],
    { info: [{ name: "n", value: "poison" }] },
    subscribing("chat", "on-info"),
  );
  await gitops.hasCondition("NotificationWarning", /400 \(invalid_payload\)/);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(3000);
  await gitops.edit({ spec: { info: [{ name: "n", value: "fine" }] } });
  await eventually(() => expect(chat.bodies).toEqual(["fine"]));
});
