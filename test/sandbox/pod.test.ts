import { describe, expect, it } from "vitest";
import { answerLogRequest } from "../../src/sandbox/node/kubelet.ts";
import { container, podWith, rehearse } from "./rehearse.ts";

const server = (tag: string, fields?: object) => podWith({ containers: [container(tag, fields)] });
const task = (tag: string, restartPolicy = "Never") => podWith({ restartPolicy, containers: [container(tag)] });

describe("a server's first 12 seconds", () => {
  it.each([
    ["v1", "0 Running ready"],
    ["slow-5", "0 Running unready | 5 Running ready"],
    ["unready", "0 Running unready"],
    ["root", "0 Running ready"],
    ["late-5", "0 Pending ErrImagePull | 1 Pending ImagePullBackOff | 10 Running ready"],
    [
      "denied",
      "0 Pending ErrImagePull | 1 Pending ImagePullBackOff | 10 Pending ErrImagePull | 11 Pending ImagePullBackOff",
    ],
    ["crash-8", "0 Running Error | 0 Running Error#1 | 1 Running CrashLoopBackOff#1 | 10 Running ready#2"],
    [
      "brief",
      "0 Running ready | 1 Running Error | 1 Running ready#1 | 2 Running Error#1 | 3 Running CrashLoopBackOff#1 | 12 Running ready#2",
    ],
  ])("%s", (tag, story) => {
    expect(rehearse(server(tag), { seconds: 12 }).story.join(" | ")).toBe(story);
  });
});

describe("a task", () => {
  it.each([
    ["v1", "Never", "0 Running ready | 0.1 Running Completed | 0.1 Succeeded Completed"],
    ["slow-5", "Never", "0 Running ready | 5 Running Completed | 5 Succeeded Completed"],
    ["crash", "Never", "0 Running Error | 0 Failed Error"],
    ["oom", "Never", "0 Running OOMKilled | 0 Failed OOMKilled"],
    ["noexec", "Never", "0 Running StartError | 0 Failed StartError"],
    [
      "crash-5",
      "OnFailure",
      "0 Running Error | 0 Running Error#1 | 1 Running CrashLoopBackOff#1 | 10 Running ready#2 | 10.1 Running Completed#2 | 10.1 Succeeded Completed#2",
    ],
  ])("%s under %s", (tag, policy, story) => {
    expect(rehearse(task(tag, policy)).story.join(" | ")).toBe(story);
  });

  it("succeeds in a later pod of the same Job once the crashes are over", () => {
    const milestones = new Map();
    const attempt = (uid: string, owner: string, from: number) => {
      const pod = podWith(task("crash-5").spec ?? {}, { uid, ownerReferences: [{ uid: owner }] });
      return rehearse(pod, { milestones, from }).status.phase;
    };
    expect([attempt("a", "job", 0), attempt("b", "job", 10), attempt("c", "other", 10)]).toEqual([
      "Failed",
      "Succeeded",
      "Failed",
    ]);
  });

  it("fails at its deadline", () => {
    const { status, story } = rehearse(podWith({ ...task("slow-9").spec, activeDeadlineSeconds: 3 }));
    expect(story.at(-1)).toBe("3 Failed Error");
    expect(status.reason).toBe("DeadlineExceeded");
  });
});

describe("back-off", () => {
  it("doubles between pulls, up to five minutes", () => {
    expect(rehearse(server("missing"), { seconds: 1000 }).secondsOf("Pulling")).toEqual([
      0, 10, 30, 70, 150, 310, 610, 910,
    ]);
  });

  it("spares the first restart", () => {
    const { secondsOf, main } = rehearse(server("oom"), { seconds: 100 });
    expect(secondsOf("Started")).toEqual([0, 0, 10, 30, 70]);
    expect(main?.state?.waiting?.message).toBe("back-off 1m20s restarting failed container=main pod=web_shop(u1)");
    expect(main?.lastState?.terminated).toMatchObject({ reason: "OOMKilled", exitCode: 137 });
  });

  it("is scaled, while the seconds in a tag are not", () => {
    expect(rehearse(server("flaky-5"), { backoffScale: 0.1 }).secondsOf("Pulling")).toEqual([0, 1, 3, 7]);
  });

  it("gives the pull's error as its cause", () => {
    const image = "sandbox.invalid/web:missing";
    expect(rehearse(server("missing"), { seconds: 2 }).main?.state?.waiting?.message).toBe(
      `Back-off pulling image "${image}": ErrImagePull: rpc error: code = NotFound desc = failed to pull and unpack image "${image}": failed to resolve reference "${image}": ${image}: not found`,
    );
  });
});

