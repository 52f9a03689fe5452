/** The logs of an Application's pods. */
import type { Application } from "../../../argo/api/application.ts";
import { APPLICATIONS } from "../../../argo/api/names.ts";
import { withChildAbort } from "../../../core/abort.ts";
import { FairleadError } from "../../../core/errors.ts";
import { toKey } from "../../../core/identity.ts";
import { getText } from "../../../core/json.ts";
import { Limiter } from "../../../core/limiter.ts";
import type { KubeObject } from "../../../core/object.ts";
import { LONGEST_TIMER, SECOND } from "../../../core/units.ts";
import { ignoreForbidden } from "../../../kube/cache/snapshot.ts";
import type { Cluster, WatchEvent } from "../../../kube/cluster.ts";
import { PODS } from "../../../kube/endpoints.ts";
import { readApplication, toApplication } from "../../applications.ts";
import type { UserConnection } from "../destinations.ts";
import { withInspector } from "../inspector.ts";
import type { LiveScope } from "../live-objects.ts";
import type { ApplicationLogLine, ApplicationLogOptions } from "../options.ts";
import { LogFollower, waitForAbort } from "./follow.ts";
import { compareTimes, compileLogFilter, TIMESTAMP } from "./lines.ts";
import { createPodTest, listContainerNames, listRoots, listRuns } from "./pods.ts";
import { describeLogFailure, LogReader } from "./reader.ts";

const AT_ONCE = 8;
/** How long after `untilTime` the lines from before it get to arrive. */
const LATE_LINES = SECOND;
const TIME_IS_UP = Symbol("untilTime");

function checkOptions({ tail, sinceSeconds, untilTime }: ApplicationLogOptions): void {
  const isBelow = (value: number | undefined, least: number) =>
    value !== undefined && !(Number.isInteger(value) && value >= least);
  if (isBelow(tail, 0)) throw new FairleadError("input", "tail must be a whole number, and not negative.");
  if (isBelow(sinceSeconds, 1)) throw new FairleadError("input", "sinceSeconds must be a whole number above 0.");
  if (
    untilTime !== undefined &&
    (TIMESTAMP.exec(untilTime)?.[0] !== untilTime || Number.isNaN(Date.parse(untilTime)))
  ) {
    throw new FairleadError("input", `${JSON.stringify(untilTime)} is not a time such as 2030-01-31T12:00:00Z.`);
  }
}

/** The Application's objects that its project allows, and the namespaces in which their pods may be. */
function locateRoots(application: Application, { forbids }: LiveScope, { resource }: ApplicationLogOptions) {
  const roots = listRoots(application).filter((ref) => !forbids(ref));
  const all = [getText(application, "spec", "destination", "namespace"), ...roots.map((ref) => ref.namespace)];
  const namespaces = [...new Set(all)].flatMap((each) => each || []);
  return { roots, namespaces: namespaces.filter((each) => each === (resource?.namespace || each)) };
}

async function listPods(scope: LiveScope, options: ApplicationLogOptions): Promise<KubeObject[]> {
  const { application, cluster, signal, warn } = scope;
  const { roots, namespaces } = locateRoots(application, scope, options);
  const lists = await Promise.all(
    namespaces.map((namespace) => ignoreForbidden(cluster.list({ api: PODS, namespace }, { signal }))),
  );
  const denied = namespaces.filter((_, index) => !lists[index]);
  const denial = `You may not list the pods in ${denied.join(", ")}.`;
  if (denied.length > 0 && denied.length === namespaces.length) throw new FairleadError("denied", denial);
  if (denied.length > 0) warn(denial);
  const [isOwn, keys] = [createPodTest(scope, options.resource), new Set(roots.map(toKey))];
  const all = lists.flatMap((list) => list?.items ?? []);
  return (await Promise.all(all.map(async (pod) => ((await isOwn(pod, keys)) ? [pod] : [])))).flat();
}

function checkContainer(pods: readonly KubeObject[], container: string | undefined): void {
  const names = [...new Set(pods.flatMap(listContainerNames))];
  if (!container || pods.length === 0 || names.includes(container)) return;
  throw new FairleadError("input", `No pod has a container ${container}. They have ${names.join(", ")}.`);
}

