import { resolve } from "node:path";
import type { Page } from "playwright-core";
import { describe, expect, inject } from "vitest";
import { readManifests } from "../../../src/index.ts";
import { eventually, type TestApp } from "../../support/app.ts";
import { account, configMap, deployment, GATED, hook, inWave, secret, task } from "../../support/objects.ts";
import { startProxy } from "../../support/proxy.ts";
import { serve, test } from "./browser.ts";

const box = (page: Page, name: string | RegExp) => page.getByRole("link", { name, exact: true });
const addressOf = ({ url }: { url: string }, app: TestApp) => `${url}#/app/${app.namespace}/shop`;

describe("the page", () => {
  test("shows the claim example go from deferred to bound, and where the time went", async ({ app, page, served }) => {
    await page.goto(addressOf(served, app));
    await page.getByText("There is no app shop").waitFor();
    const example = await readManifests([resolve(import.meta.dirname, "../../../examples/claim-and-lease")]);
    const objects = JSON.parse(
      JSON.stringify(example.map(({ object }) => object)).replaceAll("on-first-use", app.namespace),
    );
    Object.assign(objects.find(({ kind }) => kind === "Deployment").spec.template.spec, GATED);
    const syncing = app.sync(objects);

    const claim = box(page, /^PersistentVolumeClaim\/data, deferred/);
    await claim.getByText("later waves do not wait for it").waitFor();
    await app.release("web");
    await box(page, "PersistentVolumeClaim/data, ready").click();
    await page
      .getByRole("complementary")
      .getByText(/is bound/i)
      .waitFor();
    await syncing;
    await page.getByRole("link", { name: "timeline" }).click();
    // Which stage is the longest depends on how busy the machine is.
    await page.getByText(/The longest stage was wave [01],/).waitFor();
    await page.locator(".timeline").getByText("Deployment/web").waitFor();
    await page.getByRole("link", { name: "history" }).click();
    await page.getByRole("listitem").filter({ hasText: "Revision 1" }).getByText("succeeded").waitFor();
  });

  test("follows a bad image to its cause, by keyboard from the list", async ({ app, page }) => {
    await app.sync([deployment("web")]);
    const own = await serve(["-n", app.namespace]);
    app.afterwards(own.stop);
    await page.goto(`${own.url}#/?q=${app.namespace}`);
    const row = page.getByRole("link", { name: app.namespace });
    await row.getByText("Healthy").waitFor();
    await app.trySync([deployment("web", { tag: "missing" })]);
    await row.getByText(/web:missing/).waitFor();
    await row.getByText("Degraded").waitFor();

    await row.press("Enter");
    const cause = page.getByRole("region", { name: "Root cause" });
    await cause.getByRole("heading", { name: /web:missing/ }).waitFor();
    expect(await cause.locator(".remedy").textContent()).toMatch(/^Fix \w/);
    await box(page, /^Pod\/web-.*, root cause$/).press("Enter");
    await page.getByRole("link", { name: "events" }).press("Enter");
    await page
      .getByRole("complementary")
      .getByText(/Failed to pull image/)
      .waitFor();
    await page.keyboard.press("Escape");
    await page.getByRole("complementary").waitFor({ state: "detached" });
    expect(await page.evaluate("document.activeElement.ariaLabel")).toMatch(/^Pod\/web-/);
  });

  test("explains a move, shows a diff, masks a Secret and keeps markup as text", async ({ app, page, served }) => {
    const markup = '<img src=x onerror="throw 1">\u001b[31m';
    const migrate = hook("PreSync", task("migrate", { serviceAccountName: "migrator" }));
    await app.sync([
      migrate,
      account("migrator"),
      secret("key", { token: "hunter2" }),
      configMap("settings", { markup }),
    ]);
    await app.patch("Secret/key", { stringData: { token: "hunter3" } });
    const bodies: Promise<string>[] = [];
    page.on("response", (response) => bodies.push(response.text().catch(() => "")));
    await page.goto(addressOf(served, app));
    await box(page, "ServiceAccount/migrator, ready, moved early").getByText("Moved here from wave 0").waitFor();

    await box(page, "Secret/key, ready, differs").click();
    await page.getByRole("link", { name: "diff", exact: true }).click();
    await page.getByText("token: '*** (after)'").waitFor();
    await page.getByRole("link", { name: "manifest" }).click();
    await page.getByText("token: '***'").waitFor();
    await box(page, "ConfigMap/settings, ready").click();
    await page.getByText("<img src=x").waitFor();
    expect(await page.locator("img").count()).toBe(0);
    expect((await Promise.all(bodies)).join()).not.toMatch(/hunter|aHVudGVy/);
  });

  test("folds a large app, and finds an object in it", async ({ app, page, served }) => {
    await app.sync([
      ...Array.from({ length: 200 }, (_, index) => configMap(`item-${index}`)),
      inWave(1, secret("key")),
    ]);
    await page.goto(addressOf(served, app));
    await page.getByRole("button", { name: /ConfigMap.*200 objects/ }).click();
    await box(page, "ConfigMap/item-0, ready").waitFor();
    await page.getByRole("searchbox").fill("item-199");
    await box(page, "ConfigMap/item-199, ready").waitFor();
    expect(await page.locator(".box").count()).toBe(1);
  });

  test("syncs an Application only where that is allowed, and once it is confirmed", async ({
    app,
    gitops,
    page,
    served,
  }) => {
    await gitops.deploy([configMap("settings")], { syncPolicy: undefined });
    const acting = await serve(["--allow-actions"]);
    app.afterwards(acting.stop);
    const route = `#/application/${gitops.home.namespace}/shop`;
    await page.goto(served.url + route);
    await box(page, "ConfigMap/settings, held").waitFor();
    expect(await page.getByRole("button", { name: "Sync…" }).count()).toBe(0);

    await page.goto(acting.url + route);
    await page.getByRole("button", { name: "Sync…" }).click();
    await page.getByRole("button", { name: "Cancel" }).click();
    expect((await gitops.refresh()).status.operationState).toBeUndefined();
    await page.getByRole("button", { name: "Sync…" }).click();
    await page.getByRole("button", { name: "Sync", exact: true }).click();
    await box(page, "ConfigMap/settings, ready").waitFor();
  });

  test("says when it has nothing to show, and when it is cut off", async ({ app, page }) => {
    const proxy = await startProxy(inject("kubeconfig"));
    app.afterwards(() => proxy.close());
    const own = await serve(["-n", app.namespace], proxy.kubeconfig);
    app.afterwards(own.stop);
    await page.goto(own.url);
    await page.getByText("No apps yet").waitFor();
    await app.sync([configMap("settings")]);
    await page.getByRole("link", { name: /shop.*Healthy.*Synced/ }).waitFor();
    await eventually(() => expect(proxy.requests.filter(({ method }) => method !== "GET")).toEqual([]));

    proxy.intercept(() => ({ delay: 8000 }));
    await page.getByRole("alert").getByText("No answer yet").waitFor();
    own.stop();
    await page.getByRole("alert").getByText("Disconnected").waitFor();
    expect(await page.getByRole("link", { name: /shop/ }).count()).toBe(1);
  });
});
