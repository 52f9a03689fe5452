import { spawn } from "node:child_process";
import { once } from "node:events";
import axe from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";
import { expect, inject } from "vitest";
import { test as base } from "../../controller/e2e/gitops.ts";
import { findChromium } from "../../support/programs.ts";
import { CLI } from "../cli/program.ts";

const OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

export interface Served {
  readonly url: string;
  stop(): void;
}

async function start(args: string[], kubeconfig = inject("kubeconfig")): Promise<Served> {
  const env = { PATH: process.env.PATH, KUBECONFIG: kubeconfig };
  const child = spawn(process.execPath, [CLI, ...args], { env, stdio: ["ignore", "pipe", "ignore"] });
  const [printed] = await once(child.stdout, "data");
  return { url: String(printed).split("\n")[0], stop: () => void child.kill() };
}

/** Runs `fairlead ui`. Stop it after use. */
export function serve(args: string[] = [], kubeconfig?: string): Promise<Served> {
  return start(["ui", ...args], kubeconfig);
}

/** Runs `fairlead server`, and gives its origin. Stop it after use. */
export async function serveTeam(namespace: string): Promise<Served> {
  const served = await start(["server", "--listen", "127.0.0.1:0", "-n", namespace, "--allow-local-repos"]);
  return { ...served, url: new URL(served.url).origin };
}

export const box = (page: Page, name: string | RegExp) => page.getByRole("link", { name, exact: true });
export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });

/** Fails if axe finds a serious or critical fault in what the page shows, in light or in dark. */
export async function expectAccessible(page: Page): Promise<void> {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate<axe.AxeResults>(
      "axe.run({ resultTypes: ['violations'], preload: false })",
    );
    const faults = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(
      faults.flatMap(({ id, nodes }) =>
        nodes.map((node) => `${colorScheme} ${id}: ${node.html} ${node.failureSummary}`),
      ),
    ).toEqual([]);
  }
}

/** `tab` fails its test if it throws or asks anything of another host, and `page` also if it reloads. */
export const test = base.extend<{ browser: Browser; served: Served; tab: Page; page: Page }>({
  browser: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const browser = await chromium.launch({ executablePath: await findChromium(), args: OFFLINE });
      await use(browser);
      await browser.close();
    },
    { scope: "file" },
  ],
  served: [
    // biome-ignore lint/correctness/noEmptyPattern: Vitest reads a fixture's needs from this pattern.
    async ({}, use) => {
      const served = await serve();
      await use(served);
      served.stop();
    },
    { scope: "file" },
  ],
  tab: async ({ browser }, use) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.setDefaultTimeout(45_000);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => {
      if (!request.url().startsWith("http://127.0.0.1:")) faults.push(request.url());
    });
    await use(page);
    await page.close();
    expect(faults).toEqual([]);
  },
  page: async ({ tab }, use) => {
    const documents: string[] = [];
    tab.on("request", (request) => request.isNavigationRequest() && documents.push(new URL(request.url()).origin));
    await use(tab);
    expect(documents).toEqual([...new Set(documents)]);
  },
});
