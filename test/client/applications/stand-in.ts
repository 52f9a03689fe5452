import { expect } from "vitest";
import type { Application } from "../../../src/argo/api/application.ts";
import { installCrds } from "../../../src/controller/install/crds.ts";
import type { KubeObject } from "../../../src/index.ts";
import { eventually, type TestApp } from "../../support/app.ts";
import { changed, HEALTHY, state } from "./samples.ts";

export const SHOP = "applications.argoproj.io/shop";

/** Makes the Application `shop` in the test's namespace, and gives the means to play its controller. */
export async function standIn(app: TestApp, application: Application = HEALTHY) {
  await installCrds(app.admin);
  await app.create(changed(application, { metadata: { namespace: app.namespace } }) as KubeObject);
  const read = async () => (await app.find(SHOP)) as Application;
  const write = (patch: object) => app.patch(SHOP, patch);
  return {
    shop: { name: "shop", namespace: app.namespace },
    read,
    write,
    /** Waits for a request, and ends it in one write. */
    async finish(operationState: object) {
      const operation = await eventually(async () => (await read()).operation ?? expect.fail("No sync was asked for"));
      await write({ operation: null, ...state({ operation, ...operationState }) });
      return operation;
    },
  };
}
