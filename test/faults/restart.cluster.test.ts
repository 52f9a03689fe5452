import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { connect } from "../../src/kube/connect.ts";
import { type Sandbox, startSandbox } from "../../src/sandbox/index.ts";
import { TestApp } from "../support/app.ts";
import { startProxy } from "../support/proxy.ts";
import { finish, isWrite, play, UPGRADE } from "./scenario.ts";

let sandbox: Sandbox;
let admin: TestApp["admin"];
beforeAll(async () => {
  sandbox = await startSandbox({ binaries: inject("binaries"), backoffScale: 0.1 });
  admin = await connect({ kubeconfig: sandbox.kubeconfig });
});
afterAll(() => {
  admin?.close();
  return sandbox?.stop();
});

/** An app in this file's own sandbox, as a restart would disturb every other test. */
class IsolatedApp extends TestApp {
  connect(options = {}) {
    return super.connect({ kubeconfig: sandbox.kubeconfig, ...options });
  }

  async proxied() {
    const proxy = await startProxy(sandbox.kubeconfig);
    this.afterwards(() => proxy.close());
    return { proxy, client: await this.connect({ kubeconfig: proxy.kubeconfig }) };
  }
}

test("upgrades end the same when the API server restarts in their midst", { timeout: 180_000 }, async () => {
  const expected = await play(new IsolatedApp(admin), UPGRADE, (stage) => finish(UPGRADE, stage));
  // One restart is slow enough, so several runs are each held at another write until it has begun.
  const places = ["pods/backup", "configmaps/settings", "configmaps/old", "pods/smoke"];
  const waiting: (() => void)[] = [];
  let restarted: Promise<void> | undefined;
  const arrive = () =>
    new Promise<void>((resolve) => {
      if (waiting.push(resolve) < places.length) return;
      restarted = sandbox.restartApiServer();
      for (const release of waiting) release();
    });
  const runs = places.map((place) =>
    play(new IsolatedApp(admin), UPGRADE, async (stage) => {
      stage.proxy.intercept(async (request) => {
        if (!restarted && isWrite(request) && request.path.includes(place)) await arrive();
        return undefined;
      });
      await finish(UPGRADE, stage);
      await restarted;
    }),
  );
  for (const [index, { state }] of (await Promise.all(runs)).entries())
    expect(state, places[index]).toEqual(expected.state);
});
