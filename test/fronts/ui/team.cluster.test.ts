/** The shared server in a browser, with a real Gitea as its OpenID provider. */
import { hashSync } from "bcryptjs";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { type GitOps, project } from "../../controller/e2e/gitops.ts";
import {
  declare,
  getTag,
  passes,
  publishes,
  reachesTag,
  release,
  rollingSet,
  step,
} from "../../controller/rollouts/stages.ts";
import { eventually } from "../../support/app.ts";
import {
  addGiteaTeamMember,
  createGiteaOAuthClient,
  createGiteaUser,
  type Gitea,
  startGitea,
} from "../../support/gitea.ts";
import { configMap, deployment, GATED, secret } from "../../support/objects.ts";
import { test as base, box, button, expectAccessible, serveTeam } from "./browser.ts";

const TEAMS = { vera: "viewers", dev: "shop", ada: "admins" };
const POLICY = `
p, role:viewer, applications, get, */*, allow
p, role:viewer, applicationsets, get, */*, allow
p, role:developer, applications, get, shop/*, allow
p, role:developer, applications, sync, shop/*, allow
p, role:developer, logs, get, shop/*, allow
g, acme:viewers, role:viewer
g, acme:shop, role:developer
g, acme:admins, role:admin
g, robin, role:viewer
`;
const PASSWORD = "robin-hunter2";
const ANYWHERE = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
const MANUAL = { project: "shop", syncPolicy: undefined };

interface Team {
  readonly url: string;
  /** Opens the page at this route, and signs in through Gitea. */
  signIn(user: keyof typeof TEAMS, route?: string): Promise<void>;
}

const test = base.extend<{ gitea: Gitea; team: Team }>({
  gitea: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const gitea = await startGitea({ openID: true });
      await gitea.api("POST", "/orgs", { username: "acme" });
      for (const [user, team] of Object.entries(TEAMS)) {
        await createGiteaUser(gitea, user);
        await addGiteaTeamMember(gitea, "acme", team, user);
      }
      await use(gitea);
      await gitea.stop();
    },
    { scope: "file" },
  ],
  team: async ({ gitea, gitops, tab: page }, use) => {
    await (await gitops.start()).stop();
    const { url, stop } = await serveTeam(gitops.home.namespace);
    const client = await createGiteaOAuthClient(gitea, `${url}/auth/callback`);
    await gitops.home.create(
      project("shop", ANYWHERE),
      project("bank", ANYWHERE),
      configMap("argocd-rbac-cm", { "policy.csv": POLICY }),
      configMap("argocd-cm", {
        url,
        "accounts.robin": "login",
        "oidc.config": JSON.stringify({ name: "Gitea", ...client }),
      }),
    );
    const password = { "accounts.robin.password": hashSync(PASSWORD, 4) };
    if (await gitops.home.get("Secret/argocd-secret"))
      await gitops.home.patch("Secret/argocd-secret", { stringData: password });
    else await gitops.home.create(secret("argocd-secret", password));
    await eventually(async () =>
      expect(await (await fetch(`${url}/api/page/session`)).json()).toMatchObject({
        provider: "Gitea",
        hasPasswords: true,
      }),
    );
    const signIn: Team["signIn"] = async (user, route = "#/") => {
      await page.goto(`${url}/${route}`);
      await page.getByRole("link", { name: "Sign in with Gitea" }).click();
      await page.locator("#user_name").fill(user);
      await page.locator("#password").fill(gitea.password);
      await page.locator("#password").press("Enter");
      await page.locator("#authorize-app").click();
      await button(page, "Sign out").waitFor();
    };
    await use({ url, signIn });
    stop();
  },
});

const routeTo = ({ home }: GitOps, name: string, type = "application") => `#/${type}/${home.namespace}/${name}`;
const listActions = (page: Page) => page.getByRole("button", { name: /…$/ }).allTextContents();
const listNames = (page: Page) => page.locator(".row-name strong").allTextContents();

/** The status of a request that the page itself would not offer. */
function request(page: Page, route: string, body?: object) {
  const init = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  return page.evaluate(async ([path, init]) => (await fetch(path, init)).status, [`/api/page${route.slice(1)}`, init]);
}

