import { describe, expect, test } from "vitest";
import { judgeVanished } from "../../src/health/judge.ts";
import { present } from "../../src/health/present.ts";
import { explain, parseManifests } from "../../src/index.ts";
import * as make from "../support/objects.ts";
import {
  ago,
  conditions,
  contextOf,
  eventsAbout,
  gist,
  judged,
  live,
  ownedBy,
  podWith,
  runningFor,
  waitingFor,
} from "./scenes.ts";

const UP = runningFor(60);
const BAD_IMAGE = waitingFor("InvalidImageName");
const ALL_UP = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1, readyReplicas: 1 };
const NONE_UP = { ...ALL_UP, availableReplicas: 0, readyReplicas: 0 };

describe("a Deployment", () => {
  const web = (status, spec = {}) => live(make.deployment("web", {}, spec), status);
  const setOf = (name, tag, status = {}) =>
    live(
      { ...make.deployment("web", { tag }), kind: "ReplicaSet" },
      { observedGeneration: 1, ...status },
      ownedBy(web(), { name, uid: name }),
    );
  const [current, old] = [setOf("new", "v1"), setOf("old", "v0")];
  const podOf = (set, container, metadata = {}) =>
    podWith(container, { container: { image: "sandbox.invalid/web:v1" } }, ownedBy(set, metadata));
  const refused = (message) => setOf("new", "v1", conditions(["ReplicaFailure", "True", "FailedCreate", message]));
  const overdue = web({ ...NONE_UP, ...conditions(["Progressing", "False", "ProgressDeadlineExceeded"]) });
  const unplaced = live(make.pod("web"), conditions(["PodScheduled", "False"]), ownedBy(current));
  const quota = (pods) => live(make.object("v1", "ResourceQuota", "team"), { hard: { pods }, used: { pods: "1" } });
  const FULL = "exceeded quota: team, requested: pods=1, used: pods=1, limited: pods=1";
  const INSECURE = 'violates PodSecurity "baseline:latest": privileged';

  test.each([
    ["whose pods are up", web(ALL_UP), [current, podOf(current, UP)], {}, "ready Ready Deployment/web"],
    [
      "with a stale status",
      web({ ...ALL_UP, observedGeneration: 0 }),
      [],
      {},
      "progressing NotObserved Deployment/web",
    ],
    ["with no replicas", web({ observedGeneration: 1 }, { replicas: 0 }), [current], {}, "ready Ready Deployment/web"],
    [
      "whose status is ahead of a crash",
      web(ALL_UP),
      [current, podOf(current, waitingFor("CrashLoopBackOff"))],
      {},
      "stalled CrashLoopBackOff Pod/web",
    ],
    [
      "whose old pods are broken",
      web(NONE_UP),
      [old, podOf(old, BAD_IMAGE)],
      {},
      "progressing RollingOut Deployment/web",
    ],
    ["that is paused in a rollout", web(NONE_UP, { paused: true }), [], {}, "suspended Paused Deployment/web"],
    ["past its deadline", overdue, [], {}, "failed ProgressDeadlineExceeded Deployment/web"],
    [
      "past it from before",
      overdue,
      [],
      { baseline: overdue, changed: false },
      "stalled EarlierFailure Deployment/web",
    ],
    [
      "past it from before, with pods on their way",
      overdue,
      [current, podOf(current, waitingFor("ContainerCreating"))],
      { baseline: overdue },
      "progressing Starting Pod/web",
    ],
    [
      "whose old pod holds the room",
      web(NONE_UP),
      [current, old, unplaced, podOf(old, UP, { name: "leaving", deletionTimestamp: ago(1) })],
      {},
      "progressing PredecessorTerminating Pod/web",
    ],
    [
      "whose surge pod waits for a starting one to free room",
      web(NONE_UP),
      [
        current,
        old,
        unplaced,
        podOf(old, UP, { name: "old" }),
        podOf(current, waitingFor("ContainerCreating"), { name: "x" }),
      ],
      {},
      "progressing PredecessorTerminating Pod/web",
    ],
    [
      "whose old pod will never make room",
      web(NONE_UP),
      [current, old, unplaced, podOf(old, UP, { name: "old" })],
      {},
      "stalled Unschedulable Pod/web",
    ],
    [
      "whose pods are evicted one after another",
      web(NONE_UP),
      [
        current,
        ...["a", "b", "c"].map((name) =>
          live(make.pod(name), { phase: "Failed", reason: "Evicted" }, ownedBy(current, { creationTimestamp: ago(9) })),
        ),
      ],
      {},
      "stalled CrashLoopBackOff Pod/c",
    ],
    [
      "that someone rolled back meanwhile",
      live(make.deployment("web", { tag: "v0" }), ALL_UP, { generation: 2 }),
      [],
      { baseline: web(NONE_UP) },
      "failed Superseded Deployment/web",
    ],
    [
      "that was only scaled meanwhile",
      live(make.deployment("web", {}, { replicas: 2 }), ALL_UP, { generation: 2 }),
      [],
      { baseline: web(NONE_UP) },
      "progressing NotObserved Deployment/web",
    ],
    [
      "whose namespace has since dropped its level",
      web(NONE_UP),
      [refused(INSECURE), live(make.namespace("shop"))],
      { changed: false },
      "progressing RetryPending ReplicaSet/new",
    ],
    [
      "whose namespace has since got defaults",
      web(NONE_UP),
      [
        refused("failed quota: team: must specify limits.cpu for: main"),
        quota("9"),
        live(make.object("v1", "LimitRange", "all", { spec: { limits: [{ default: { cpu: "1" } }] } })),
      ],
      {},
      "progressing RetryPending ReplicaSet/new",
    ],
    [
      "that asks for more than its quota will ever have",
      web(NONE_UP),
      [
        refused("exceeded quota: team, requested: memory=1Gi, used: memory=1, limited: memory=1G"),
        live(make.object("v1", "ResourceQuota", "team"), { hard: { memory: "1G" }, used: { memory: "0" } }),
      ],
      {},
      "stalled QuotaExceeded ResourceQuota/team",
    ],
    ["whose pods are insecure", web(NONE_UP), [refused(INSECURE)], {}, "failed PodSecurity ReplicaSet/new"],
    [
      "whose pods were insecure before this run",
      web(NONE_UP),
      [refused(INSECURE)],
      { changed: false },
      "stalled PodSecurity ReplicaSet/new",
    ],
    ["over a quota", web(NONE_UP), [refused(FULL), quota("1")], {}, "stalled QuotaExceeded ResourceQuota/team"],
    [
      "whose quota has been raised",
      web(NONE_UP),
      [refused(FULL), quota("5")],
      {},
      "progressing RetryPending ReplicaSet/new",
    ],
    [
      "whose pods are refused in unknown words",
      web(NONE_UP),
      [refused("no")],
      {},
      "stalled PodsRefused ReplicaSet/new",
    ],
  ])("%s", (_, deployment, others, more, expected) => {
    expect(gist(deployment, others, more)).toBe(expected);
  });

  test("fifty pods with one cause make one line, with the place to mend", () => {
    const pods = Array.from({ length: 50 }, (_, index) => podOf(current, BAD_IMAGE, { name: `web-${index}` }));
    const [manifest] = parseManifests(JSON.stringify(make.deployment("web"), undefined, 1), "web.json");
    const verdict = present(judged(web(NONE_UP), [current, ...pods]), {
      manifestOf: ({ kind }) => (kind === "Deployment" ? manifest : undefined),
    });
    expect(explain(verdict, "shop")).toEqual([
      "Deployment/web has 0 of 1 pods ready",
      "  └ Pod/web-0 has an invalid image name, sandbox.invalid/web:v1 (and 49 more like it)",
      "    │ InvalidImageName",
      "  Fix: correct the image (web.json:23)",
    ]);
  });
});

