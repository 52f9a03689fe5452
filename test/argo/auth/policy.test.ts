import { expect, test } from "vitest";
import { identifyLocal, parseAccounts } from "../../../src/argo/auth/accounts.ts";
import { hasAudience, identifyExternal } from "../../../src/argo/auth/oidc.ts";
import { parseAuthSettings } from "../../../src/argo/auth/settings.ts";
import { createPrincipal } from "../../../src/server/caller.ts";

const local = (subject: string) => ({ subject, name: subject, groups: [], isExternal: false });
const sso = (subject: string, ...groups: string[]) => ({ subject, name: subject, groups, isExternal: true });
const role = {
  name: "ci",
  policies: ["get", "sync"].map((action) => `p, proj:shop:ci, applications, ${action}, shop/*, allow`),
  groups: ["builders"],
};
const projects = [{ name: "shop", spec: { roles: [{ ...role, jwtTokens: [{ iat: 5, id: "t" }, { iat: 6 }] }] } }];
const settingsOf = (rbac: object, config = {}, last?) =>
  parseAuthSettings({ config, rbac, secret: {}, referable: [], projects }, last);

function may(rbac: string | object, identity, action: string, app = "shop/home/web", config = {}) {
  const [project, namespace, name] = app.split("/");
  const settings = settingsOf(typeof rbac === "string" ? { "policy.csv": rbac } : rbac, config);
  return createPrincipal(identity, settings, ["home", "team"]).may(action, {
    type: "application",
    project,
    namespace,
    name,
  });
}

const GET = "p, role:r, applications, get, shop/*, allow\n";
const DENY = "p, role:d, applications, *, */*, deny\n";

test.for([
  ["nothing is set", "", local("ann"), "get", false],
  ["the local admin", "", local("admin"), "sync", true],
  ["a provider's admin", "", sso("admin", "admin", "role:admin"), "get", false],
  ["a provider's user named as a role", "", sso("role:admin"), "get", false],
  ["a role in a role", `${GET}g, role:s, role:r\ng, ann, role:s`, local("ann"), "get", true],
  ["roles in a circle", "g, ann, role:a\ng, role:a, ann", local("ann"), "get", false],
  ["sync and no get", "p, ann, applications, sync, */*, allow", local("ann"), "sync", false],
  ["another action", `${GET}g, ann, role:r`, local("ann"), "sync", false],
  ["logs, which are a right of their own", `${GET}g, ann, role:r`, local("ann"), "logs", false],
  ["the built-in reader's logs", "g, ann, role:readonly", local("ann"), "logs", true],
  ["a group", `${GET}g, ops, role:r`, sso("1", "ops"), "get", true],
  ["a group that begins no g line", "p, ops, applications, get, */*, allow", sso("1", "ops"), "get", false],
  ["a deny of the same subject", `${GET}${DENY}g, ann, role:r\ng, ann, role:d`, local("ann"), "get", false],
  ["a deny of another group", `${GET}${DENY}g, a, role:r\ng, b, role:d`, sso("1", "b", "a"), "get", true],
  [
    "a deny and the default role",
    { "policy.default": "role:readonly", "policy.csv": `${DENY}g, ann, role:d` },
    local("ann"),
    "get",
    true,
  ],
  ["no login and the default role", { "policy.default": "role:readonly" }, undefined, "get", true],
  ["a second file", { "policy.csv": GET, "policy.team.csv": "g, ann, role:r" }, local("ann"), "get", true],
  [
    "a file as Windows saves it",
    `\ufeff# Roles, "all"\r\n\r\n  ${GET.trim()}\r\n\tg,"a, b" , role:r \r\n`,
    sso("1", "a, b"),
    "get",
    true,
  ],
  [
    "a regular expression",
    { "policy.matchMode": "regex", "policy.csv": "p, ann, applications, get, ^sh.p/, allow" },
    local("ann"),
    "get",
    true,
  ],
  ["a project's token", "", local("proj:shop:ci"), "sync", true],
  ["a project's group", "", sso("1", "builders"), "rollback", true],
  ["a provider's group named as a project's role", "", sso("proj:shop:ci"), "sync", false],
])("with %s", ([, rbac, identity, action, expected]) => {
  expect(may(rbac, identity, action)).toBe(expected);
});

