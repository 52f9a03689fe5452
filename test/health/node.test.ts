import { describe, expect, test } from "vitest";
import { applyGrace } from "../../src/health/grace.ts";
import { present } from "../../src/health/present.ts";
import { explain } from "../../src/health/verdict.ts";
import { daemonSet, statefulSet } from "../diagnosis/workloads.ts";
import * as make from "../support/objects.ts";
import { createView } from "../support/view.ts";
import { ago, conditions, gist, judged, live, NOW, ownedBy, podWith, runningFor, waitingFor } from "./scenes.ts";

const UNREACHABLE = { key: "node.kubernetes.io/unreachable", effect: "NoExecute" };

function node(ready: string, { age = 3600, taints = [] as object[] } = {}) {
  const status = conditions(["Ready", ready, "Why", "its words"]);
  const metadata = { namespace: undefined, creationTimestamp: ago(age) };
  return live(make.object("v1", "Node", "node", { spec: { taints } }), status, metadata);
}

const DEAD = node("Unknown");
const OLD = { creationTimestamp: ago(60) };

/** A pod that no kubelet has reported on. */
const unreported = (metadata = {}, spec = {}) =>
  live(make.pod("web", { nodeName: "node", ...spec }), { phase: "Pending" }, { ...OLD, ...metadata });

/** A pod that was ready until the node controller said otherwise. */
function marked(metadata = {}, spec = {}) {
  const pod = podWith(runningFor(50), spec, { ...OLD, ...metadata });
  return { ...pod, status: { ...pod.status, ...conditions(["Ready", "False"], ["ContainersReady", "True"]) } };
}

/** Metadata of a pod that was deleted so many seconds ago. */
const deleted = (seconds: number) => ({ deletionTimestamp: ago(seconds - 30), deletionGracePeriodSeconds: 30 });

/** The context of a user who may read these objects, and no node. */
function withoutNodes(others) {
  return { view: { find: (query) => (query.kind === "Node" ? undefined : createView(others).find(query)) } };
}

const textOf = (target, others, more = {}) => explain(present(judged(target, others, more)), "shop").join("\n");

describe("a pod", () => {
  const creating = (spec = {}) => podWith(waitingFor("ContainerCreating"), spec, OLD);
  const crashing = podWith(waitingFor("CrashLoopBackOff"), {}, OLD);

  test.for([
    ["that no kubelet took up, on a silent node", unreported(), DEAD, "stalled", "has stopped reporting"],
    ["that ran, on a silent node", marked(), DEAD, "stalled", "has stopped reporting"],
    ["that crashed, on a silent node", crashing, DEAD, "stalled", "has stopped reporting"],
    ["on a node that is not ready", creating(), node("False"), "stalled", "is not ready"],
    ["on a node that has just joined", creating(), node("False", { age: 30 }), "progressing", "is not ready yet"],
    [
      "that may be its node's network",
      creating({ hostNetwork: true }),
      node("False"),
      "progressing",
      "is not ready yet",
    ],
    ["on a node that has gone", unreported(), undefined, "stalled", "does not exist"],
  ])("%s names the node", ([, pod, itsNode, state, words]) => {
    expect(judged(pod, itsNode ? [itsNode] : [])).toMatchObject({
      state,
      reason: "NodeNotReady",
      message: `is on node node, which ${words}`,
    });
  });

  test("keeps its own error while its kubelet still reports", () => {
    expect(gist(crashing, [node("False")])).toBe("stalled CrashLoopBackOff Pod/web");
  });

  test("that is new reads no node, and is judged again when its kubelet is late", () => {
    const view = { find: ({ kind }) => (kind === "Node" ? expect.fail("a node was read") : []) };
    const found = judged(unreported({ creationTimestamp: ago(1) }), [], { view });
    expect(found).toMatchObject({ message: "waits for its node to take it up", recheckAt: NOW + 4000 });
  });

  test.for([
    [unreported(), "progressing", "waits for node node to report on it"],
    [marked(), "stalled", "is on node node, which is not ready"],
    [marked(deleted(60)), "progressing", "has outlived its grace period, and waits for node node to report its end"],
  ])("names its node to a user who may not read nodes (%#)", ([pod, state, message]) => {
    expect(judged(pod, [], withoutNodes([]))).toMatchObject({ state, message });
  });

  test.for([
    ["fails after the grace", "StatefulSet", [UNREACHABLE], 300, "failed"],
    ["fails if no taint will evict it", "ReplicaSet", [], 300, "failed"],
    ["fails if it tolerates the taint for ever", "ReplicaSet", [UNREACHABLE], undefined, "failed"],
    ["is waited for if it will be replaced", "ReplicaSet", [UNREACHABLE], 300, "stalled"],
  ])("on a silent node %s", ([, kind, taints, tolerationSeconds, state]) => {
    const tolerations = [{ ...UNREACHABLE, operator: "Exists", tolerationSeconds }];
    const found = judged(marked({ ownerReferences: [{ kind }] }, { tolerations }), [node("Unknown", { taints })]);
    const given = { now: NOW, grace: 0, graceIsSet: true, othersProgressing: false, workloadsPending: false };
    expect(applyGrace(found, undefined, given).finding.state).toBe(state);
  });
});

