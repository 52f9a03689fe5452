import { resolve } from "node:path";
import { describe, expect, inject } from "vitest";
import { readManifests } from "../../../src/index.ts";
import { eventually, type TestApp } from "../../support/app.ts";
import { account, configMap, deployment, GATED, hook, inWave, secret, task } from "../../support/objects.ts";
import { startProxy } from "../../support/proxy.ts";
import { box, button, expectAccessible, serve, test } from "./browser.ts";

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
    await expectAccessible(page);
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
    await expectAccessible(page);
    await page.keyboard.press("Escape");
    await page.getByRole("complementary").waitFor({ state: "detached" });
    expect(await page.evaluate("document.activeElement.textContent")).toMatch(/^Pod\/web-/);
    await page.keyboard.press("ArrowLeft");
    expect(await page.evaluate("document.activeElement.textContent")).toMatch(/^(Deployment|ReplicaSet)\/web/);

    await page.keyboard.press("/");
    await page.keyboard.type("deployment web");
    await page.getByRole("dialog").getByText("Deployment of this app").waitFor();
    await expectAccessible(page);
    await page.keyboard.press("Enter");
    await page.getByRole("complementary").getByRole("heading", { name: "Deployment web" }).waitFor();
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
    // A stream has no whole body to read, so the test keeps all that the page parses.
    await page.addInitScript(`window.parsed = [];
      const { parse } = JSON;
      JSON.parse = (text) => (parsed.push(text), parse(text));`);
    await page.goto(addressOf(served, app));
    await box(page, "ServiceAccount/migrator, ready, moved early").getByText("Moved here from wave 0").waitFor();

    await box(page, "Secret/key, ready, differs").click();
    await page.getByRole("link", { name: "diff", exact: true }).click();
    await page.getByText("token: '*** (after)'").waitFor();
    await expectAccessible(page);
    await page.getByRole("link", { name: "manifest" }).click();
    await page.getByText("token: '***'").waitFor();
    await box(page, "ConfigMap/settings, ready").click();
    await page.getByText("<img src=x").waitFor();
    expect(await page.locator("img").count()).toBe(0);
    const parsed = await page.evaluate("parsed.join()");
    expect(parsed).toContain("***");
    expect(parsed).not.toMatch(/hunter|aHVudGVy/);
  });

  test("folds a large app but not its drift, and leads to each object", async ({ app, page, served }) => {
    await app.sync([
      ...Array.from({ length: 200 }, (_, index) => configMap(`item-${index}`, { size: "1" })),
      inWave(1, secret("key")),
    ]);
    await app.patch("ConfigMap/item-150", { data: { size: "2" } });
    await page.goto(addressOf(served, app));
    await box(page, "ConfigMap/item-150, ready, differs").waitFor();
    await button(page, /ConfigMap.*199 objects/).click();
    await button(page, /ConfigMap.*139 more/).click();
    const item = box(page, "ConfigMap/item-100, ready");
    const locate = () =>
      item.evaluate((element) => [element.getBoundingClientRect().x, element.getBoundingClientRect().y + scrollY]);
    const place = await locate();
    await item.click();
    await page.getByRole("complementary").getByRole("heading", { name: "item-100" }).waitFor();
    expect(await locate()).toEqual(place);
    await page.keyboard.press("Escape");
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
    expect(await page.evaluate("document.activeElement.textContent")).toBe("Sync…");
    expect((await gitops.refresh()).status.operationState).toBeUndefined();
    await page.getByRole("button", { name: "Sync…" }).click();
    await page.getByRole("button", { name: /^Sync to/ }).click();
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

    own.stop();
    await page.getByRole("alert").getByText("Disconnected").waitFor();
    expect(await page.getByRole("link", { name: /shop/ }).count()).toBe(1);
  });
});
