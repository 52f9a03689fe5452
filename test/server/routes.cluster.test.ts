/** Every route, with each kind of login that must not get through. */
import { expect } from "vitest";
import { createServerApp } from "../../src/server/start.ts";
import { test } from "../controller/e2e/gitops.ts";
import { eventually } from "../support/app.ts";
import { configMap, object } from "../support/objects.ts";
import { createClient, createSettings, PASSWORD, serve, signToken } from "./serve.ts";

const PUBLIC = [
  ...[
    "GET /",
    "GET /ui.js",
    "GET /ui.css",
    "GET /healthz",
    "GET /api/version",
    "GET /applications",
    "GET /applications/:path",
  ],
  ...["GET /auth/login", "GET /auth/callback", "POST /auth/logout", "GET /api/page/session", "GET /api/v1/settings"],
  ...["POST /api/v1/session", "DELETE /api/v1/session", "GET /api/v1/session/userinfo"],
];
/** These answer anyone who has signed in, with only what they may see. */
const LISTS = ["GET /api/page/apps", "GET /api/v1/applications", "GET /api/v1/stream/applications"];
const BODY = { id: 0, prune: false, revisions: [], specHash: "", spec: { project: "shop" } };

/** The routes are taken from the server itself, so that a new one is tried too. */
const ROUTES = [
  ...new Set(
    createServerApp({})
      .routes.filter(({ method, path }) => method !== "ALL" && !path.includes("*"))
      .map(({ method, path }) => `${method} ${path.replace(/\{.*/, "")}`),
  ),
].filter((route) => !PUBLIC.includes(route));

test("no route takes no login, an expired or forged one, or another project's", async ({ gitops }) => {
  await gitops.start();
  await createSettings(gitops);
  await gitops.home.create(gitops.manifest({ project: "shop", syncPolicy: {} }));
  const template = { metadata: { name: "x" }, spec: { project: "shop" } };
  await gitops.home.create(
    object("argoproj.io/v1alpha1", "ApplicationSet", "shop", { spec: { generators: [], template } }),
  );
  const { url } = await serve(gitops);
  const [header, claims] = (await signToken("admin:login")).split(".");
  const tokens = {
    none: undefined,
    expired: await signToken("admin:login", { exp: 1 }),
    forged: await signToken("admin:login", {}, "another key, which is as long as ours"),
    unsigned: `${Buffer.from('{"alg":"none"}').toString("base64url")}.${claims}.`,
    stripped: `${header}.${claims}.`,
    revoked: await signToken("sam:apiKey"),
    "of no provider": await signToken("admin", { iss: "https://id.invalid" }),
  };
  const ask = async (route: string, token: string | undefined, name = "shop") => {
    const [method, pattern] = route.split(" ");
    const type = /pause|resume/.test(pattern) ? "applicationset" : "application";
    const values = { type, namespace: gitops.home.namespace, name, applicationName: name, podName: "web" };
    const body = /POST|PUT/.test(method)
      ? { ...BODY, metadata: { name }, ...(pattern.startsWith("/api/page") && { revisions: ["main"] }) }
      : undefined;
    return createClient(url, token).send(
      pattern.replace(/:(\w+)/g, (_, key) => values[key]),
      { method, body },
    );
  };
  expect(ROUTES.length).toBeGreaterThan(20);
  const other = await signToken("bea:login");
  for (const route of ROUTES) {
    for (const [kind, token] of Object.entries(tokens))
      expect((await ask(route, token)).status, `${route}, ${kind}`).toBe(401);
    if (LISTS.includes(route)) continue;
    if (route.includes("/projects/")) {
      expect((await ask(route, other)).status).toBe(403);
      continue;
    }
    const answers = await Promise.all(["shop", "absent"].map(async (name) => (await ask(route, other, name)).text()));
    expect(answers, route).toEqual(
      Array(2).fill('{"error":"permission denied","code":7,"message":"permission denied"}'),
    );
  }
  const viewer = await signToken("vic:login");
  for (const route of ROUTES.filter((each) => /^(?!GET)(?!.*refresh)|logs/.test(each)))
    expect((await ask(route, viewer)).status, route).toBe(403);
  expect((await gitops.application()).operation).toBeUndefined();
});

