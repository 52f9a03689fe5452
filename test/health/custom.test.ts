import { describe, expect, test } from "vitest";
import { parseKindKey } from "../../src/core/identity.ts";
import { withField } from "../../src/core/json.ts";
import { isBuiltInGroup } from "../../src/core/kinds.ts";
import { HEALTH_RULES } from "../../src/health/rules.ts";
import * as make from "../support/objects.ts";
import { conditions, gist, judged, live, ownedBy, podWith, runningFor, waitingFor } from "./scenes.ts";

/** An object at generation 2, of a kind given as `group/Kind`. */
const maker =
  (key) =>
  (status = undefined, spec = {}, metadata = {}) => {
    const [group, kind] = key.split("/");
    return live(make.object(`${group}/v1`, kind, "one", { spec }), status, { generation: 2, ...metadata });
  };
const seenAt = (observedGeneration, ...list) => ({
  conditions: conditions(...list).conditions.map((condition) => ({ ...condition, observedGeneration })),
});
const now = (...list) => seenAt(2, ...list);
const unchanged = (target) => [target, [], { baseline: target }];
const leftOver = (target) => [target, [], { baseline: target, changed: false }];
const labelled = (labels, container = waitingFor("InvalidImageName"), options = {}) =>
  podWith(container, options, { labels });

function judgeEach(rows) {
  test.each(rows)("%s is %s", (_, expected, ...[target, others, more]) => {
    expect(`${gist(target, others, more)} `).toContain(`${expected} `);
  });

  test("any field may have any shape", () => {
    const pathsOf = (value, path) => [
      path,
      ...Object.entries(typeof value === "object" ? (value ?? {}) : {}).flatMap(([key, child]) =>
        pathsOf(child, [...path, key]),
      ),
    ];
    for (const [, , target, others] of rows) {
      for (const path of ["spec", "status"].flatMap((key) => pathsOf(target[key], [key]))) {
        for (const junk of [null, 7, "text", [null], {}]) {
          expect(judged(withField(target, path, junk), others).message).not.toBe("");
        }
      }
    }
  });
}

const OPERATOR_KINDS = [...HEALTH_RULES.keys()].filter(
  (key) => !isBuiltInGroup(parseKindKey(key).group) && key !== "argoproj.io/Application",
);

test.each(OPERATOR_KINDS)("a %s with no status holds nothing up", (key) => {
  expect(judged(maker(key)()).state).toBe("unverified");
});

describe("Gateway API:", () => {
  const gateway = maker("gateway.networking.k8s.io/Gateway");
  const [ACCEPTED, PROGRAMMED] = [
    ["Accepted", "True"],
    ["Programmed", "True"],
  ];
  const DEFAULT = {
    conditions: [
      { type: "Accepted", status: "Unknown", reason: "Pending", lastTransitionTime: "1970-01-01T00:00:00Z" },
    ],
  };
  const noCertificate = {
    ...now(ACCEPTED, ["Programmed", "False", "Invalid"]),
    listeners: [{ name: "tls", ...now(["ResolvedRefs", "False", "InvalidCertificateRef"]) }],
  };
  const route = (parents, parentRefs = [{ name: "one" }]) =>
    maker("gateway.networking.k8s.io/HTTPRoute")({ parents }, { parentRefs });
  const from = (name, report, more = {}) => ({ parentRef: { name, namespace: "shop", ...more }, ...report });
  const REFUSED = now(["Accepted", "False", "NotAllowedByListeners"]);
  judgeEach([
    ["a class that is accepted", "ready", maker("gateway.networking.k8s.io/GatewayClass")(now(ACCEPTED))],
    ["a Gateway with the CRD's default", "unverified NoStatus", gateway(DEFAULT)],
    ["a programmed one", "ready", gateway(now(ACCEPTED, PROGRAMMED))],
    ["one programmed for an earlier spec", "progressing NotObserved", gateway(seenAt(1, ACCEPTED, PROGRAMMED))],
    ["one that is only accepted", "progressing", gateway(now(ACCEPTED))],
    ["one with no address yet", "progressing", gateway(now(ACCEPTED, ["Programmed", "False", "AddressNotAssigned"]))],
    ["one whose listener lacks its certificate", "stalled", gateway(noCertificate)],
    [
      "one that asks cert-manager for it",
      "progressing",
      gateway(noCertificate, {}, { annotations: { "cert-manager.io/issuer": "acme" } }),
    ],
    ["an accepted route", "ready", route([from("one", now(ACCEPTED))])],
    ["a refused route", "stalled", route([from("one", REFUSED)])],
    ["a pending route", "progressing", route([from("one", now(["Accepted", "False", "Pending"]))])],
    [
      "a route with no backend",
      "stalled",
      route([from("one", now(ACCEPTED, ["ResolvedRefs", "False", "BackendNotFound"]))]),
    ],
    ["a route that a former parent refused", "ready", route([from("old", REFUSED), from("one", now(ACCEPTED))])],
    [
      "a route that another section refused",
      "ready",
      route(
        [from("one", REFUSED, { sectionName: "a" }), from("one", now(ACCEPTED), { sectionName: "b" })],
        [{ name: "one", sectionName: "b" }],
      ),
    ],
    [
      "a route with one silent parent",
      "unverified",
      route([from("one", now(ACCEPTED))], [{ name: "one" }, { name: "two" }]),
    ],
    [
      "a route accepted before its change",
      "progressing NotObserved",
      route([from("one", seenAt(1, ACCEPTED))]),
      [gateway()],
    ],
    ["the same, with its Gateway gone", "unverified", route([from("one", seenAt(1, ACCEPTED))])],
    ["a refused policy", "stalled", maker("gateway.networking.k8s.io/BackendTLSPolicy")({ ancestors: [REFUSED] })],
  ]);
});

