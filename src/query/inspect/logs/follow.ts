/** Follows the logs of an Application's pods, through rollouts, restarts and broken connections. */
import { onAbort, sleep } from "../../../core/abort.ts";
import { type ObjectRef, toKey } from "../../../core/identity.ts";
import type { KubeObject } from "../../../core/object.ts";
import { SECOND } from "../../../core/units.ts";
import { ignoreForbidden } from "../../../kube/cache/snapshot.ts";
import type { WatchEvent } from "../../../kube/cluster.ts";
import { PODS, SECRETS } from "../../../kube/endpoints.ts";
import type { LiveScope } from "../live-objects.ts";
import type { ApplicationLogLine, ApplicationLogOptions } from "../options.ts";
import { compareTimes } from "./lines.ts";
import { type ContainerRun, createPodTest, listRuns } from "./pods.ts";
import { describeLogFailure, LogReader } from "./reader.ts";

const RECONNECT_PAUSE = SECOND;

function listChanged(event: WatchEvent): readonly KubeObject[] {
  if (event.type === "listed") return event.items;
  return event.type === "changed" ? [event.object] : [];
}

/** It works until its scope's signal aborts. `fail` takes an error that ends it. */
export class LogFollower {
  readonly #scope: LiveScope;
  readonly #options: ApplicationLogOptions;
  readonly #fail: (error: unknown) => void;
  readonly #reader: LogReader;
  readonly #isOwn: ReturnType<typeof createPodTest>;
  #roots: ReadonlySet<string> = new Set();
  /** The latest version of every pod in the watched namespaces, by its namespace and then its name. */
  readonly #pods = new Map<string, Map<string | undefined, KubeObject>>();
  readonly #started = new Set<string>();
  readonly #watchedSecrets = new Set<string>();
  /** The runs that were there at the start. `tail` is for those, and a later one is read from its first line. */
  readonly #initial: ReadonlySet<string>;

  constructor(
    scope: LiveScope,
    options: ApplicationLogOptions,
    initial: readonly ContainerRun[],
    fail: (error: unknown) => void,
  ) {
    this.#scope = scope;
    this.#options = options;
    this.#fail = fail;
    this.#reader = new LogReader(scope);
    this.#isOwn = createPodTest(scope, options.resource);
    this.#initial = new Set(initial.map(({ id }) => id));
  }

  async prepare(): Promise<void> {
    await this.#reader.hideOwnSecrets();
  }

  /** Follows the pods of these objects. It is called again whenever the Application's status changes. */
  follow(roots: readonly ObjectRef[], namespaces: readonly string[]): void {
    const isNew = roots.some((ref) => !this.#roots.has(toKey(ref)));
    this.#roots = new Set(roots.map(toKey));
    if (isNew)
      for (const pods of this.#pods.values()) for (const pod of pods.values()) this.#attach(pod).catch(this.#fail);
    for (const namespace of namespaces) if (!this.#pods.has(namespace)) this.#watchPods(namespace).catch(this.#fail);
  }

  async #watchPods(namespace: string): Promise<void> {
    const { cluster, signal, warn } = this.#scope;
    const pods = new Map<string | undefined, KubeObject>();
    this.#pods.set(namespace, pods);
    const onEvent = (event: WatchEvent): void => {
      if (event.type === "listed") pods.clear();
      if (event.type === "deleted") pods.delete(event.object.metadata.name);
      for (const pod of listChanged(event)) {
        pods.set(pod.metadata.name, pod);
        this.#attach(pod).catch(this.#fail);
      }
    };
    await ignoreForbidden(cluster.watch({ api: PODS, namespace }, onEvent, signal));
    if (!signal.aborted) warn(`You may not watch the pods in ${namespace}, so new ones are not followed.`);
  }

  async #attach(pod: KubeObject): Promise<void> {
    const findNew = () => listRuns(pod, this.#options).filter(({ id }) => !this.#started.has(id));
    if (findNew().length === 0 || !(await this.#isOwn(pod, this.#roots))) return;
    const runs = findNew();
    for (const { id } of runs) this.#started.add(id);
    for (const ref of await this.#reader.hideSecretsOf([pod])) this.#watchSecret(ref).catch(this.#fail);
    await Promise.all(runs.map((run) => this.#stream(run)));
  }

  /** A mounted Secret changes under a running container. */
  async #watchSecret(ref: ObjectRef): Promise<void> {
    if (this.#watchedSecrets.has(toKey(ref))) return;
    this.#watchedSecrets.add(toKey(ref));
    const { cluster, signal } = this.#scope;
    const collection = { api: SECRETS, namespace: ref.namespace, fieldSelector: `metadata.name=${ref.name}` };
    await ignoreForbidden(cluster.watch(collection, (event) => this.#reader.hide(listChanged(event)), signal));
  }

  #isRunning({ id, namespace, pod }: ContainerRun): boolean {
    const latest = this.#pods.get(namespace)?.get(pod);
    return latest !== undefined && listRuns(latest, {}).some((each) => each.id === id && each.isRunning);
  }

  /** Reads one run to its end. A proxy may cut a quiet stream, which is then resumed after its last line. */
  async #stream(run: ContainerRun): Promise<void> {
    const { tail, sinceSeconds, onLine } = this.#options;
    const start = this.#initial.has(run.id) ? { tailLines: tail, sinceSeconds } : {};
    let last: ApplicationLogLine | undefined;
    for (;;) {
      const sinceTime = last?.time;
      const failure = await this.#reader.read(run, { follow: true, ...(sinceTime ? { sinceTime } : start) }, (line) => {
        if (sinceTime && compareTimes(line.time, sinceTime) <= 0) return;
        last = line;
        onLine(line);
      });
      if (failure?.code === "denied") throw failure;
      if (failure) this.#scope.warn(describeLogFailure(run, failure));
      await sleep(RECONNECT_PAUSE, this.#scope.signal);
      // With no timestamps there is no telling where to go on.
      if (!this.#isRunning(run) || (last && !last.time)) return;
    }
  }
}

/** Resolves with the signal's reason. */
export function waitForAbort(signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve) => onAbort(signal, resolve));
}
