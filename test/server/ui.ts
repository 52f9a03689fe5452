import { inject } from "vitest";
import { startUi } from "../../src/server/ui.ts";
import { test as base } from "../controller/e2e/gitops.ts";

/** `served` is the server of `fairlead ui`, for the test's namespace. */
export const test = base.extend({
  served: async ({ app }, use) => {
    const served = await startUi({ kubeconfig: inject("kubeconfig"), namespace: app.namespace });
    await use(served);
    served.close();
  },
});
