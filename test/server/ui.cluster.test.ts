import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { markSensitiveFields } from "../../src/source/sensitive.ts";
import { eventually } from "../support/app.ts";
import { configMap, deployment, hook, job, secret } from "../support/objects.ts";
import { createClient } from "./serve.ts";
import { test } from "./ui.ts";

async function ask({ url }, path: string, { method = "GET", headers = {} } = {}) {
  const { origin, searchParams } = new URL(url);
  const address = origin + path.replace("TOKEN", searchParams.get("token"));
  const [response] = await once(request(address, { method, headers }).end(), "response");
  return { status: response.statusCode, body: await text(response) };
}

test.for([
  ["the page", "/?token=TOKEN", {}, 200],
  ["a forwarded port", "/?token=TOKEN", { headers: { host: "localhost:9" } }, 200],
  ["no token", "/", {}, 401],
  ["no token for a script", "/ui.js", {}, 401],
  ["no token for data", "/api/page/apps", {}, 401],
  ["another token", "/api/page/apps?token=TOKENx", {}, 401],
  ["a foreign Host", "/api/page/apps?token=TOKEN", { headers: { host: "127.0.0.1.example.com" } }, 403],
  ["a foreign Origin", "/api/page/apps?token=TOKEN", { headers: { origin: "http://127.0.0.1:9" } }, 403],
  ["a POST with no Origin", "/api/page/application/a/b/sync?token=TOKEN", { method: "POST" }, 403],
  ["a file beside the page's", "/cli.js?token=TOKEN", {}, 404],
])("answers %s", async ([, path, options, status], { served }) => {
  expect((await ask(served, path, options)).status).toBe(status);
});

test("takes no action without --allow-actions", async ({ served }) => {
  const posting = { method: "POST", headers: { origin: new URL(served.url).origin } };
  const answer = await ask(served, "/api/page/application/a/b/terminate?token=TOKEN", posting);
  expect(answer).toEqual({ status: 403, body: expect.stringContaining("--allow-actions") });
});

test("follows a log without the Secret in it, and shows no object from outside the app", async ({ app, served }) => {
  await app.create(configMap("private"));
  // The simulated container's log names its image.
  const web = deployment("web", { tag: "crash", container: { envFrom: [{ secretRef: { name: "key" } }] } });
  await app.create(secret("key", { image: "sandbox.invalid/web" }));
  await app.trySync([web], { grace: 0 });
  const open = (part: string, id: string) =>
    createClient(served.url).stream(
      `/api/page/app/${app.namespace}/shop/${part}?key=${id.replace(":", `:${app.namespace}/`)}`,
    );
  const [log, other] = await Promise.all([open("logs", "apps/Deployment:web"), open("object", "ConfigMap:private")]);
  await eventually(() => expect(JSON.stringify(log.events)).toContain("[redacted]"));
  await eventually(() => expect(other.events).toMatchObject([{ type: "error", status: 404 }]));
});

test("hides a Deployment's decrypted value in its pod, with no key to the record", async ({ app, served }) => {
  const env = [{ name: "PASSWORD", value: "Planted-one" }];
  const [web] = markSensitiveFields(manifestsOf([deployment("web", { tag: "crash", container: { env } })]), [
    { key: "password", text: "Planted-one" },
  ]);
  await app.trySync([web.object], { grace: 0 });
  for (const { metadata } of await app.list("Secret"))
    if (metadata.labels?.["fairlead.dev/record-key"] !== undefined) await app.remove(`Secret/${metadata.name}`);
  const [{ metadata }] = await app.list("Pod");
  const pod = await createClient(served.url).stream(
    `/api/page/app/${app.namespace}/shop/object?key=Pod:${app.namespace}/${metadata.name}`,
  );
  await eventually(() => expect(JSON.stringify(pod.events)).toContain("PASSWORD"));
  expect(JSON.stringify(pod.events)).not.toContain("Planted");
});

test("says nothing false of an app that has been edited by hand", async ({ app, served }) => {
  const url = (password: string) => `postgres://shop:${password}@db/shop`;
  const objectsOf = (password: string) => [
    ...[secret("key", { password }), configMap("pasted"), configMap("added"), configMap("db", { url: url("one") })],
    ...[deployment("web"), hook("PreSync", job("migrate"), "HookSucceeded")],
  ];
  const { stream } = createClient(served.url);
  await app.sync(objectsOf("Planted-old"));
  const page = await stream(`/api/page/app/${app.namespace}/shop`);
  const findHook = () => page.latest().nodes.find((each) => each.hook);
  await eventually(() => expect(findHook().message).toBe("ran, and has been deleted"));
  await app.sync(objectsOf("Planted-new"), { skipHooks: true });
  await eventually(() => expect(findHook().message).toBe("was skipped by the last sync"));

  const edit = (id: string, patch: object) => app.patch(id, patch, undefined, "kubectl-edit");
  await edit("ConfigMap/pasted", { data: { a: "Planted-old", b: "Planted-new" } });
  await edit("ConfigMap/added", { data: { extra: "1" } });
  await edit("ConfigMap/db", { data: { url: url("two") } });
  const [container] = deployment("web", { tag: "missing" }).spec.template.spec.containers;
  await edit("Deployment/web", { spec: { template: { spec: { containers: [container] } } } });
  const [pasted, added, db] = await Promise.all(
    ["pasted", "added", "db"].map((name) =>
      stream(`/api/page/app/${app.namespace}/shop/object?key=ConfigMap:${app.namespace}/${name}`),
    ),
  );
  await eventually(() => {
    expect(pasted.latest().manifest.lines.join()).toMatch(/a: .*redacted.*b: .*redacted/);
    expect(added.latest().diff.whyEmpty).toContain("kubectl-edit has set data.extra");
    expect(db.latest().diff.lines.join()).toMatch(/:\/\/\*\*\*@db\/shop \(before\).*\(after\)/);
    expect(JSON.stringify(page.latest().troubles)).toContain("edited in the cluster");
  });
  expect(JSON.stringify([pasted.events, page.events])).not.toContain("Planted");
});