describe("Argo Rollouts:", () => {
  const rollout = (status, spec = {}) =>
    maker("argoproj.io/Rollout")(
      { observedGeneration: "2", currentPodHash: "new", phase: "Progressing", ...status },
      spec,
    );
  const set = live(
    make.object("apps/v1", "ReplicaSet", "new"),
    {},
    ownedBy(rollout({}), { labels: { "rollouts-pod-template-hash": "new" } }),
  );
  const [up, broken] = [runningFor(60), waitingFor("InvalidImageName")].map((state) => [
    set,
    podWith(state, {}, ownedBy(set)),
  ]);
  const paused = (reason, strategy) =>
    rollout({ phase: "Paused", currentStepIndex: 0, pauseConditions: [{ reason }] }, { strategy });
  const step = (pause) => paused("CanaryPauseStep", { canary: { steps: [{ pause }] } });
  const aborted = rollout({ phase: "Degraded", abort: true });
  const overdue = rollout({ phase: "Degraded", ...conditions(["Progressing", "False", "ProgressDeadlineExceeded"]) });
  const referring = rollout(
    { phase: "Healthy", workloadObservedGeneration: "1" },
    { workloadRef: { kind: "Deployment", name: "web" } },
  );
  const [analysis, experiment] = [maker("argoproj.io/AnalysisRun"), maker("argoproj.io/Experiment")];
  judgeEach([
    ["a healthy Rollout", "ready", rollout({ phase: "Healthy" }), up],
    [
      "one healthy before its change",
      "progressing NotObserved",
      rollout({ phase: "Healthy", observedGeneration: "1" }),
      up,
    ],
    [
      "one whose Deployment has changed",
      "progressing NotObserved",
      referring,
      [...up, live(make.deployment("web"), {}, { generation: 2 })],
    ],
    ["one with a bad image", "failed InvalidImageName Pod/web", rollout({}), broken],
    ["one in a timed pause", "progressing", step({ duration: "1m" }), up],
    ["one that waits for a person", "suspended", step({}), up],
    ["the same, with a bad image", "failed InvalidImageName", step({}), broken],
    [
      "one that promotes itself",
      "progressing",
      paused("BlueGreenPause", { blueGreen: { autoPromotionSeconds: 9 } }),
      up,
    ],
    ["one that does not", "suspended", paused("BlueGreenPause", { blueGreen: { autoPromotionEnabled: false } }), up],
    ["an aborted one", "failed Stalled", aborted],
    ["one aborted before", "stalled EarlierFailure", ...leftOver(aborted)],
    ["one past its deadline", "failed ProgressDeadlineExceeded", overdue],
    ["one past it before", "stalled EarlierFailure", ...leftOver(overdue)],
    ["an invalid one", "stalled Degraded", rollout(conditions(["InvalidSpec", "True"]))],
    ["a running analysis", "progressing", analysis({ phase: "Running" })],
    ["an inconclusive one", "stalled", analysis({ phase: "Inconclusive" })],
    ["an experiment with an end", "progressing", experiment({ phase: "Running" }, { duration: "5m" })],
    ["one with none", "ready", experiment({ phase: "Running" })],
  ]);
});

describe("Argo Workflows:", () => {
  const workflow = maker("argoproj.io/Workflow");
  const running = workflow({ phase: "Running" });
  const step = (state) => [labelled({ "workflows.argoproj.io/workflow": "one" }, state, { restartPolicy: "Never" })];
  judgeEach([
    ["a running Workflow", "progressing Running", running],
    ["one that has succeeded", "ready Completed", workflow({ phase: "Succeeded" })],
    ["one that had before its change", "unverified", ...unchanged(workflow({ phase: "Succeeded" }))],
    ["one that has failed", "failed", workflow({ phase: "Error" })],
    ["one that had before", "stalled EarlierFailure", ...leftOver(workflow({ phase: "Failed" }))],
    ["a suspended one", "suspended", workflow({ phase: "Running" }, { suspend: true })],
    ["one that cannot pull", "stalled ImagePullFailed Pod/web", running, step(waitingFor("ErrImagePull"))],
    ["one whose step may be retried", "progressing", running, step({ state: { terminated: { exitCode: 1 } } })],
  ]);

  test("a failure names its step", () => {
    const nodes = { a: { type: "Pod", phase: "Failed", displayName: "migrate", message: "exit code 1" } };
    expect(judged(workflow({ phase: "Failed", nodes })).evidence).toEqual(["Step migrate: exit code 1"]);
  });
});