describe("a container that cannot start", () => {
  const env = (valueFrom: object) => ({ env: [{ name: "A", valueFrom }] });
  const config = () => ({ "Secret/db": { data: ["user"] }, "ConfigMap/app": { binaryData: ["logo"] } });
  const CONFIG_ERROR = "CreateContainerConfigError";

  it.each([
    ["v1", { image: "Web" }, "InvalidImageName", "repository name (library/Web) must be lowercase"],
    ["v1", { imagePullPolicy: "Never" }, "ErrImageNeverPull", "is not present with pull policy of Never"],
    ["flaky-9", {}, "ErrImagePull", "/v2/web/manifests/flaky-9: 503 Service Unavailable"],
    ["noexec", { command: ["serve"] }, "RunContainerError", 'exec: "serve": executable file not found in $PATH'],
    ["root", { securityContext: { runAsNonRoot: true } }, CONFIG_ERROR, "image will run as root"],
    ["v1", { securityContext: { runAsNonRoot: true, runAsUser: 0 } }, CONFIG_ERROR, "breaks non-root policy"],
    ["v1", { envFrom: [{ secretRef: { name: "no" } }] }, CONFIG_ERROR, 'secret "no" not found'],
    ["v1", env({ configMapKeyRef: { name: "no", key: "a" } }), CONFIG_ERROR, 'configmap "no" not found'],
    ["v1", env({ secretKeyRef: { name: "db", key: "pw" } }), CONFIG_ERROR, "couldn't find key pw in Secret shop/db"],
    ["v1", env({ configMapKeyRef: { name: "app", key: "logo" } }), CONFIG_ERROR, "key logo in ConfigMap shop/app"],
  ])("%s with %j is %s", (tag, fields, reason, message) => {
    const { main, warnings } = rehearse(server(tag, fields), { seconds: 0, config });
    expect(main?.state?.waiting).toEqual({ reason, message: expect.stringContaining(message) });
    expect(warnings).toContainEqual(expect.stringContaining(message));
  });

  it.each([
    ["v1", env({ secretKeyRef: { name: "no", key: "a", optional: true } })],
    ["v1", env({ secretKeyRef: { name: "db", key: "user" } })],
    ["root", { securityContext: { runAsNonRoot: true, runAsUser: 1000 } }],
    ["v1", { image: "preloaded:dev", imagePullPolicy: "Never" }],
    ["v1", { image: "example.com/web:crash" }],
  ])("is not %s with %j", (tag, fields) => {
    expect(rehearse(server(tag, fields), { config }).story).toEqual(["0 Running ready"]);
  });

  it("starts at the retry after its Secret arrives", () => {
    const pod = server("v1", { envFrom: [{ secretRef: { name: "db" } }] });
    const { story } = rehearse(pod, { config: (second) => (second > 7 ? config() : {}) });
    expect(story).toEqual([`0 Pending ${CONFIG_ERROR}`, "10 Running ready"]);
  });
});

describe("volumes", () => {
  const mounting = (volume: object) =>
    podWith({ containers: [container("v1", { volumeMounts: [{ name: "v" }] })], volumes: [{ name: "v", ...volume }] });
  const config = () => ({ "Secret/db": {}, "ConfigMap/app": {} });

  it.each([
    [{ secret: { secretName: "no" } }, 'secret "no" not found'],
    [{ secret: { secretName: "db", items: [{ key: "k" }] } }, "references non-existent secret key: k"],
    [{ configMap: { name: "app", items: [{ key: "k" }] } }, "configmap references non-existent config key: k"],
    [
      { projected: { sources: [{ secret: { name: "a" } }, { configMap: { name: "b" } }] } },
      '[secret "a" not found, configmap "b" not found]',
    ],
  ])("%j fails to mount", (volume, cause) => {
    const { story, warnings } = rehearse(mounting(volume), { config });
    expect(story).toEqual(["0 Pending ContainerCreating"]);
    expect(warnings).toEqual([`FailedMount: MountVolume.SetUp failed for volume "v" : ${cause}`]);
  });

  it("are tried again with a back-off of their own", () => {
    const pod = mounting({ secret: { secretName: "db" } });
    const { story, secondsOf } = rehearse(pod, { config: (second) => (second > 4 ? config() : {}) });
    expect(secondsOf("FailedMount")).toEqual([0, 0.5, 1.5, 3.5]);
    expect(story.at(-1)).toBe("7.5 Running ready");
  });

  it("hold nothing up when optional or unused", () => {
    const unused = podWith({ containers: [container("v1")], volumes: [{ name: "v", secret: { secretName: "no" } }] });
    expect(rehearse(unused).story).toEqual(["0 Running ready"]);
    expect(rehearse(mounting({ configMap: { name: "no", optional: true } })).story).toEqual(["0 Running ready"]);
  });
});

