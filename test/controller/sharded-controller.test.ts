import { setImmediate as settle } from "node:timers/promises";
import { expect, it } from "vitest";
import type { ReconciledObject } from "../../src/controller/runtime/sharded-controller.ts";
import { ShardedController } from "../../src/controller/runtime/sharded-controller.ts";

type Reconciler = { update(): void; enqueue(): void; close(): Promise<void> };

class TestController extends ShardedController<ReconciledObject, Reconciler> {
  readonly log: string[] = [];
  readonly informer = this.createInformer();

  protected getKey({ metadata }: ReconciledObject): string {
    return metadata.name;
  }

  protected createReconciler({ metadata: { uid } }: ReconciledObject, after: Promise<void> | undefined): Reconciler {
    void Promise.resolve(after).then(() => this.log.push(`start ${uid}`));
    return { update() {}, enqueue() {}, close: () => settle().then(() => void this.log.push(`close ${uid}`)) };
  }

  protected override async cleanUp({ metadata }: ReconciledObject): Promise<void> {
    this.log.push(`clean up ${metadata.uid}`);
  }
}

const make = (uid: string) => ({ apiVersion: "v1", kind: "Thing", metadata: { name: "a", namespace: "b", uid } });

it("starts an object that was made again only once its namesake is cleaned up", async () => {
  const controller = new TestController({ includes: () => true });
  controller.informer.handle({ type: "listed", items: [make("old")] });
  controller.informer.handle({ type: "listed", items: [make("new")] });
  await controller.close();
  expect(controller.log).toEqual(["start old", "close old", "clean up old", "start new", "close new"]);
});

it("leaves the clean-up to the replica that has the object now", async () => {
  let isIncluded = true;
  const controller = new TestController({ includes: () => isIncluded });
  controller.informer.handle({ type: "listed", items: [make("moved")] });
  isIncluded = false;
  controller.reassign();
  controller.informer.handle({ type: "deleted", object: make("moved") });
  await controller.close();
  expect(controller.log).toEqual(["start moved", "close moved"]);
});