async function confirm(page: Page, action: string) {
  await button(page, `${action}…`).click();
  await page.getByRole("dialog").getByRole("button", { name: action }).click();
}

test("a viewer sees every app, and can neither act nor read a log", async ({ gitops, team, tab: page }) => {
  await Promise.all([release(gitops, { web: "v1", ledger: "v1" }), gitops.start()]);
  await gitops.home.create(
    declare(gitops, "web", {}, { project: "shop" }),
    declare(gitops, "ledger", {}, { project: "bank" }),
  );
  await team.signIn("vera", routeTo(gitops, "web"));
  await page.getByRole("navigation", { name: "Fairlead" }).getByText("vera").waitFor();
  await box(page, "Deployment/web, ready").click();
  await page.getByRole("link", { name: "manifest" }).waitFor();
  expect(await page.getByRole("link", { name: "log", exact: true }).count()).toBe(0);
  // As in Argo CD, whoever may see an app may refresh it.
  expect(await listActions(page)).toEqual(["Refresh…"]);
  expect(await request(page, `${routeTo(gitops, "web")}/terminate`, {})).toBe(403);

  await page.getByRole("link", { name: "All apps" }).click();
  await eventually(async () => expect((await listNames(page)).sort()).toEqual(["ledger", "web"]));
  await expectAccessible(page);
  await page.getByLabel("Project").selectOption("bank");
  await page.reload();
  await eventually(async () => expect(await listNames(page)).toEqual(["ledger"]));

  await button(page, "Sign out").click();
  await page.getByRole("heading", { name: "Sign in to Fairlead" }).waitFor();
  expect(await request(page, "#/apps")).toBe(401);
});

test("a developer deploys the commit that was previewed, rolls back, and sees no other project", async ({
  app,
  gitops,
  team,
  tab: page,
}) => {
  await release(gitops, { ledger: "v1" });
  const [first] = await Promise.all([gitops.commit([deployment("web"), configMap("old")], "web"), gitops.start()]);
  await gitops.home.create(declare(gitops, "web", {}, MANUAL), declare(gitops, "ledger", {}, { project: "bank" }));
  await gitops.sync({ name: "web" });
  await gitops.settles(first, "web");
  await team.signIn("dev", routeTo(gitops, "ledger"));
  await page.getByRole("heading", { name: "Not found, or not yours to see" }).waitFor();
  expect(await request(page, `${routeTo(gitops, "ledger")}/terminate`, {})).toBe(403);
  await page.getByRole("link", { name: "All apps" }).click();
  await eventually(async () => expect(await listNames(page)).toEqual(["web"]));

  const previewed = await release(gitops, { web: "v2" });
  await page.getByRole("link", { name: /^web/ }).click();
  await button(page, "Sync…").click();
  const dialog = page.getByRole("dialog");
  await dialog
    .getByRole("region", { name: "To update" })
    .getByText(/^\+.*web:v2/)
    .waitFor();
  await dialog.getByRole("region", { name: "To prune" }).getByText("ConfigMap/old").waitFor();
  expect(await dialog.locator(".commit").textContent()).toMatch(/Change.*Test/);
  await expectAccessible(page);

  // A change of the spec voids the preview, and a newer commit does not.
  await gitops.edit({ spec: { source: { targetRevision: "HEAD" } } }, "web");
  await dialog.getByRole("button", { name: /^Sync to/ }).click();
  await dialog.getByRole("alert").getByText("the preview has been made again").waitFor();
  await dialog.getByLabel("Prune: delete 1 object").check();
  const newer = await release(gitops, { web: "v3" });
  await gitops.refresh("web");
  await button(page, `Sync to ${previewed.slice(0, 7)}`).click();
  const operation = { initiatedBy: { username: expect.stringContaining("dev") } };
  await gitops.shows({ operationState: { phase: "Succeeded", operation, syncResult: { revision: previewed } } }, "web");
  expect([await getTag(app, "web"), await app.get("ConfigMap/old")]).toEqual(["v2", undefined]);
  await page
    .locator(".facts")
    .getByText(`Runs${previewed.slice(0, 7)}`)
    .waitFor();
  await page
    .locator(".facts")
    .getByText(`Latest${newer.slice(0, 7)}`)
    .waitFor();

  await page.getByRole("link", { name: "history" }).click();
  await page
    .getByRole("listitem")
    .filter({ hasText: first.slice(0, 7) })
    .getByRole("button")
    .click();
  await dialog.getByText(/^\+.*web:v1/).waitFor();
  await button(page, `Roll back to ${first.slice(0, 7)}`).click();
  await reachesTag(app, "web", "v1");
  await page
    .getByRole("listitem")
    .filter({ hasText: first.slice(0, 7) })
    .getByText("runs now")
    .waitFor();
  await expectAccessible(page);

  await page.getByRole("link", { name: "graph" }).click();
  await box(page, /^Deployment\/web/).click();
  await page.getByRole("link", { name: "log", exact: true }).click();
  await page.getByRole("log").waitFor();
  await expectAccessible(page);
});

