import { spawn } from "node:child_process";
import { once } from "node:events";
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

/** Runs `fairlead ui`. Stop it after use. */
export async function serve(args: string[] = [], kubeconfig = inject("kubeconfig")): Promise<Served> {
  const env = { PATH: process.env.PATH, KUBECONFIG: kubeconfig };
  const child = spawn(process.execPath, [CLI, "ui", ...args], { env, stdio: ["ignore", "pipe", "ignore"] });
  const [printed] = await once(child.stdout, "data");
  return { url: String(printed).trim(), stop: () => void child.kill() };
}

/** `page` fails its test if it throws, reloads or asks anything of another server. */
export const test = base.extend<{ browser: Browser; served: Served; page: Page }>({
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
  page: async ({ browser }, use) => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 900 } });
    page.setDefaultTimeout(45_000);
    const faults: string[] = [];
    const documents: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
    page.on("request", (request) => {
      if (request.isNavigationRequest()) documents.push(new URL(request.url()).origin);
      if (!request.url().startsWith("http://127.0.0.1:")) faults.push(request.url());
    });
    await use(page);
    await page.close();
    expect(faults).toEqual([]);
    expect(documents).toEqual([...new Set(documents)]);
  },
});
