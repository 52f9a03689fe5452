import { describe, expect } from "vitest";
import { PODS } from "../../src/kube/endpoints.ts";
import { eventually, type TestApp, test } from "../support/app.ts";
import { claim, deployment, job, mounting, object, rules } from "../support/objects.ts";
import { diagnose, SHORT, WEB } from "./diagnose.ts";
import { statefulSet } from "./workloads.ts";

/**
 * Makes a node that has stopped reporting, and gives the pod options that choose it. Its taint keeps the pods of other
 * tests away. A DaemonSet that tolerates every taint would still come, so none is tested on the shared sandbox.
 */
async function addDeadNode(app: TestApp) {
  const nodeName = `down-${app.namespace}`;
  const spec = { taints: [{ key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }] };
  const status = { conditions: [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown" }] };
  await app.create(object("v1", "Node", nodeName, { spec, status }));
  app.afterwards(() => app.remove(`Node/${nodeName}`));
  return { nodeName };
}

describe.concurrent("a node that is down", () => {
  test.for([
    ["Deployment", deployment],
    ["StatefulSet", statefulSet],
    ["Job", job],
  ] as const)("is named as what holds a %s", async ([kind, workload], { app }) => {
    const onNode = await addDeadNode(app);
    const found = await diagnose(app, `${kind}/web`, [workload("web", onNode)], SHORT);
    expect(found).toMatchObject({ outcome: "failed", reason: "NodeNotReady", chain: `${kind} > Pod` });
    expect(found.text).toContain(`is on node ${onNode.nodeName}, which has stopped reporting`);
    expect(JSON.stringify(app.events)).not.toContain("is starting");
  });

  test("is named when an old pod cannot end there, and when that holds the app's deletion", async ({ app }) => {
    const onNode = await addDeadNode(app);
    const recreate = { strategy: { type: "Recreate" } };
    await app.trySync([deployment("web", onNode, recreate)], SHORT);
    const found = await diagnose(app, WEB, [deployment("web", { tag: "v2" }, recreate)], SHORT);
    expect(found).toMatchObject({ outcome: "failed", reason: "NodeNotReady" });
    expect(found.text).toContain(`cannot end on node ${onNode.nodeName}`);

    const deleting = app.delete();
    await app.reaches(WEB, "NodeNotReady");
    const [{ metadata }] = await app.list("Pod");
    await app.admin.delete({ api: PODS, namespace: app.namespace, name: metadata.name }, { gracePeriodSeconds: 0 });
    expect((await deleting)?.outcome).toBe("succeeded");
  });

  test("is named to a user who may not read nodes", async ({ app }) => {
    const onNode = await addDeadNode(app);
    const client = await app.connect({ as: await app.user(rules(["*"], ["*.*"])) });
    void app.trySync([deployment("web", onNode)], { client, ...SHORT });
    await eventually(() =>
      expect(app.told(WEB).at(-1)?.verdict?.waitsOn).toMatchObject([
        { state: "progressing", reason: "NodeSilent", message: expect.stringContaining(onNode.nodeName) },
      ]),
    );
  });
});

test("a claim that was deleted under a running pod fails with that pod's name", async ({ app }) => {
  const objects = [claim("data"), deployment("web", mounting({ persistentVolumeClaim: { claimName: "data" } }))];
  await app.sync(objects);
  const [holder] = await app.list("Pod");
  await app.remove("PersistentVolumeClaim/data");
  const found = await diagnose(app, "PersistentVolumeClaim/data", objects, SHORT);
  expect(found).toMatchObject({ outcome: "failed", reason: "ClaimInUse", chain: "PersistentVolumeClaim > Pod" });
  expect(found.text).toContain(`Pod/${holder.metadata.name} still uses it`);

  await app.remove(`Pod/${holder.metadata.name}`);
  await app.sync(objects);
});
