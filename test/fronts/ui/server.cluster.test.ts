import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { manifestsOf } from "../../../src/index.ts";
import { markSensitiveFields } from "../../../src/source/sensitive.ts";
import { configMap, deployment, secret } from "../../support/objects.ts";
import { type Served, test } from "./browser.ts";

async function ask({ url }: Served, path: string, { method = "GET", headers = {} } = {}) {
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
  ["no token for data", "/api/apps", {}, 401],
  ["another token", "/api/apps?token=TOKENx", {}, 401],
  ["a foreign Host", "/api/apps?token=TOKEN", { headers: { host: "127.0.0.1.example.com" } }, 403],
  ["a foreign Origin", "/api/apps?token=TOKEN", { headers: { origin: "http://127.0.0.1:9" } }, 403],
  ["a POST with no Origin", "/api/application/a/b/sync?token=TOKEN", { method: "POST" }, 403],
  ["a file beside the page's", "/cli.js?token=TOKEN", {}, 404],
])("answers %s", async ([, path, options, status], { served }) => {
  expect((await ask(served, path, options)).status).toBe(status);
});

test("takes no action without --allow-actions", async ({ served }) => {
  const posting = { method: "POST", headers: { origin: new URL(served.url).origin } };
  const answer = await ask(served, "/api/application/a/b/sync?token=TOKEN", posting);
  expect(answer).toEqual({ status: 403, body: expect.stringContaining("--allow-actions") });
});

test("shows a log without the Secret in it, and no object from outside the app", async ({ app, served }) => {
  await app.create(configMap("private"));
  // The simulated container's log names its image.
  const web = deployment("web", { tag: "crash", container: { envFrom: [{ secretRef: { name: "key" } }] } });
  await app.create(secret("key", { image: "sandbox.invalid/web" }));
  await app.trySync([web], { grace: 0 });
  const objectAt = (key: string) => ask(served, `/api/app/${app.namespace}/shop/object?token=TOKEN&key=${key}`);
  const { log } = JSON.parse((await objectAt(`apps/Deployment:${app.namespace}/web`)).body);
  expect(log.lines.join()).toContain("[redacted]");
  expect((await objectAt(`ConfigMap:${app.namespace}/private`)).status).toBe(404);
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
  const answer = await ask(
    served,
    `/api/app/${app.namespace}/shop/object?token=TOKEN&key=Pod:${app.namespace}/${metadata.name}`,
  );
  expect(answer.body).toContain("PASSWORD");
  expect(answer.body).not.toContain("Planted");
});