describe("an old pod that cannot end", () => {
  const observed = { observedGeneration: 1 };
  const oldPodOf = (owner, seconds = 10) => marked(ownedBy(owner, { name: "old", ...deleted(seconds) }));

  function deploymentScene(spec: object) {
    const web = live(make.deployment("web", {}, spec), observed);
    const set = (name: string, fields: object) =>
      live(make.object("apps/v1", "ReplicaSet", name, fields), observed, ownedBy(web));
    const old = set("web-1", { spec: {} });
    return { web, old, current: set("web-2", { spec: { replicas: 1, template: web.spec.template } }) };
  }

  test.for([
    ["a StatefulSet", live(statefulSet("web"), { ...observed, replicas: 1 })],
    ["a DaemonSet", live(daemonSet("web"), { ...observed, desiredNumberScheduled: 1 })],
    ["a Job", live(make.job("web"), {})],
    [
      "the deletion of a Job",
      live(make.job("web"), {}, { deletionTimestamp: ago(10), finalizers: ["foregroundDeletion"] }),
    ],
    ["the deletion of a namespace", live(make.namespace("shop"), {}, { deletionTimestamp: ago(10) })],
  ])("is the cause that holds %s", ([, holder]) => {
    expect(gist(holder, [oldPodOf(holder), DEAD])).toBe("stalled NodeNotReady Pod/old");
    expect(textOf(holder, [oldPodOf(holder), DEAD])).toMatch(/cannot end on node node.*kubectl delete node node/s);
    expect(judged(holder, [oldPodOf(holder), node("True")]).state).toBe("progressing");
  });

  test("is the cause of a Job that its eviction has failed", () => {
    const failed = live(make.job("web"), conditions(["FailureTarget", "True"]));
    expect(gist(failed, [oldPodOf(failed), DEAD])).toBe("failed JobFailed Pod/old");
  });

  test("holds a Deployment under Recreate, and not a rolling one", () => {
    const recreated = deploymentScene({ strategy: { type: "Recreate" } });
    expect(gist(recreated.web, [recreated.old, oldPodOf(recreated.old), DEAD])).toBe("stalled NodeNotReady Pod/old");
    const { web, old, current } = deploymentScene({});
    expect(gist(web, [old, current, oldPodOf(old), DEAD])).toBe("progressing RollingOut Deployment/web");
  });

  test("is the cause of a new pod that waits for its room", () => {
    const { web, old, current } = deploymentScene({});
    const pending = live(make.pod("new"), conditions(["PodScheduled", "False"]), ownedBy(current));
    expect(gist(web, [old, current, pending, oldPodOf(old), DEAD])).toBe("stalled NodeNotReady Pod/old");
    expect(gist(web, [old, current, pending, oldPodOf(old), node("True")])).toMatch(/^progressing .* Pod\/new/);
  });
});

test("a DaemonSet passes by a node that is down, unless its pods tolerate that", () => {
  const counts = { desiredNumberScheduled: 1, updatedNumberScheduled: 1, numberAvailable: 1, numberMisscheduled: 1 };
  const agent = live(daemonSet("agent"), { observedGeneration: 2, ...counts }, { generation: 2 });
  const sceneWith = (spec: object) => [marked(ownedBy(agent), spec), DEAD];
  expect(judged(agent, sceneWith({})).state).toBe("ready");
  expect(judged(agent, sceneWith({ tolerations: [{ operator: "Exists" }] })).reason).toBe("NodeNotReady");
});

describe("a deleted claim", () => {
  const finalizers = ["kubernetes.io/pvc-protection"];
  const claim = (seconds: number) => live(make.claim("data"), {}, { deletionTimestamp: ago(seconds), finalizers });
  const mounting = { volumes: [{ name: "v", persistentVolumeClaim: { claimName: "data" } }] };
  const user = (metadata = {}, spec = {}) => podWith(runningFor(50), { ...mounting, ...spec }, metadata);

  test.for([
    ["names the pod that uses it", 10, [user()], "stalled ClaimInUse Pod/web"],
    ["gives its pods a moment to be deleted too", 1, [user()], "progressing Terminating PersistentVolumeClaim/data"],
    ["waits for a pod that is ending", 10, [user(deleted(1))], "progressing Terminating PersistentVolumeClaim/data"],
    ["names the node of a pod that cannot end", 10, [user(deleted(10)), DEAD], "stalled NodeNotReady Pod/web"],
    [
      "is not held by a pod with no node",
      10,
      [user({}, { nodeName: "" })],
      "progressing Terminating PersistentVolumeClaim/data",
    ],
  ])("%s", ([, seconds, others, expected]) => {
    expect(gist(claim(seconds), others)).toBe(expected);
  });
});