test("a right ends at its project and its namespace", () => {
  const own = "p, ann, applications, get, shop/web, allow\np, proj:shop:ci, applications, *, */*, allow";
  expect(["shop/home/web", "shop/team/web", "blog/home/web"].map((app) => may(own, local("ann"), "get", app))).toEqual([
    true,
    false,
    false,
  ]);
  expect(may(own, local("proj:shop:ci"), "sync", "blog/home/web")).toBe(false);
  expect(may("", local("admin"), "get", "shop/elsewhere/web")).toBe(false);
});

test("a rollback has its own right where the settings say so", () => {
  expect(may("", local("proj:shop:ci"), "rollback", undefined, { "server.rbac.rollback.enforce.enable": "true" })).toBe(
    false,
  );
});

test("a policy with a wrong line leaves the last one in force, and says which line", () => {
  const last = settingsOf({ "policy.csv": GET });
  const next = settingsOf({ "policy.csv": `${GET}p, role:d, applications, *, deny` }, {}, last);
  expect([next.rbac === last.rbac, next.problems]).toEqual([
    true,
    [expect.stringContaining('"p, role:d, applications, *, deny"')],
  ]);
});

const accounts = parseAccounts(
  { "accounts.ann": "login", "accounts.bot": "apiKey", "accounts.old": "login", "accounts.old.enabled": "false" },
  { "accounts.ann.passwordMtime": "1970-01-01T00:00:05Z", "accounts.bot.tokens": '[{"id": "t", "iat": 5}]' },
);

test.for([
  [{ sub: "ann:login" }, "ann"],
  [{ sub: "ann:login", iat: 4 }, undefined],
  [{ sub: "ann:apiKey" }, undefined],
  [{ sub: "bot:apiKey" }, "bot"],
  [{ sub: "bot" }, "bot"],
  [{ sub: "bot:apiKey", jti: "revoked" }, undefined],
  [{ sub: "bot:login" }, undefined],
  [{ sub: "old:login" }, undefined],
  [{ sub: "nobody:login" }, undefined],
  [{ sub: "proj:shop:ci" }, "proj:shop:ci"],
  [{ sub: "proj:shop:ci", jti: "revoked" }, undefined],
  [{ sub: "proj:shop:ci", jti: undefined, iat: 6 }, "proj:shop:ci"],
  [{ sub: "proj:blog:ci" }, undefined],
])("a token of %j stands for %s", ([claims, expected]) => {
  expect(identifyLocal({ jti: "t", iat: 5, ...claims }, accounts, projects)?.subject).toBe(expected);
});

test.for([
  [{ "accounts.admin": "apiKey" }, ["apiKey", "login"]],
  [{ "admin.enabled": "false" }, undefined],
  [{ "accounts.admin.enabled": "false" }, undefined],
])("with %j, admin may %j", ([config, expected]) => {
  expect(parseAccounts(config, {}).get("admin")?.capabilities).toEqual(expected);
});

test("a provider's claims give the user and the groups, but no address that is not confirmed", () => {
  const claims = { sub: "x", federated_claims: { user_id: "7" }, email: "a@example.com", groups: "ops" };
  expect(identifyExternal(claims, ["groups", "email"])).toMatchObject({
    subject: "7",
    groups: ["ops", "a@example.com"],
  });
  expect(identifyExternal({ ...claims, email_verified: false }, ["email"])).toMatchObject({ name: "7", groups: [] });
});

test("oidc.config takes a Secret's key, never quotes it, and has audiences", () => {
  const parse = (secret: object, more = "") =>
    parseAuthSettings({
      config: { "oidc.config": `issuer: https://id.example.com\nclientID: 42\nclientSecret: $s${more}` },
      rbac: {},
      secret,
      referable: [],
      projects,
    });
  const { oidc } = parse({ s: "hunter2\n" });
  expect([oidc.clientSecret, ...["42", ["a", "42"], "a", undefined].map((aud) => hasAudience({ aud }, oidc))]).toEqual([
    "hunter2",
    true,
    true,
    false,
    false,
  ]);
  expect(parse({}).problems).toEqual([expect.stringContaining("names no key")]);
  expect(parse({}, ": [hunter2").problems.join()).not.toContain("hunter2");
});