describe("init containers", () => {
  const init = (tag: string) => container(tag, { name: "init" });
  const sidecar = container("v1", { name: "proxy", restartPolicy: "Always" });

  it("run in order, and a sidecar ends with its task", () => {
    expect(rehearse(podWith({ ...task("v1").spec, initContainers: [sidecar, init("slow-2")] })).story).toEqual([
      "0 Pending ready,PodInitializing,PodInitializing",
      "0 Pending ready,unready,PodInitializing",
      "2 Pending ready,Completed,PodInitializing",
      "2 Running ready,Completed,ready",
      "2.1 Running ready,Completed,Completed",
      "2.1 Running Completed,Completed,Completed",
      "2.1 Succeeded Completed,Completed,Completed",
    ]);
  });

  it("keep a pod Pending while they crash", () => {
    const { story, status, events } = rehearse(
      podWith({ containers: [container("v1")], initContainers: [init("crash")] }),
    );
    expect(story.at(-1)).toBe("11 Pending CrashLoopBackOff#2,PodInitializing");
    expect(status.conditions).toContainEqual(
      expect.objectContaining({ type: "Initialized", message: "containers with incomplete status: [init]" }),
    );
    expect(events.at(-1)).toMatchObject({ reason: "BackOff", fieldPath: "spec.initContainers{init}" });
  });

  it("fail a pod that never restarts", () => {
    const pod = podWith({ ...task("v1").spec, initContainers: [init("crash")] });
    expect(rehearse(pod).story).toEqual(["0 Pending Error,PodInitializing", "0 Failed Error,PodInitializing"]);
  });
});

describe("a change to a live pod", () => {
  const deleted = (pod: ReturnType<typeof podWith>) => podWith(pod.spec ?? {}, { deletionTimestamp: "soon" });

  it.each([
    ["a new image restarts it", server("v1"), server("v2"), "5 Running ready#1"],
    ["a mended image ends the back-off", server("missing"), server("v2"), "5 Running ready"],
    ["a bad image stops it", server("v1"), server("missing"), "5 Running ErrImagePull"],
    ["deletion ends a server cleanly", server("v1"), deleted(server("v1")), "5 Succeeded Completed"],
    ["deletion fails a task", task("slow-9"), deleted(task("slow-9")), "5 Failed Error"],
    ["deletion ends a crash loop", server("crash"), deleted(server("crash")), "5 Failed Error#1"],
  ])("%s", (_, pod, to, last) => {
    expect(rehearse(pod, { seconds: 5, change: { at: 5, to } }).story.at(-1)).toBe(last);
  });
});

describe("readiness", () => {
  it("fails at each period of the probe", () => {
    const { secondsOf, warnings } = rehearse(server("unready", { readinessProbe: { httpGet: {}, periodSeconds: 8 } }));
    expect(secondsOf("Unhealthy")).toEqual([0, 8, 16]);
    expect(warnings).toEqual(["Unhealthy: Readiness probe failed: HTTP probe failed with statuscode: 503"]);
  });

  it.each([
    ["livenessProbe", "Liveness", "0 Running ready | 7 Running Completed | 7 Running ready#1"],
    ["startupProbe", "Startup", "0 Running unready | 7 Running Completed | 7 Running unready#1"],
  ])("is cut short by a %s that reaches its threshold", (key, name, expected) => {
    const probe = { httpGet: {}, initialDelaySeconds: 1, periodSeconds: 2, failureThreshold: 3 };
    const { story, warnings } = rehearse(server("unready", { [key]: probe }), { seconds: 8 });
    expect(story.join(" | ")).toBe(expected);
    expect(warnings).toEqual([`Unhealthy: ${name} probe failed: HTTP probe failed with statuscode: 503`]);
  });

  it("waits for a gate, and keeps the time of its last transition", () => {
    const gated = podWith({ containers: [container("v1")], readinessGates: [{ conditionType: "lb" }] });
    const conditionsAt = (seconds: number) => {
      const to = { ...gated, status: { conditions: [{ type: "lb", status: "True" }] } };
      return rehearse(gated, { seconds, change: { at: 5, to } }).status.conditions;
    };
    expect(conditionsAt(4)).toContainEqual(
      expect.objectContaining({ type: "Ready", reason: "ReadinessGatesNotReady" }),
    );
    expect(conditionsAt(5)?.slice(2, 4)).toMatchObject([
      { type: "Ready", status: "True", lastTransitionTime: "1970-01-01T00:00:05Z" },
      { type: "ContainersReady", status: "True", lastTransitionTime: "1970-01-01T00:00:00Z" },
    ]);
  });
});

it("only warns of an absent pull secret", () => {
  const { story, warnings } = rehearse(podWith({ containers: [container("v1")], imagePullSecrets: [{ name: "key" }] }));
  expect(story).toEqual(["0 Running ready"]);
  expect(warnings).toEqual([expect.stringMatching(/^FailedToRetrieveImagePullSecret: .* secrets \(key\)/)]);
});

it.each([
  ["crash", false, 200, "[simulated] fatal: exiting with status 1\n"],
  ["crash-5", true, 200, "[simulated] fatal: exiting with status 1\n"],
  ["v1", true, 400, 'previous terminated container "main" in pod "web" not found'],
  ["missing", false, 400, 'container "main" in pod "web" is waiting to start: trying and failing to pull image'],
])("answers for the log of %s (previous: %s)", (tag, previous, status, text) => {
  const request = { namespace: "shop", pod: "web", container: "main", previous, tailLines: 1 };
  expect(answerLogRequest(request, rehearse(server(tag)).life.containers.main)).toEqual({ status, text });
});