describe("cert-manager:", () => {
  const certificate = (status) => maker("cert-manager.io/Certificate")(status, { issuerRef: { name: "one" } });
  const issuer = (status) => [maker("cert-manager.io/Issuer")(now(["Ready", status, "ErrGetKeyPair"]))];
  const issuing = certificate(now(["Ready", "False", "InvalidKeyPair"], ["Issuing", "True"]));
  judgeEach([
    ["a Certificate in renewal", "ready", certificate(now(["Ready", "True"], ["Issuing", "True"]))],
    ["one issued for an earlier spec", "progressing NotObserved", certificate(seenAt(1, ["Ready", "True"]))],
    ["one being issued", "progressing", issuing, issuer("True")],
    ["one with no issuer", "stalled ObjectMissing Issuer/one", issuing],
    ["one with a broken issuer", "stalled Degraded Issuer/one", issuing, issuer("False")],
    [
      "one whose request failed",
      "stalled Degraded Certificate/one",
      certificate(now(["Ready", "False"], ["Issuing", "False", "Failed"])),
      issuer("True"),
    ],
  ]);
});

describe("External Secrets:", () => {
  const secret = (generation, ready, spec = {}) =>
    maker("external-secrets.io/ExternalSecret")(
      { syncedResourceVersion: `${generation}-abc`, ...conditions(["Ready", ...ready]) },
      spec,
    );
  judgeEach([
    ["a synced secret", "ready", secret(2, ["True"])],
    ["one synced before its change", "progressing NotObserved", secret(1, ["True"], { refreshInterval: "1h0m0s" })],
    ["one that never syncs again", "unverified", secret(1, ["True"], { refreshInterval: "0s" })],
    ["one that still fails", "stalled", ...unchanged(secret(1, ["False", "SecretSyncedError"]))],
    ["one with nothing to merge into", "unverified", secret(2, ["True", "SecretMissing"])],
    [
      "one that fails in a namespace",
      "stalled",
      maker("external-secrets.io/ClusterExternalSecret")({ failedNamespaces: [{ namespace: "a" }] }),
    ],
    [
      "a store that was valid before",
      "unverified",
      ...unchanged(maker("external-secrets.io/SecretStore")(conditions(["Ready", "True"]))),
    ],
  ]);
});

describe("CloudNativePG:", () => {
  const HEALTHY = "Cluster in healthy state";
  const cluster = (phase, readyInstances = 2, annotations = {}) =>
    maker("postgresql.cnpg.io/Cluster")(
      { phase, readyInstances, ...conditions(["cnpg.io/hibernation", "True"]) },
      { instances: 2 },
      { annotations },
    );
  const [database, backup] = [maker("postgresql.cnpg.io/Database"), maker("postgresql.cnpg.io/Backup")];
  judgeEach([
    ["a healthy Cluster", "ready", cluster(HEALTHY)],
    ["one healthy before its change", "unverified", ...unchanged(cluster(HEALTHY))],
    ["one that lacks an instance", "progressing", cluster(HEALTHY, 1)],
    ["one failing over", "progressing", cluster("Failing over")],
    [
      "one with a bad image",
      "stalled InvalidImageName Pod/web",
      cluster("Setting up primary", 0),
      [labelled({ "cnpg.io/cluster": "one" })],
    ],
    [
      "one beside another's bad pod",
      "progressing",
      cluster("Setting up primary", 0),
      [labelled({ "cnpg.io/cluster": "two" })],
    ],
    ["one with an error", "stalled", cluster("Unable to create required cluster objects")],
    ["one under supervision", "suspended", cluster("Waiting for user action")],
    ["a hibernated one", "suspended", cluster(HEALTHY, 0, { "cnpg.io/hibernation": "on" })],
    ["an applied Database", "ready", database({ applied: true, observedGeneration: 2 })],
    ["one that cannot be", "stalled", database({ applied: false, observedGeneration: 1 })],
    ["a running Backup", "progressing", backup({ phase: "running" })],
    ["a failed one", "failed", backup({ phase: "failed" })],
  ]);
});

