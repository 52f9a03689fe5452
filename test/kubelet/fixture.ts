import { inject, vi } from "vitest";
import type { Pod } from "../../src/core/built-in-types.ts";
import { test as base, type TestApp } from "../support/app.ts";

// These tests mostly wait for back-offs, so more of them than usual can run together.
vi.setConfig({ maxConcurrency: 16 });

const RUNS_CONTAINERS = inject("runsContainers") === true;

/** Long enough for several back-offs on a busy machine, and shorter than a test's limit. */
export const UNHURRIED = { timeout: RUNS_CONTAINERS ? 150_000 : 60_000 };
/** For a sync that is to fail. A real node's passing errors must not end it first. */
export const SHORT = { ...UNHURRIED, grace: RUNS_CONTAINERS ? 10_000 : 1000 };
/** For a sync that is to outlast an error. */
export const PATIENT = { ...UNHURRIED, grace: UNHURRIED.timeout };

export function awaitPassing(check: () => void | Promise<void>): Promise<void> {
  return vi.waitFor(check, { ...UNHURRIED, interval: 50 });
}

export async function listPods(app: TestApp, labelSelector?: string): Promise<readonly Pod[]> {
  return (await app.list("Pod", labelSelector)) as readonly Pod[];
}

/** The `test` of the cluster tests, with a namespace that is fit for containers and that goes with them. */
export const test = base.extend<{ namespace: string }>({
  namespace: [
    async ({ app }, use) => {
      if (RUNS_CONTAINERS) app.afterwards(() => app.remove(`Namespace/${app.namespace}`));
      // Every pod mounts this.
      await app.find("ConfigMap/kube-root-ca.crt");
      await use(app.namespace);
    },
    { auto: true },
  ],
});
