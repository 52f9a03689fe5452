import { describe, expect } from "vitest";
import { diagnose, expectRecovered, WEB } from "../diagnosis/diagnose.ts";
import { daemonSet, statefulSet } from "../diagnosis/workloads.ts";
import { reportOn } from "../support/app.ts";
import { configMap, deployment, job, secret } from "../support/objects.ts";
import { awaitPassing, listPods, PATIENT, SHORT, test, UNHURRIED } from "./fixture.ts";
import { container, fromSecret, HAS_TEST_REGISTRY, PROBE, server, sidecar } from "./workloads.ts";

const web = (main: object, spec: object = {}) => deployment("web", { containers: [main], ...spec });
const migration = (tag: string, pod: object = {}, spec: object = {}) =>
  job("migrate", { containers: [container("main", `migrate:${tag}`)], ...pod }, spec);

interface Failure {
  readonly of: string;
  readonly objects: readonly { kind: string; metadata: { name?: string } }[];
  readonly reason: string;
  /** The kinds from the first object down to the root cause. */
  readonly chain?: string;
  readonly says: RegExp;
  /** Whether the cause quotes the log of a crash. */
  readonly logs?: boolean;
  readonly needsRegistry?: boolean;
}

const FAILURES: readonly Failure[] = [
  {
    of: "an image that the registry lacks",
    objects: [web(server("missing"))],
    reason: "ImageNotFound",
    says: /cannot pull \S+: the registry does not have it.*Fix: push the image/s,
  },
  {
    of: "a registry that refuses access",
    objects: [web(server("denied"))],
    reason: "ImagePullDenied",
    says: /the registry refuses access/,
    needsRegistry: true,
  },
  {
    of: "a registry that is down",
    objects: [web(server("flaky-600"))],
    reason: "ImagePullFailed",
    says: /503 Service Unavailable/,
    needsRegistry: true,
  },
  {
    of: "a malformed image name",
    objects: [web(server("Not Valid"))],
    reason: "InvalidImageName",
    says: /invalid reference format/,
  },
  {
    of: "an image that runs as root where none may",
    objects: [web(server("root"), { securityContext: { runAsNonRoot: true } })],
    reason: "RunsAsRoot",
    says: /may not run container main.*image will run as root/s,
  },
  {
    of: "a crash loop",
    objects: [web(server("crash"))],
    reason: "CrashLoopBackOff",
    says: /has container main crashing.*Exit code 1 \(Error\)/s,
    logs: true,
  },
  {
    of: "a command that does not exist",
    objects: [web(server("noexec"))],
    reason: "CannotStart",
    says: /cannot start container main.*executable file not found/s,
  },
  {
    of: "a startup probe that never passes",
    objects: [web(server("unready", { startupProbe: { ...PROBE, failureThreshold: 2 } }))],
    reason: "CrashLoopBackOff",
    says: /has container main (exiting|crashing).*Startup probe failed/s,
  },
  {
    of: "a variable from a missing Secret",
    objects: [web(server("v1", { env: [fromSecret("PASSWORD", "db", "password")] }))],
    reason: "ObjectMissing",
    chain: "Deployment > Pod > Secret",
    says: /cannot start container main.*Secret\/db does not exist/s,
  },
  {
    of: "a variable from a missing key",
    objects: [web(server("v1", { env: [fromSecret("PASSWORD", "db", "password")] })), secret("db", { user: "u" })],
    reason: "KeyMissing",
    chain: "Deployment > Pod > Secret",
    says: /Secret\/db has no key password/,
  },
  {
    of: "a volume from a missing ConfigMap",
    objects: [
      web(server("v1", { volumeMounts: [{ name: "files", mountPath: "/files" }] }), {
        volumes: [{ name: "files", configMap: { name: "settings" } }],
      }),
    ],
    reason: "ObjectMissing",
    chain: "Deployment > Pod > ConfigMap",
    says: /cannot mount a volume.*ConfigMap\/settings does not exist/s,
  },
  {
    of: "an init container that crashes",
    objects: [web(server("v1"), { initContainers: [container("prepare", "init:crash")] })],
    reason: "CrashLoopBackOff",
    says: /has init container prepare crashing/s,
    logs: true,
  },
  {
    of: "a sidecar whose image is missing",
    objects: [web(server("v1"), { initContainers: [sidecar("missing")] })],
    reason: "ImageNotFound",
    says: /cannot pull \S+ for sidecar container proxy: /,
  },
  {
    of: "a Job that fails",
    objects: [migration("crash")],
    reason: "JobFailed",
    chain: "Job > Pod",
    says: /BackoffLimitExceeded.*has a failed container, main.*Exit code 1/s,
    logs: true,
  },
  {
    of: "a Job that fails beside a sidecar",
    objects: [migration("crash", { initContainers: [sidecar("v1")] })],
    reason: "JobFailed",
    chain: "Job > Pod",
    says: /has a failed container, main/,
  },
  {
    of: "a Job whose init container fails",
    objects: [migration("v1", { initContainers: [container("prepare", "init:crash")] })],
    reason: "JobFailed",
    chain: "Job > Pod",
    says: /has a failed init container, prepare/,
  },
];