describe("a StatefulSet", () => {
  const db = (updateStrategy, status) =>
    live(
      { ...make.deployment("db", {}, { replicas: 2, updateStrategy }), kind: "StatefulSet" },
      { ...ALL_UP, replicas: 2, availableReplicas: 2, currentRevision: "1", updateRevision: "2", ...status },
    );
  const podOf = (name, revision, container = UP) =>
    podWith(container, {}, ownedBy(db(), { name, labels: { "controller-revision-hash": revision } }));
  const partition = { rollingUpdate: { partition: 1 } };
  const stuck = db({}, { updatedReplicas: 0, availableReplicas: 1 });

  test.each([
    [
      "is done above its partition",
      db(partition),
      [podOf("db-0", "1"), podOf("db-1", "2")],
      "ready ReadyWithOldPods StatefulSet/db",
    ],
    [
      "is not done before that",
      db(partition, { updatedReplicas: 0 }),
      [podOf("db-0", "1"), podOf("db-1", "1")],
      "progressing RollingOut StatefulSet/db",
    ],
    [
      "is done at once with OnDelete",
      db({ type: "OnDelete" }, { updatedReplicas: 0 }),
      [podOf("db-0", "1"), podOf("db-1", "1")],
      "ready ReadyWithOldPods StatefulSet/db",
    ],
    [
      "is held by a pod of a bad revision",
      stuck,
      [podOf("db-0", "1"), podOf("db-1", "bad", BAD_IMAGE)],
      "stalled OldPodBlocksRollout Pod/db-1",
    ],
    [
      "is not failed by an old pod that is starting",
      stuck,
      [podOf("db-0", "1"), podOf("db-1", "1", waitingFor("ContainerCreating"))],
      "progressing OldPodBlocksRollout Pod/db-1",
    ],
  ])("%s", (_, set, pods, expected) => {
    expect(gist(set, pods)).toBe(expected);
  });
});

