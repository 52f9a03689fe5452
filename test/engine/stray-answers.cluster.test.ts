import { expect } from "vitest";
import { actionsOf, test } from "../support/app.ts";
import { configMap } from "../support/objects.ts";

const ANSWERS = [
  { status: 404, body: "<html>Not Found</html>" },
  { status: 404, body: "404 page not found" },
  { status: 200, body: "{}" },
  { status: 200, body: "<html>Sign in</html>" },
];

const CASES = ["GET", "DELETE"].flatMap((method) => ANSWERS.map((answer) => ({ method, ...answer })));

test.concurrent.for(CASES)("a gateway's $status $body to a $method is no deletion", async (given, { app }) => {
  await app.sync([configMap("stays"), configMap("leaves")]);
  const { proxy, client } = await app.proxied();
  proxy.intercept(({ method, path }) => (method === given.method && path.endsWith("/leaves") ? given : undefined));
  const result = await app.trySync([configMap("stays")], { client, prune: true, timeout: 1000 }).catch(() => undefined);
  expect(result?.outcome).not.toBe("succeeded");
  expect(actionsOf(await app.sync([configMap("stays")], { prune: true }))["ConfigMap/leaves"]).toBe("deleted");
});