test("lists and streams show a role its own apps, and follow a change of the policy or the account", async ({
  gitops,
}) => {
  await gitops.start();
  await createSettings(gitops);
  for (const name of ["shop", "blog"])
    await gitops.home.create(gitops.manifest({ project: name, syncPolicy: {} }, { name }));
  const sam = await (await serve(gitops)).as("sam");
  expect((await sam.json("/api/v1/applications")).items.map(({ metadata }) => metadata.name)).toEqual(["shop"]);
  const app = `/api/page/application/${gitops.home.namespace}/shop`;
  const streams = await Promise.all(
    ["/api/page/apps", "/api/v1/stream/applications", app].map((path) => sam.stream(path)),
  );
  const [rows, watch, detail] = streams;
  await eventually(() => expect(detail.latest().may).toMatchObject({ sync: true, logs: true }));
  expect(JSON.stringify(streams)).not.toContain("blog");

  await gitops.home.patch("ConfigMap/argocd-rbac-cm", {
    data: { "policy.csv": "p, sam, applications, get, blog/*, allow" },
  });
  await detail.ended;
  expect(detail.events.at(-1)).toMatchObject({ type: "error", status: 403 });
  await eventually(() =>
    expect(rows.events.flatMap(({ value }) => value.removed)).toEqual([expect.stringMatching(/shop$/)]),
  );

  await gitops.home.patch("ConfigMap/argocd-cm", { data: { "accounts.sam.enabled": "false" } });
  await Promise.all([rows.ended, watch.ended]);
  expect([rows.events.at(-1).status, watch.events.at(-1).error.http_code]).toEqual([401, 401]);
});

test("a password gives a session on every replica, within limits, and no other site can use it", async ({ gitops }) => {
  await gitops.start();
  await createSettings(gitops, { secrets: { "server.secretkey": "" } });
  const [one, two] = (await Promise.all([serve(gitops), serve(gitops)])).map(({ url }) => createClient(url));
  const logIn = (username: string, password: string, headers = {}) =>
    one.send("/api/v1/session", { body: { username, password }, headers });
  for (const password of ["", "admin"]) expect((await logIn("admin", password)).status).toBe(401);

  const [cookie] = (await logIn("sam", PASSWORD)).headers.getSetCookie();
  expect(cookie).toMatch(/^argocd\.token=.*HttpOnly; SameSite=Lax$/);
  const headers = { cookie: cookie.split(";")[0] };
  await eventually(async () =>
    expect(await two.json("/api/v1/session/userinfo", { headers })).toMatchObject({ username: "sam" }),
  );
  const post = async (more: object, body = {}) =>
    (await two.send("/api/v1/applications/shop/sync", { body, headers: { ...headers, ...more } })).json();
  expect((await post({ origin: "https://other.invalid" })).message).toContain("another site");
  expect((await post({ "sec-fetch-site": "same-site" })).message).toContain("another site");
  expect((await post({ "content-type": "text/plain" })).message).toContain("Content-Type");
  expect((await post({}, { revision: "x".repeat(2 ** 20) })).message).toContain("over 1 MiB");

  for (const name of ["sam", "nobody"]) {
    const guesses = await Promise.all(Array.from({ length: 7 }, () => logIn(name, "guess")));
    expect(guesses.map(({ status }) => status).sort()).toEqual([401, 401, 401, 401, 401, 429, 429]);
  }
  expect((await logIn("sam", PASSWORD)).status).toBe(429);
});

test("with nothing configured nobody gets in, and with an anonymous user anyone has the default role", async ({
  gitops,
}) => {
  await gitops.start();
  await gitops.home.create(gitops.manifest({ syncPolicy: {} }));
  const anyone = createClient((await serve(gitops)).url);
  expect((await anyone.send("/healthz")).status).toBe(200);
  expect(await anyone.json("/api/page/session")).toEqual({
    servedBy: "server",
    allowsAnonymous: false,
    hasPasswords: false,
  });
  expect((await anyone.send("/api/v1/applications")).status).toBe(401);
  await gitops.home.create(configMap("argocd-rbac-cm", { "policy.default": "role:readonly" }));
  await gitops.home.create(configMap("argocd-cm", { "users.anonymous.enabled": "true" }));
  await eventually(async () => expect((await anyone.json("/api/v1/applications")).items).toHaveLength(1));
  expect((await anyone.send("/api/v1/applications/shop/sync", { body: {} })).status).toBe(403);
  expect((await anyone.send("/applications/shop")).headers.get("location")).toBe(
    `/#/application/${gitops.home.namespace}/shop`,
  );
});