describe("a Job", () => {
  const job = (status, spec = {}) => live(make.job("import", {}, spec), status);

  test.each([
    [job(conditions(["Complete", "True"])), "ready Completed Job/import"],
    [job(conditions(["FailureTarget", "True"])), "failed JobFailed Job/import"],
    [job({}, { suspend: true }), "suspended Paused Job/import"],
    [job({ active: 1, failed: 1 }), "progressing Running Job/import"],
  ])("case %#", (each, expected) => {
    expect(gist(each)).toBe(expected);
  });

  test("gets all the tries that its manifest asks for", () => {
    expect(judged(job({ failed: 3 }, { backoffLimit: 6 }))).toMatchObject({
      state: "stalled",
      retries: { failures: 3 },
    });
    expect(judged(job({ failed: 3 }, { backoffLimit: 4 })).boundedByCluster).toBe(true);
  });

  test.each([
    [[["Completed"]], "Completed"],
    [[["BackoffLimitExceeded"]], "JobFailed"],
    [[["FailedIndexes"]], "JobFailed"],
    [[["MaxFailedIndexesExceeded"]], "JobFailed"],
    [[], "Deleted"],
  ])("that vanished unseen is judged by its events %j", (events, reason) => {
    const last = job({ active: 1 });
    expect(judgeVanished(last, { skip: false }, contextOf(eventsAbout(last, ...events))).reason).toBe(reason);
  });
});