describe.concurrent("a sync fails with the cause", () => {
  test.for(FAILURES)(
    "of $of",
    async ({ objects, reason, chain = "Deployment > Pod", says, logs, needsRegistry }, { app, skip }) => {
      skip(needsRegistry === true && !HAS_TEST_REGISTRY, "it needs the tests' registry");
      const [{ kind, metadata }] = objects;
      const found = await diagnose(app, `${kind}/${metadata.name}`, objects, SHORT);
      expect(found, found.text).toMatchObject({ outcome: "failed", reason, chain });
      expect(found.text).toMatch(says);
      // A run does not wait for a node that is slow to give a log, so this asks until it has.
      if (logs) await awaitPassing(async () => expect(JSON.stringify(await app.status())).toMatch(/log: [^"]*fatal: /));
    },
  );
});

describe.concurrent("a sync waits", () => {
  test("for a container that is never ready, and names its probe", async ({ app }) => {
    const stop = new AbortController();
    const running = app.trySync([web(server("unready"))], { ...SHORT, signal: stop.signal });
    await awaitPassing(() => {
      const { state, reason, waitsOn = [] } = app.told(WEB).at(-1)?.verdict ?? {};
      expect([state, reason]).toEqual(["progressing", "NotReady"]);
      expect(waitsOn[0]?.evidence?.join()).toMatch(/^Readiness probe failed: HTTP probe failed with statuscode/);
    });
    stop.abort();
    expect((await running).outcome).toBe("interrupted");
  });

  test("for a container that crashes at first", async ({ app }) => {
    const result = await app.sync([web(server("crash-5"))], PATIENT);
    expect(reportOn(result, WEB)?.verdict?.state).toBe("ready");
    const [pod] = await listPods(app);
    expect(pod.status?.containerStatuses?.[0].restartCount).toBeGreaterThan(0);
  });

  test.for([
    ["an image that is pushed late", "late-5", "ImageNotFound"],
    ["a registry that comes back", "flaky-5", "ImagePullFailed"],
  ])("for %s", async ([, tag, reason], { app, skip }) => {
    skip(!HAS_TEST_REGISTRY, "it needs the tests' registry");
    expectRecovered(app, await app.sync([web(server(tag))], PATIENT), WEB, reason);
  });

  test("for a ConfigMap that someone else makes", async ({ app }) => {
    const running = app.sync([web(server("v1", { envFrom: [{ configMapRef: { name: "settings" } }] }))], PATIENT);
    const shown = awaitPassing(() => expect(app.told(WEB).at(-1)?.verdict?.reason).toBe("ObjectMissing"));
    const [result] = await Promise.all([running, shown.then(() => app.create(configMap("settings")))]);
    expectRecovered(app, result, WEB, "ObjectMissing");
  });
});

describe.concurrent("a sync sees no error", () => {
  const expectNoError = ({ events }: { events: readonly object[] }) =>
    expect(JSON.stringify(events)).not.toMatch(/"state":"(stalled|failed)"/);

  test.for([
    ["Deployment", deployment],
    ["StatefulSet", statefulSet],
    ["DaemonSet", daemonSet],
  ] as const)("in a %s and its update, after which only the new pods are ready", async ([, workload], { app }) => {
    for (const release of ["one", "two"]) {
      const main = server("v1", { env: [{ name: "RELEASE", value: release }] });
      const initContainers = [container("prepare", "init:v1"), sidecar("v1")];
      await app.sync([workload("web", { initContainers, containers: [main] })], UNHURRIED);
      expectNoError(app);
      const staying = (await listPods(app)).filter(({ metadata }) => !metadata.deletionTimestamp);
      expect(new Set(staying.map(({ spec }) => spec?.containers[0].env?.[0].value))).toEqual(new Set([release]));
    }
  });

  test("in a Job whose sidecar is stopped at its end", async ({ app }) => {
    const result = await app.sync([migration("v1", { initContainers: [sidecar("v1")] })], SHORT);
    expect(reportOn(result, "Job/migrate")?.verdict?.reason).toBe("Completed");
    expectNoError(app);
  });
});
