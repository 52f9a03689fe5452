import { DEFAULT_NAMESPACE } from "../argo/api/names.ts";
import { raceAbort, sleep } from "../core/abort.ts";
import { isDnsLabel } from "../core/app.ts";
import { FairleadError, getMessage } from "../core/errors.ts";
import { createNamespace } from "../engine/tasks/namespace.ts";
import type { Cluster } from "../kube/cluster.ts";
import { loadRestConfig } from "../kube/kubeconfig/resolve.ts";
import { pingRenderServer } from "../source/workspace/render-server.ts";
import { ApplicationController } from "./application/controller.ts";
import { ApplicationSetController } from "./applicationset/controller.ts";
import { ClusterCaches } from "./cache/cluster-cache.ts";
import { installCrds } from "./install/crds.ts";
import { Dispatcher } from "./notifications/dispatcher.ts";
import type { Controller, ControllerOptions, Log } from "./options.ts";
import { ProjectFinalizer } from "./project/finalizer.ts";
import { openRepoService } from "./repo/service.ts";
import type { PushEvent } from "./repo/types.ts";
import { ApplicationIndex, createPollRequester } from "./runtime/application-index.ts";
import { BackgroundQueue } from "./runtime/background-queue.ts";
import { openUnattended, shareLogin } from "./settings/login.ts";
import { openSettings } from "./settings/settings.ts";
import { type JoinedShard, joinShard } from "./sharding/shard.ts";
import { openTelemetry } from "./telemetry/telemetry.ts";

/** The parts of a running controller. They end in the reverse of the order in which they began. */
class Manager {
  isUp = false;
  readonly stopped: Promise<void>;
  readonly #closers: (() => unknown)[] = [];
  #stopping: Promise<void> | undefined;
  #fatal: { readonly error: unknown } | undefined;
  #onStopped = (): void => {};

  constructor() {
    this.stopped = new Promise<void>((resolve) => {
      this.#onStopped = resolve;
    }).then(() => this.throwIfFailed());
    // A caller need not be listening.
    this.stopped.catch(() => {});
  }

  add<T extends { close(): unknown }>(part: T): T {
    this.#closers.push(() => part.close());
    return part;
  }

  throwIfFailed(): void {
    if (this.#fatal) throw this.#fatal.error;
  }

  readonly fail = (error: unknown): void => {
    this.#fatal ??= { error };
    if (this.isUp) void this.stop();
  };

  readonly stop = (): Promise<void> => {
    this.isUp = false;
    this.#stopping ??= this.#closeAll();
    return this.#stopping;
  };

  async #closeAll(): Promise<void> {
    for (const close of this.#closers.toReversed()) await Promise.resolve().then(close).catch(this.fail);
    this.#onStopped();
  }
}

export function parseNamespaces({ namespaces = [] }: Pick<ControllerOptions, "namespaces">): [string, ...string[]] {
  const wrong = namespaces.find((each) => !isDnsLabel(each));
  if (wrong !== undefined) throw new FairleadError("input", `${JSON.stringify(wrong)} is not a valid namespace.`);
  const [first = DEFAULT_NAMESPACE, ...others] = new Set(namespaces);
  return [first, ...others];
}

async function installPrerequisites(
  cluster: Cluster,
  namespace: string,
  signal: AbortSignal | undefined,
): Promise<void> {
  await Promise.all([installCrds(cluster, signal), createNamespace(cluster, namespace, true, signal)]);
}

const PING_INTERVAL = 200;

/** Waits for a render server, so that a replica takes no Applications that it cannot render. */
async function waitForRenderServer(folder: string, log: Log, signal = new AbortController().signal): Promise<void> {
  for (let tries = 0; ; tries++) {
    try {
      return await pingRenderServer(folder, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (tries === 0) log({ level: "info", message: `${getMessage(error)} The controller waits for it.` });
    }
    await sleep(PING_INTERVAL, signal);
  }
}

async function startComponents(options: ControllerOptions, manager: Manager): Promise<string | undefined> {
  const { signal, listen, allowLocalRepos, pollEvery, renderServer, pluginSockets } = options;
  const log: Log = options.onLog ?? (() => {});
  const namespaces = parseNamespaces(options);
  const [namespace] = namespaces;
  const access = shareLogin(await loadRestConfig(options));
  const cluster = manager.add(openUnattended(access, log));
  if (options.installCrds) await installPrerequisites(cluster, namespace, signal);

  let applicationController: ApplicationController | undefined;
  let sets: ApplicationSetController | undefined;
  let dispatcher: Dispatcher | undefined;
  const reassign = (): void => {
    for (const each of [applicationController, sets, dispatcher]) each?.reassign();
  };
  let index: ApplicationIndex | undefined;
  const onSettingsChange = (): void => {
    index?.notify();
    for (const each of [applicationController, sets]) each?.enqueueAll();
    dispatcher?.retry();
  };
  let shard: JoinedShard | undefined;
  const common = { cluster, namespace, log, signal, onFatal: manager.fail };
  const settings = manager.add(await openSettings({ ...common, access, onChange: onSettingsChange }));
  const sources = manager.add(openRepoService({ allowLocalRepos, pollEvery, renderServer, pluginSockets, log }));
  const takePush = (push: PushEvent): void => {
    sources.onPush(push);
    sets?.onPush(push);
  };
  const onPush = (push: PushEvent): void => {
    takePush(push);
    shard?.announce(push);
  };
  const serving = { cluster, listen, log, onPush, webhookSecret: settings.webhookSecret };
  const applications = () => applicationController?.applications() ?? [];
  const telemetry = manager.add(await openTelemetry({ ...serving, applications, isReady: () => manager.isUp }));
  if (renderServer !== undefined) await waitForRenderServer(renderServer, log, signal);
  const caches = manager.add(new ClusterCaches(cluster));
  // It leaves its shard only after its reconcilers have stopped, so that the next replica finds the locks free.
  shard = manager.add(await joinShard({ ...common, namespaces, onChange: reassign, onPush: takePush }));
  const onAwaited = createPollRequester(shard, onPush, sources.resolveCommit);
  index = new ApplicationIndex({ namespaces, settings, resolve: sources.resolveCommit, onAwaited });
  const services = { ...common, settings, sources, telemetry, index, caches, background: new BackgroundQueue() };
  dispatcher = manager.add(new Dispatcher(services, shard));
  const own = manager.add(
    new ApplicationController(services, shard, (application, isDeleted) => {
      sets?.onApplicationChange(application);
      dispatcher?.onApplicationChange(application, isDeleted);
    }),
  );
  applicationController = own;
  await raceAbort(Promise.all(namespaces.map((each) => own.watch(each, manager.fail))), signal);
  manager.throwIfFailed();
  sets = manager.add(new ApplicationSetController(services, shard));
  for (const each of namespaces) void sets.watch(each);
  manager.add(new ProjectFinalizer(services, manager.fail));
  manager.isUp = true;
  log({ level: "info", message: "The controller has started.", namespaces: namespaces.join(","), url: telemetry.url });
  return telemetry.url;
}

/** Starts a controller, and resolves once it has listed the Applications and settings and joined the other replicas. */
export async function startController(options: ControllerOptions = {}): Promise<Controller> {
  const manager = new Manager();
  try {
    return { url: await startComponents(options, manager), stopped: manager.stopped, stop: manager.stop };
  } catch (error) {
    await manager.stop();
    throw error;
  }
}
