import { describe, expect, test } from "vitest";
import * as make from "../support/objects.ts";
import { conditions, eventsAbout, judged, live, runningFor, waitingFor } from "./scenes.ts";

const exited = (exitCode: number, reason = "Error") => ({ state: { terminated: { exitCode, reason } } });
const UP = runningFor(60);
const READS_SECRET = { envFrom: [{ secretRef: { name: "db" } }] };

/** A pod with the container `main`, and a second one called `extra` in this role. */
function podOfTwo(role: string, extra: object, main: object, spec: object = {}, fields: object = {}) {
  const second = { name: "extra", image: "extra:1", ...fields };
  const statusOf = (name: string, status: object) => ({ name, restartCount: 0, ...status });
  const base = make.pod("web", { nodeName: "node", ...spec });
  const status = { phase: "Running", containerStatuses: [statusOf("main", main)], ...conditions(["Ready", "False"]) };
  if (role === "container") {
    const containerStatuses = [...status.containerStatuses, statusOf("extra", extra)];
    const containers = [...base.spec.containers, second];
    return live({ ...base, spec: { ...base.spec, containers } }, { ...status, containerStatuses });
  }
  const initContainers = [{ ...second, ...(role === "sidecar container" && { restartPolicy: "Always" }) }];
  const initContainerStatuses = [statusOf("extra", extra)];
  return live({ ...base, spec: { ...base.spec, initContainers } }, { ...status, initContainerStatuses });
}

describe.for(["container", "init container", "sidecar container"])("a cause names the %s", (role) => {
  const main = role === "container" ? UP : waitingFor("PodInitializing");

  test.for([
    ["ImageNotFound", waitingFor("ErrImagePull", "code = NotFound")],
    ["InvalidImageName", waitingFor("InvalidImageName")],
    ["ImageNotOnNode", waitingFor("ErrImageNeverPull")],
    ["RunsAsRoot", waitingFor("CreateContainerConfigError", "image will run as root")],
    ["RetryPending", waitingFor("CreateContainerConfigError", 'secret "db" not found')],
    ["ObjectMissing", waitingFor("CreateContainerConfigError", 'secret "db" not found'), READS_SECRET],
    ["ObjectMissing", waitingFor("CreateContainerConfigError", 'secrets "db" not found'), READS_SECRET],
    ["ContainerError", waitingFor("CreateContainerError")],
    ["CannotStart", waitingFor("RunContainerError")],
    ["CrashLoopBackOff", exited(1)],
    ["OutOfMemory", exited(137, "OOMKilled")],
    ["Restarted", runningFor(1, { restartCount: 1 })],
  ])("in %s", ([reason, status, fields]) => {
    const found = judged(podOfTwo(role, status, main, {}, fields));
    expect(found).toMatchObject({ reason, message: expect.stringContaining(`${role} extra`) });
  });

  test("whose image is being pulled", () => {
    const pod = podOfTwo(role, waitingFor("ContainerCreating"), main);
    expect(judged(pod, eventsAbout(pod, ["Pulling", "Pulling extra:1"]))).toMatchObject({
      message: `is starting ${role} extra`,
      evidence: ["Pulling: Pulling extra:1"],
    });
  });

  test("that mounts a volume which fails", () => {
    const creating = waitingFor("ContainerCreating");
    const pod = podOfTwo(role, creating, creating, {}, { volumeMounts: [{ name: "v" }] });
    const events = eventsAbout(pod, ["FailedMount", 'MountVolume.SetUp failed for volume "v" : broken']);
    expect(judged(pod, events).message).toBe(`cannot mount a volume for ${role} extra`);
  });
});

test("a missing Secret is laid to each container that reads it, and to no other", () => {
  const lacking = waitingFor("CreateContainerConfigError", 'secret "db" not found');
  const messageOf = (spec: object) => judged(podOfTwo("container", lacking, lacking, spec, READS_SECRET)).message;
  expect(messageOf({})).toBe("cannot start container extra");
  expect(messageOf({ container: READS_SECRET })).toBe("cannot start container main and container extra");
});

describe("a pod that runs to an end", () => {
  const NEVER = { restartPolicy: "Never" };
  const DONE = exited(0, "Completed");
  const unstarted = runningFor(5, { ready: false, started: false });

  test.for([
    ["container", UP, DONE, "is running container extra"],
    ["sidecar container", unstarted, waitingFor("PodInitializing"), "runs sidecar container extra, which is not ready"],
    ["sidecar container", UP, DONE, "is ending and stops sidecar container extra"],
    ["sidecar container", exited(143), DONE, "is ending"],
    ["sidecar container", exited(143), exited(1), "is ending"],
    ["init container", exited(1), waitingFor("PodInitializing"), "is ending"],
  ])("says what it waits for, with no error (%#)", ([role, extra, main, message]) => {
    expect(judged(podOfTwo(role, extra, main, NEVER))).toMatchObject({ state: "progressing", message });
  });
});