test("a developer withdraws a request that waits, and terminates a sync that runs", async ({
  app,
  gitops,
  team,
  tab: page,
}) => {
  await gitops.commit([deployment("web", GATED)], "web");
  await gitops.home.create(declare(gitops, "web", {}, MANUAL));
  await team.signIn("dev", routeTo(gitops, "web"));
  await confirm(page, "Sync");
  const waiting = page.getByRole("region", { name: "Waiting request" });
  await waiting.getByText(/dev.* has asked for a sync/).waitFor();
  await waiting.getByText("it will not prune").waitFor();
  await expectAccessible(page);
  await confirm(page, "Withdraw");
  await waiting.waitFor({ state: "detached" });
  await gitops.start();
  expect((await gitops.refresh("web")).status.operationState).toBeUndefined();

  await confirm(page, "Sync");
  await app.find("Deployment/web");
  await confirm(page, "Terminate");
  await gitops.fails(/terminated/i, "web");
});

test("an admin pauses and resumes a rollout, and follows a set to its broken child", async ({
  gitops,
  team,
  tab: page,
}) => {
  const [first] = await Promise.all([release(gitops, { staging: "v1", prod: "v1" }), gitops.start()]);
  await gitops.home.create(rollingSet(gitops, { staging: "staging", prod: "prod" }, [step("staging"), step("prod")]));
  await passes(gitops, "prod", first);
  await team.signIn("ada", routeTo(gitops, "web", "applicationset"));
  await confirm(page, "Pause");
  await page.getByRole("region", { name: "Rollout paused" }).waitFor();
  await release(gitops, { staging: "missing", prod: "v2" });
  await publishes(gitops, "staging", { held: { reason: "Paused" } });
  await confirm(page, "Resume");
  await page.getByRole("region", { name: "Rollout stopped" }).waitFor();
  await page.getByRole("heading", { name: /^Step 2 of web/ }).waitFor();
  await expectAccessible(page);
  await box(page, /^Application\/staging, (Degraded|failed)/).click();
  await page
    .getByRole("region", { name: "Root cause" })
    .getByRole("heading", { name: /staging:missing/ })
    .waitFor();
  expect(await listActions(page)).toEqual(expect.arrayContaining(["Refresh…", "Sync…"]));
});

test("a local account signs in by password, and comes back to its place when its session has ended", async ({
  gitops,
  team,
  tab: page,
}) => {
  await gitops.home.create(declare(gitops, "web", {}, MANUAL));
  const signIn = async (password: string) => {
    await page.getByLabel("Username").fill("robin");
    await page.getByLabel("Password").fill(password);
    await button(page, "Sign in").click();
  };
  await page.goto(team.url);
  await signIn("wrong");
  await page.getByRole("alert").waitFor();
  await expectAccessible(page);
  await signIn(PASSWORD);
  await page.getByRole("link", { name: /^web/ }).waitFor();

  await page.context().clearCookies();
  await page.getByRole("link", { name: /^web/ }).click();
  await page.getByText("Your session has ended").waitFor();
  await signIn(PASSWORD);
  await page.getByRole("heading", { name: "web", level: 1 }).waitFor();
});
