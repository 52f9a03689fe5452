/** The viewer that is a real Chromium. */
import { type Browser, chromium, type Page } from "playwright-core";
import { SECOND } from "../../src/core/units.ts";
import { findChromium } from "../../test/support/programs.ts";
import type { Viewer } from "./stream.ts";

const OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
const PATIENCE = 20 * SECOND;

export interface Tab extends Viewer {
  /** From the start of the navigation until the list was drawn. */
  readonly seconds: number;
  close(): Promise<void>;
}

export async function launchBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: await findChromium(), args: OFFLINE });
}

/** Resolves with the page's own reading of `clock`, after the first frame for which `condition` holds has been drawn. */
async function waitForFrame(page: Page, condition: string, clock: string): Promise<number> {
  const script = `new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error("The page has not got there. It shows: " + document.body.innerText.slice(0, 500))), ${PATIENCE});
    const look = () => (${condition} ? setTimeout(() => resolve(${clock})) : requestAnimationFrame(look));
    requestAnimationFrame(look);
  })`;
  return Number(await page.evaluate(script));
}

/** Opens the list, signed in and with an empty cache. It is usable once it has its search field and links to apps. */
export async function openList(browser: Browser, url: string, token: string): Promise<Tab> {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
  await context.addCookies([{ name: "argocd.token", value: token, url }]);
  const page = await context.newPage();
  await page.goto(url, { waitUntil: "commit" });
  const isUsable = `document.querySelector("input[type=search]") && document.querySelector("a[href*='/app-']")`;
  return {
    seconds: (await waitForFrame(page, isUsable, "performance.now()")) / SECOND,
    waitFor: (text) => waitForFrame(page, `document.body.textContent.includes(${JSON.stringify(text)})`, "Date.now()"),
    close: () => context.close(),
  };
}