/** Reads every log to its end, and gives the lines in the order of their times. */
async function readLogs(scope: LiveScope, pods: readonly KubeObject[], options: ApplicationLogOptions): Promise<void> {
  const { previous, tail: tailLines, sinceSeconds } = options;
  const runs = pods.flatMap((pod) => listRuns(pod, options));
  if (runs.length === 0) return scope.warn(`No container has ${previous ? "been restarted" : "started"}.`);
  const reader = new LogReader(scope);
  await Promise.all([reader.hideOwnSecrets(), reader.hideSecretsOf(pods)]);
  const limit = new Limiter(AT_ONCE);
  const readings = runs.map(async (run) => {
    const lines: ApplicationLogLine[] = [];
    const error = await limit.add(() =>
      reader.read(run, { previous, tailLines, sinceSeconds }, (line) => lines.push(line)),
    );
    return { lines, failure: error && new FairleadError(error.code, describeLogFailure(run, error)) };
  });
  const logs = await Promise.all(readings);
  const merged = logs.flatMap(({ lines }) => lines);
  if (logs.length > 1) merged.sort((one, other) => compareTimes(one.time, other.time));
  for (const line of merged) options.onLine(line);
  const failures = logs.flatMap(({ failure }) => failure ?? []);
  if (failures.length === logs.length) throw failures[0];
  for (const { message } of failures) scope.warn(message);
}

function followLogs(
  home: Cluster | undefined,
  given: LiveScope,
  pods: readonly KubeObject[],
  options: ApplicationLogOptions,
) {
  return withChildAbort([given.signal], async (controller) => {
    const { signal } = controller;
    const scope = { ...given, signal };
    const fail = (error: unknown): void => controller.abort(error);
    const follower = new LogFollower(
      scope,
      options,
      pods.flatMap((pod) => listRuns(pod, options)),
      fail,
    );
    const follow = (application: Application): void => {
      const { roots, namespaces } = locateRoots(application, scope, options);
      follower.follow(roots, namespaces);
    };
    await follower.prepare();
    follow(scope.application);
    // A sync may add workloads and hooks.
    const { name, namespace } = scope.application.metadata;
    const onEvent = (event: WatchEvent): void => {
      const latest = event.type === "listed" ? event.items[0] : event.type === "changed" && event.object;
      if (latest) follow(toApplication(latest));
    };
    const collection = { api: APPLICATIONS, namespace, fieldSelector: `metadata.name=${name}` };
    if (home) ignoreForbidden(home.watch(collection, onEvent, signal)).catch(fail);
    const left = Date.parse(options.untilTime ?? "") + LATE_LINES - scope.cluster.now();
    const timer = left < LONGEST_TIMER ? setTimeout(() => controller.abort(TIME_IS_UP), left) : undefined;
    const reason = await waitForAbort(signal);
    clearTimeout(timer);
    if (reason !== TIME_IS_UP) throw reason;
  });
}

/** `home` has the Application, whose later versions are followed too. */
export async function streamLogs(scope: LiveScope, given: ApplicationLogOptions, home?: Cluster): Promise<void> {
  checkOptions(given);
  const { untilTime } = given;
  const matches = compileLogFilter(given);
  const onLine = (line: ApplicationLogLine): void => {
    if (matches(line.text) && !(untilTime && compareTimes(line.time, untilTime) > 0)) given.onLine(line);
  };
  const options = { ...given, onLine };
  const pods = await listPods(scope, options);
  checkContainer(pods, options.container);
  const isOver = options.previous || Date.parse(untilTime ?? "") <= scope.cluster.now();
  const such = Object.values(options.resource ?? {}).some(Boolean) ? "such " : "";
  const absence = `The ${home ? "Application" : "app"} ${scope.application.metadata.name} has no ${such}pod`;
  if (options.follow && !isOver) {
    if (pods.length === 0) scope.warn(`${absence} yet.`);
    return followLogs(home, scope, pods, options);
  }
  if (pods.length === 0) throw new FairleadError("failed", `${absence}.`);
  return readLogs(scope, pods, options);
}

export async function streamApplicationLogs(
  user: UserConnection,
  options: ApplicationLogOptions & { readonly signal: AbortSignal },
): Promise<void> {
  checkOptions(options);
  const { signal } = options;
  const application = await readApplication(user.cluster, options);
  return withInspector(user, application, signal, async (inspector) => {
    const scope = { application, ...(await inspector.openDestination(application)), signal, warn: inspector.warn };
    return streamLogs(scope, options, user.cluster);
  });
}
