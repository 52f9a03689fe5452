/** The built page against a server whose streams the test writes, for what a cluster cannot be made to do on cue. */
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { expect, vi } from "vitest";
import { CLI } from "../cli/program.ts";
import { test as base, button, expectAccessible } from "./browser.ts";

const SHELL = `<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Fairlead</title>
<link rel="stylesheet" href="/ui.css"><script type="module" src="/ui.js"></script><div id="root"></div>`;

interface Stub {
  readonly url: string;
  /** The streams that are open, each by its path and query under `/api/page/`. */
  readonly streams: Map<string, ServerResponse>;
  /** Waits for a stream whose address matches, and sends it a value. */
  push(address: RegExp, value: object): Promise<ServerResponse>;
}

const test = base.extend<{ stub: Stub }>({
  // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
  stub: async ({}, use) => {
    const streams: Stub["streams"] = new Map();
    const server = createServer(async ({ url = "" }, response) => {
      const reply = (type: string, body: string | Buffer) => response.setHeader("content-type", type).end(body);
      if (url === "/ui.js" || url === "/ui.css") {
        return reply(url === "/ui.js" ? "text/javascript" : "text/css", await readFile(join(dirname(CLI), url)));
      }
      if (url === "/api/page/session") return reply("application/json", '{"servedBy":"ui"}');
      if (!url.startsWith("/api/page/")) return reply("text/html", SHELL);
      const address = url.slice("/api/page/".length);
      streams.set(address, response.setHeader("content-type", "text/event-stream"));
      response.on("close", () => streams.get(address) === response && streams.delete(address));
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    const push: Stub["push"] = async (address, value) => {
      const find = () => [...streams].find(([each, { writableEnded }]) => address.test(each) && !writableEnded)?.[1];
      const stream = await vi.waitUntil(find, { timeout: 20_000 });
      stream.write(`data: ${JSON.stringify({ type: "value", value })}\n\n`);
      return stream;
    };
    await use({ url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`, streams, push });
    server.close().closeAllConnections();
  },
});

const row = (name: string, more = {}) => ({
  type: "application",
  namespace: "n",
  name,
  health: "Healthy",
  sync: "Synced",
  ...more,
});
const whole = (rows: object[]) => ({ isWhole: true, rows, removed: [], notes: [] });

test("a list of 5,000 apps is drawn a page at a time, with a shared cause shown once", async ({ page, stub }) => {
  const broken = { health: "Degraded", cause: "The registry is down", causeKey: "registry" };
  await page.goto(stub.url);
  await stub.push(/^apps/, whole(Array.from({ length: 5000 }, (_, at) => row(`app-${at}`, at % 10 ? {} : broken))));
  await page.getByText("500 apps, one cause").waitFor();
  expect([await page.getByText(broken.cause).count(), await page.locator(".row").count()]).toEqual([1, 54]);
  await expectAccessible(page);
  await page.getByRole("link", { name: "List all 500" }).click();
  await page.getByRole("link", { name: "Next" }).click();
  await page.getByText("Page 2 of 10").waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("app-4990");
  await page.getByText("1 of 5000").waitFor();
});

test("on a phone, the list and its graph fit the screen, and every control is 44 px each way", async ({
  browser,
  stub,
}) => {
  const page = await browser.newPage({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });
  await page.goto(stub.url);
  await stub.push(/^apps/, whole([row("db", { project: "shop" }), row("web", { dependsOn: ["n/db"] })]));
  for (const [view, shown] of [
    ["Graph", ".box"],
    ["List", ".row"],
  ]) {
    await page.getByRole("link", { name: view }).tap();
    await page.locator(shown).first().waitFor();
    const small = await page
      .locator("a, button, select, input")
      .evaluateAll((all) =>
        all
          .filter(({ offsetWidth, offsetHeight }) => Math.min(offsetWidth, offsetHeight) < 44)
          .map(({ outerHTML }) => outerHTML),
      );
    expect([small, await page.evaluate("document.documentElement.scrollWidth")]).toEqual([[], 390]);
  }
  await page.close();
});

test("a stream is stale after an error or a cut, connects again, and rests while its tab is hidden", async ({
  page,
  stub,
}) => {
  await page.goto(stub.url);
  const stream = await stub.push(/^apps/, whole([row("one")]));
  stream.write(`: heartbeat\n\ndata: ${JSON.stringify({ type: "error", status: 503, message: "No cluster." })}\n\n`);
  await page.getByRole("alert").getByText("No cluster.").waitFor();
  await stub.push(/^apps/, { ...whole([row("two")]), isWhole: false });
  await page.getByRole("alert").waitFor({ state: "detached" });
  stream.end();
  await page.getByRole("alert").getByText("Disconnected").waitFor();
  expect(await page.locator(".stale .row").count()).toBe(2);
  await stub.push(/^apps/, whole([row("three")]));
  await page.getByRole("link", { name: /^three/ }).waitFor();

  const setHidden = (value: boolean) =>
    page.evaluate(`Object.defineProperty(document, "hidden", { value: ${value}, configurable: true });
      document.dispatchEvent(new Event("visibilitychange"))`);
  await setHidden(true);
  await vi.waitUntil(() => stub.streams.size === 0, { timeout: 20_000 });
  await setHidden(false);
  await stub.push(/^apps/, whole([row("four")]));
  await page.getByRole("link", { name: /^four/ }).waitFor();
});

test("a log follows, stands still for a reader who has scrolled up, and offers each container and run", async ({
  page,
  stub,
}) => {
  const node = {
    key: "pod",
    ref: { group: "", kind: "Pod", name: "web" },
    stage: { phase: "Sync", wave: 0 },
    state: "ready",
    message: "runs",
    hasLog: true,
  };
  const lists = { links: [], troubles: [], history: [], notes: [], deadlocks: [], relatives: [] };
  const containers = [
    { name: "main", hasRestarted: false },
    { name: "proxy", hasRestarted: true },
  ];
  const pushLines = (from: number, length: number) => {
    const toLine = (_, at: number) => ({ pod: "web", time: "2026-01-01T00:00:00Z", text: `line ${from + at}.` });
    return stub.push(/container=main/, { lines: Array.from({ length }, toLine) });
  };
  await page.goto(`${stub.url}#/application/n/web?object=pod&part=log`);
  await stub.push(/web$/, { ...lists, row: row("web"), nodes: [node], may: { logs: true } });
  await stub.push(/object/, { node, containers });
  const log = page.getByRole("log");
  const measureRest = () => log.evaluate((box) => Math.round(box.scrollHeight - box.scrollTop - box.clientHeight));
  await pushLines(0, 300);
  await page.getByText("line 299.").waitFor();
  expect(await measureRest()).toBeLessThan(2);

  await log.evaluate((box) => box.scrollTo(0, 100));
  await button(page, "Go to the end").waitFor();
  const place = await page.getByText("line 10.").boundingBox();
  await pushLines(300, 3000);
  await button(page, /^Show 3,?000 new lines/).waitFor();
  expect(await page.getByText("line 10.").boundingBox()).toEqual(place);
  await button(page, /^Show/).click();
  await page.getByText("line 3299.").waitFor();
  expect(await log.locator("> div").count()).toBe(2000);
  expect(await measureRest()).toBeLessThan(2);

  await page.getByLabel("Container").selectOption("proxy");
  await page.getByLabel("Before the last restart").check();
  await stub.push(/container=proxy&previous=true/, { lines: [], note: "It wrote nothing.", isEnd: true });
  await page.getByText("The log has ended.").waitFor();
});