describe("the Prometheus operator:", () => {
  const server = (available, reconciled = "True", updatedReplicas = 2, spec = {}) =>
    maker("monitoring.coreos.com/Prometheus")(
      { replicas: 2, updatedReplicas, ...now(["Available", available], ["Reconciled", reconciled]) },
      spec,
    );
  const pod = labelled({
    "app.kubernetes.io/managed-by": "prometheus-operator",
    "app.kubernetes.io/name": "prometheus",
    "app.kubernetes.io/instance": "one",
  });
  const monitor = maker("monitoring.coreos.com/ServiceMonitor");
  judgeEach([
    ["an available server", "ready", server("True")],
    ["one with old pods", "progressing", server("True", "True", 1)],
    [
      "one that keeps them",
      "ready ReadyWithOldPods",
      server("True", "True", 1, { updateStrategy: { type: "OnDelete" } }),
    ],
    ["one partly up", "progressing", server("Degraded")],
    ["one with a bad image", "stalled InvalidImageName", server("False"), [pod]],
    ["one that is not reconciled", "stalled", server("True", "False")],
    ["a paused one", "suspended", server("True", "True", 2, { paused: true })],
    ["a refused monitor", "stalled", monitor({ bindings: [now(["Accepted", "False"])] })],
  ]);

  test("a monitor is not waited for", () => {
    expect(judged(monitor()).awaitReport).toBeUndefined();
  });
});

describe("by convention,", () => {
  const widget = maker("example.com/Widget");
  const AVAILABLE = ["Available", "True"];
  judgeEach([
    ["Ready in lower case", "ready", widget(now(["Ready", "true"]))],
    [
      "a Ready that the controller has not renewed",
      "unverified",
      widget({ observedGeneration: 2, ...seenAt(1, ["Ready", "True"]) }),
    ],
    [
      "a Stalled of an earlier generation",
      "progressing",
      widget({ conditions: [...seenAt(1, ["Stalled", "True"]).conditions, ...now(["Ready", "False"]).conditions] }),
    ],
    ["a generation in a string", "progressing NotObserved", widget({ observedGeneration: "1", phase: "Running" })],
    [
      "Available through a failed rollout",
      "stalled",
      widget(now(AVAILABLE, ["Progressing", "False", "ProgressDeadlineExceeded"])),
    ],
    ["Available while upgrading", "progressing", widget({ phase: "Upgrading", ...now(AVAILABLE) })],
    [
      "Available with too few replicas",
      "progressing",
      widget({ readyReplicas: 1, ...now(AVAILABLE) }, { replicas: 3 }),
    ],
    ["NotReady while it is created", "progressing", widget(now(["NotReady", "True", "Creating"]))],
    ["NotReady for an error", "stalled", widget(now(["NotReady", "True", "TimeoutException"]))],
    ["an error in a condition of its own", "stalled", widget(now(["Applied", "False", "ApplyFailed"]))],
    [
      "the same beside a good phase",
      "unverified",
      widget({ phase: "Running", ...now(["BackedUp", "False", "BackupFailed"]) }),
    ],
    ["an error that is denied", "ready", widget(now(["Applied", "True"], ["Error", "False", "NoError"]))],
    ["Running and not Completed", "progressing", widget({ state: "Running", ...now(["Completed", "Unknown"]) })],
    ["Complete with a failure", "stalled", widget(now(["Complete", "True", "JobFailed"]))],
    ["a sync that fails with no reason", "stalled", widget(now(["Synced", "False", undefined, "no key fits"]))],
    ["a paused sync", "suspended", widget(now(["Ready", "True"], ["Synced", "False", "ReconcilePaused"]))],
    ["an observed generation beside unknown fields", "unverified", widget({ observedGeneration: 2, healthy: false })],
    ["a CRD's defaults", "unverified", widget({ observedGeneration: -1, phase: "Pending" })],
    [
      "a default phase in a rehearsal",
      "unverified Rehearsal",
      widget({ phase: "Pending" }),
      [],
      { rehearsal: true, changed: false },
    ],
  ]);
});

describe("an ApplicationSet:", () => {
  const set = maker("argoproj.io/ApplicationSet");
  judgeEach([
    ["one that is up to date", "ready", set(conditions(["ErrorOccurred", "False"], ["ResourcesUpToDate", "True"]))],
    [
      "one whose status is of an earlier spec",
      "progressing NotObserved",
      set(conditions(["ResourcesUpToDate", "True"]), {}, { annotations: { "fairlead.dev/observed": "1" } }),
    ],
    ["one that waits to delete", "ready", set(conditions(["ResourcesUpToDate", "False", "DeletionPostponed"]))],
    ["one that waits to take over", "ready", set(conditions(["ErrorOccurred", "True", "ApplicationClaimed"]))],
    [
      "one with an error",
      "stalled Degraded",
      set(conditions(["ErrorOccurred", "True"], ["ResourcesUpToDate", "False"])),
    ],
  ]);
});
