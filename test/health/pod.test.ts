import { describe, expect, test } from "vitest";
import { UNKNOWN_VIEW } from "../../src/core/view.ts";
import { classifyPull } from "../../src/health/kinds/pod/container.ts";
import * as make from "../support/objects.ts";
import { conditions, eventsAbout, gist, judged, live, NOW, podWith, runningFor, waitingFor } from "./scenes.ts";

const IMAGE = "sandbox.invalid/web:v1";
const RESOLVE = `failed to pull and unpack image "${IMAGE}": failed to resolve reference "${IMAGE}"`;
const NOT_FOUND = `rpc error: code = NotFound desc = ${RESOLVE}: ${IMAGE}: not found`;

test.each([
  [NOT_FOUND, "ImageNotFound"],
  ["reading manifest v1 in sandbox.invalid/web: manifest unknown", "ImageNotFound"],
  [`${RESOLVE}: pull access denied, repository does not exist or may require authorization`, "ImagePullDenied"],
  [`[${NOT_FOUND}, ${RESOLVE}: failed to authorize: 401 Unauthorized]`, "ImagePullDenied"],
  ["(Mirrors also failed: [mirror.invalid/web:v1: i/o timeout]): manifest unknown", "ImagePullFailed"],
  [`${RESOLVE}: unexpected status from HEAD request: 503 Service Unavailable`, "ImagePullFailed"],
  [`${RESOLVE}: failed to do request: dial tcp: lookup sandbox.invalid: no such host`, "ImagePullFailed"],
  [`rpc error: code = NotFound desc = ${RESOLVE}: no resolve hosts: not found`, "ImagePullFailed"],
  ["code = NotFound desc = could not fetch content sha256:ab from remote: not found", "ImagePullFailed"],
  ["code = NotFound desc = failed to extract layer: content digest sha256:ab: not found", "ImagePullFailed"],
  ["something that no runtime says", "ImagePullFailed"],
])("the registry's answer %s", (message, reason) => {
  expect(classifyPull(message, IMAGE)).toBe(reason);
});

describe("a failing pull", () => {
  const failing = (options = {}) => podWith(waitingFor("ImagePullBackOff", "Back-off pulling image"), options);
  const tries = (started, failed) =>
    eventsAbout(
      failing(),
      ["Pulling", `Pulling image "${IMAGE}"`, started],
      ["Failed", `Failed to pull image "${IMAGE}": ${NOT_FOUND}`, failed],
    );

  test.each([
    ["is not conclusive after one try", failing(), tries(1, 1), { failures: 1, conclusive: false }],
    ["is conclusive after two", failing(), tries(2, 2), { failures: 2, conclusive: true }],
    [
      "is not while its pull secret is absent",
      failing({ imagePullSecrets: [{ name: "registry" }] }),
      tries(2, 2),
      { conclusive: false },
    ],
    ["is not with no events to count", failing(), [], { failures: 1, conclusive: false }],
  ])("%s", (_, pod, events, retries) => {
    expect(judged(pod, events)).toMatchObject({ state: "stalled", retries });
  });

  test("is progress while the next try runs, and not because an event was lost", () => {
    const [pulling, failed] = tries(3, 2);
    expect(gist(failing(), [failed, make.withMetadata({ resourceVersion: "9" }, pulling)])).toBe(
      "progressing Starting Pod/web",
    );
    expect(gist(failing(), [pulling, failed])).toBe("stalled ImageNotFound Pod/web");
  });
});

const env = { container: { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "db", key: "token" } } }] } };
const lacking = podWith(waitingFor("CreateContainerConfigError", 'secret "db" not found'), env);
const db = (data) => live(make.object("v1", "Secret", "db", { data }));
const creating = podWith(waitingFor("ContainerCreating"), make.mounting({ secret: { secretName: "db" } }));
const NO_SECRET = ["FailedMount", 'MountVolume.SetUp failed for volume "volume" : secret "db" not found'];
const crashed = (terminated) =>
  podWith({ ...waitingFor("CrashLoopBackOff"), restartCount: 2, lastState: { terminated } });