describe("a pending claim", () => {
  const data = (annotations = {}) => live(make.claim("data", "fast"), { phase: "Pending" }, { annotations });
  const fast = live(make.storageClass("fast"));
  const placed = data({ "volume.kubernetes.io/selected-node": "node" });
  const consumer = live(make.pod("web", make.mounting({ persistentVolumeClaim: { claimName: "data" } })), {
    phase: "Pending",
  });

  test.each([
    ["with no consumer", data(), [fast], { state: "deferred" }],
    ["with a consumer that has no node", data(), [fast, consumer], { state: "deferred", provisional: true }],
    ["that no provisioner answers", placed, [fast], { state: "stalled", reason: "NoProvisioner" }],
    [
      "whose provisioner is at work",
      placed,
      [fast, ...eventsAbout(placed, ["Provisioning"])],
      { state: "progressing" },
    ],
    [
      "whose provisioner fails and tries again",
      placed,
      [fast, ...eventsAbout(placed, ["ProvisioningFailed"], ["Provisioning"])],
      { reason: "ProvisioningFailed" },
    ],
  ])("%s", (_, claim, others, expected) => {
    expect(judged(claim, others)).toMatchObject(expected);
  });
});

const balancer = live(make.object("v1", "Service", "web", { spec: { type: "LoadBalancer" } }));
const widget = (status) => live(make.widget("example.com", "one"), status);
const isReady = widget(conditions(["Ready", "True"]));
const hasStalled = widget(conditions(["Stalled", "True"]));

test.each([
  ["a load balancer that nothing takes up", balancer, [], {}, "unverified NoAddress"],
  ["one that is being made", balancer, eventsAbout(balancer, ["EnsuringLoadBalancer"]), {}, "progressing Provisioning"],
  [
    "one that cannot be made",
    balancer,
    eventsAbout(balancer, ["SyncLoadBalancerFailed"], ["EnsuringLoadBalancer"]),
    {},
    "stalled LoadBalancerFailed",
  ],
  [
    "one whose address MetalLB cannot read",
    balancer,
    eventsAbout(balancer, ["LoadBalancerFailed"]),
    {},
    "stalled LoadBalancerFailed",
  ],
  [
    "an autoscaler with no metrics",
    live(make.object("autoscaling/v2", "HorizontalPodAutoscaler", "web"), conditions(["ScalingActive", "False"])),
    [],
    {},
    "unverified NoMetrics",
  ],
  [
    "a DaemonSet that matches no node",
    live({ ...make.deployment("agent"), kind: "DaemonSet" }, { observedGeneration: 1 }),
    [],
    {},
    "unverified NoNodes",
  ],
  ["a custom resource with no status", widget(), [], {}, "unverified NoStatus"],
  ["one whose kind has none", widget(), [], { hasStatus: false }, "ready Exists"],
  ["one in a rehearsal", widget({ observedGeneration: -1 }), [], { rehearsal: true }, "unverified Rehearsal"],
  ["one that is Ready", isReady, [], {}, "ready Ready"],
  ["one that was Ready before this change", isReady, [], { baseline: isReady }, "unverified NoStatus"],
  [
    "one that is Ready for an earlier generation",
    widget({ observedGeneration: 0, ...isReady.status }),
    [],
    {},
    "progressing NotObserved",
  ],
  ["one that is not Ready", widget(conditions(["Ready", "False", "Creating"])), [], {}, "progressing Reconciling"],
  [
    "one that is not Ready for an error",
    widget(conditions(["Ready", "False", "InstallFailed"])),
    [],
    {},
    "stalled Degraded",
  ],
  ["one that has stalled", hasStalled, [], {}, "failed Stalled"],
  [
    "one that stalled before this run",
    hasStalled,
    [],
    { baseline: hasStalled, changed: false },
    "stalled EarlierFailure",
  ],
  ["one whose phase is Running", widget({ phase: "Running" }), [], {}, "ready Ready"],
  ["one whose phase is Failed", widget({ phase: "Failed" }), [], {}, "stalled Degraded"],
  ["one whose status is nonsense", widget({ conditions: "none", phase: 3 }), [], {}, "unverified NoStatus"],
])("%s", (_, target, others, more, expected) => {
  const { state, reason } = judged(target, others, more);
  expect(`${state} ${reason}`).toBe(expected);
});
