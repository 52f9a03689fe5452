import { inspect } from "node:util";
import { describe, expect } from "vitest";
import { manifestsOf } from "../../src/index.ts";
import { type TestApp, test } from "../support/app.ts";
import { annotated, configMap, deployment, inWave, object, secret, task, withMetadata } from "../support/objects.ts";
import { recordOf } from "../support/record.ts";

const VALUE = "correct horse battery";
const ENCODED = Buffer.from(VALUE).toString("base64");
const SECRET = secret("db", { password: VALUE });
/** The server quotes a label that it refuses. */
const QUOTED = inWave(1, withMetadata({ labels: { password: VALUE } }, configMap("careless")));

/** Gives all that was searched. */
async function expectNoValue(app: TestApp, ending: unknown) {
  const shown = [ending, app.events, await app.status(), await recordOf(app)];
  const text = inspect(shown, { depth: null, maxArrayLength: null, maxStringLength: null });
  expect(text).not.toContain(VALUE);
  expect(text).not.toContain(ENCODED);
  return text;
}

describe.concurrent("a Secret's value is in no event, result, error, status or record", () => {
  test("when it is created, changed and pruned", async ({ app }) => {
    await expectNoValue(app, await app.sync([SECRET, deployment("web")]));
    await expectNoValue(app, await app.sync([secret("db", { renamed: VALUE })]));
    expect(await expectNoValue(app, await app.sync([configMap("other")], { prune: true }))).toContain("deleted");
  });

  test("when the server quotes it to reject a write", async ({ app }) => {
    expect(await expectNoValue(app, await app.trySync([SECRET, QUOTED]))).toContain("[redacted]");
  });

  test("when the server quotes it to reject a dry run", async ({ app }) => {
    await app.sync([SECRET]);
    const error = await app.trySync([SECRET, QUOTED]).catch((thrown) => thrown);
    expect(await expectNoValue(app, error)).toContain("[redacted]");
  });

  test.for([
    ["is not base64", object("v1", "Secret", "db", { data: { password: VALUE } })],
    ["is not text", secret("db", { password: [VALUE] })],
    ["is not in a map", object("v1", "Secret", "db", { stringData: VALUE })],
    [
      "does not suit its type",
      { ...secret("db", { ".dockerconfigjson": VALUE }), type: "kubernetes.io/dockerconfigjson" },
    ],
  ])("when it %s", async ([, malformed], { app }) => {
    await app.sync([configMap("other")]);
    const ending = await app.trySync([malformed]).catch((thrown) => thrown);
    expect(ending.message).toContain("Secret/db");
    await expectNoValue(app, ending);
  });

  test.for(["v1", "V1", "apps/v1"])(
    "when others repeat it in a diff, with the apiVersion %s",
    async (apiVersion, { app }) => {
      const objects = [
        { ...secret("db", { password: VALUE, pin: "9731" }), apiVersion },
        annotated({ copy: ENCODED }, configMap("settings", { url: `db://shop:${encodeURIComponent(VALUE)}@db` })),
        deployment("web", { container: { env: [{ name: "PASSWORD", value: VALUE }] } }),
      ];
      const given = { name: app.name, namespace: app.namespace, manifests: manifestsOf(objects) };
      await app.sync([configMap("other")]);
      const text = await expectNoValue(app, await app.client.diff(given).catch((thrown) => thrown));
      expect(text).not.toMatch(/horse|'9731'/);
      expect(text).toMatch(apiVersion === "v1" ? "db://shop:[redacted]@db" : /Secret/);
    },
  );

  test("when an error of the plan quotes it", async ({ app }) => {
    await app.sync([configMap("other")]);
    const error = await app
      .trySync([SECRET, annotated({ "fairlead.dev/timeout": VALUE }, configMap("a"))])
      .catch((thrown) => thrown);
    expect(await expectNoValue(app, error)).toContain("[redacted]");
  });

  test("when a failing container logs it", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    proxy.intercept(({ path }) =>
      path.endsWith("/log") ? { status: 200, body: `login ${VALUE} refused\n` } : undefined,
    );
    const result = await app.trySync([SECRET, task("migrate", { tag: "crash" })], { client });
    expect(await expectNoValue(app, [result, await app.status(client)])).toContain("login [redacted] refused");
  });

  test("when the server quotes it in a warning", async ({ app }) => {
    const { proxy, client } = await app.proxied();
    proxy.intercept(({ method }) =>
      method === "PATCH" ? { headers: { warning: `299 - "${ENCODED} is weak"` } } : undefined,
    );
    expect(await expectNoValue(app, await app.sync([SECRET], { client }))).toContain("[redacted] is weak");
  });
});