test.each([
  ["an invalid image name", podWith(waitingFor("InvalidImageName")), [], "failed InvalidImageName Pod/web"],
  [
    "a root image under runAsNonRoot",
    podWith(waitingFor("CreateContainerConfigError", "container has runAsNonRoot and image will run as root")),
    [],
    "failed RunsAsRoot Pod/web",
  ],
  [
    "an unknown config error",
    podWith(waitingFor("CreateContainerConfigError", "new")),
    [],
    "stalled ContainerError Pod/web",
  ],
  ["an unknown waiting reason", podWith(waitingFor("SomethingNew")), [], "stalled ContainerError Pod/web"],
  ["a missing Secret", lacking, [], "stalled ObjectMissing Secret/db"],
  ["a missing key", lacking, [db({})], "stalled KeyMissing Secret/db"],
  ["a Secret that has since come", lacking, [db({ token: "" })], "progressing RetryPending Pod/web"],
  ["a missing mounted Secret", creating, eventsAbout(creating, NO_SECRET), "stalled ObjectMissing Secret/db"],
  [
    "a mounted Secret that has since come",
    creating,
    [db({}), ...eventsAbout(creating, NO_SECRET)],
    "progressing RetryPending Pod/web",
  ],
  [
    "another mount error",
    creating,
    [db({}), ...eventsAbout(creating, ["FailedMount", "bad disk"])],
    "stalled MountFailed Pod/web",
  ],
  [
    "a block volume that cannot be mapped",
    creating,
    [db({}), ...eventsAbout(creating, ["FailedMapVolume", "bad disk"])],
    "stalled MountFailed Pod/web",
  ],
  [
    "a mount error, then a long pull",
    creating,
    eventsAbout(creating, ["FailedMount", "bad disk"], ["Pulling"]),
    "progressing Starting Pod/web",
  ],
  [
    "an attach error",
    creating,
    eventsAbout(creating, ["FailedAttachVolume", "Multi-Attach error"]),
    "stalled AttachFailed Pod/web",
  ],
  [
    "an attach that then worked",
    creating,
    eventsAbout(creating, ["FailedAttachVolume"], ["SuccessfulAttachVolume"]),
    "progressing Starting Pod/web",
  ],
  [
    "an event about an earlier pod of its name",
    creating,
    eventsAbout({ metadata: { uid: "old" } }, NO_SECRET),
    "progressing Starting Pod/web",
  ],
  [
    "a volume that its last node has yet to let go",
    creating,
    eventsAbout(creating, ["FailedAttachVolume", "Volume is already used by pod(s) old"]),
    "progressing PredecessorTerminating Pod/web",
  ],
  [
    "a volume that another pod holds",
    creating,
    [live(make.pod("old")), ...eventsAbout(creating, ["FailedAttachVolume", "Volume is already used by pod(s) old"])],
    "stalled AttachFailed Pod/web",
  ],
  ["a crash loop", crashed({ exitCode: 137, reason: "Error" }), [], "stalled CrashLoopBackOff Pod/web"],
  [
    "an exit with 0 that is restarted",
    podWith({ state: { terminated: { exitCode: 0 } } }),
    [],
    "stalled CrashLoopBackOff Pod/web",
  ],
  ["a kill for memory", crashed({ exitCode: 137, reason: "OOMKilled" }), [], "stalled OutOfMemory Pod/web"],
  ["a bad command", crashed({ exitCode: 128, reason: "StartError" }), [], "stalled CannotStart Pod/web"],
  ["a restart 5 s ago", podWith(runningFor(5, { restartCount: 1 })), [], "progressing Restarted Pod/web"],
  ["a restart 12 s ago", podWith(runningFor(12, { restartCount: 1 })), [], "ready Ready Pod/web"],
  ["a failing probe", podWith(runningFor(900, { ready: false })), [], "progressing NotReady Pod/web"],
])("a pod with %s", (_, pod, others, expected) => {
  expect(gist(pod, others)).toBe(expected);
});

test("a user who may not read Secrets still learns which one is missing", () => {
  expect(judged(lacking, [], { view: UNKNOWN_VIEW })).toMatchObject({
    state: "stalled",
    evidence: [expect.stringContaining('"db"')],
  });
});

test("a new container with no probe is ready for good only when it has settled", () => {
  expect(judged(podWith(runningFor(1)))).toMatchObject({ state: "ready", provisional: true, recheckAt: NOW + 3000 });
  expect(judged(podWith(runningFor(4))).provisional).toBe(false);
  expect(judged(podWith(runningFor(0), { container: { readinessProbe: {} } })).provisional).toBe(false);
});

describe("a pod with no node", () => {
  const refused = (message, options = {}) =>
    live(make.pod("web", options), conditions(["PodScheduled", "False", "Unschedulable", message]));
  const big = refused("0/1 nodes are available: 1 Insufficient cpu.");
  const mounting = refused(
    "pod has unbound immediate PersistentVolumeClaims.",
    make.mounting({ persistentVolumeClaim: { claimName: "data" } }),
  );
  const data = (phase) => live(make.claim("data", "fast"), { phase });

  test.each([
    ["that fits nowhere", big, [], "stalled Unschedulable Pod/web"],
    [
      "that was promised a node",
      big,
      eventsAbout(big, ["TriggeredScaleUp"], ["FailedScheduling"]),
      "progressing NodeComing Pod/web",
    ],
    [
      "whose promise was withdrawn",
      big,
      eventsAbout(big, ["Nominated"], ["FailedScheduling", "Failed to schedule pod, no type fits"]),
      "stalled Unschedulable Pod/web",
    ],
    ["whose claim is missing", mounting, [], "stalled ObjectMissing PersistentVolumeClaim/data"],
    ["whose claim's class is missing", mounting, [data("Pending")], "stalled ObjectMissing StorageClass/fast"],
    ["whose claim has since bound", mounting, [data("Bound")], "progressing RetryPending Pod/web"],
  ])("%s", (_, pod, others, expected) => {
    expect(gist(pod, others)).toBe(expected);
  });
});

test("a failed container that is never restarted has no tries to wait for, while another keeps its pod alive", () => {
  const failed = podWith({ state: { terminated: { exitCode: 1 } } }, { restartPolicy: "Never" });
  const found = judged({ ...failed, spec: { ...failed.spec, containers: [...failed.spec.containers, { name: "b" }] } });
  expect([found.state, found.retries]).toEqual(["stalled", undefined]);
});
