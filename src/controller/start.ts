import { DEFAULT_NAMESPACE } from "../application/names.ts";
import { unlessAborted } from "../cluster/abort.ts";
import type { Cluster } from "../cluster/cluster.ts";
import { findAccess } from "../cluster/kubeconfig/find-access.ts";
import { openCluster } from "../cluster/open.ts";
import { isLabel } from "../resource/app.ts";
import { FairleadError } from "../resource/errors.ts";
import { createNamespace } from "../sync/namespace.ts";
import { installCrds } from "./crds.ts";
import type { Log } from "./log.ts";
import { Lookouts } from "./lookout/lookout.ts";
import type { Controller, ControllerOptions } from "./options.ts";
import { Roster } from "./roster.ts";
import { openService } from "./service/open.ts";
import { SetRoster } from "./sets/roster.ts";
import { openSettings } from "./settings/open.ts";
import { type JoinedShare, joinShare } from "./share/join.ts";
import { openSources } from "./sources/open.ts";
import type { Push } from "./sources/sources.ts";

/** The parts of a running controller. They end in the reverse of the order in which they began. */
class Life {
  isUp = false;
  readonly stopped: Promise<void>;
  readonly #closers: (() => unknown)[] = [];
  #stopping: Promise<void> | undefined;
  #fatal: { readonly error: unknown } | undefined;
  #onStopped = (): void => {};

  constructor() {
    this.stopped = new Promise<void>((resolve) => {
      this.#onStopped = resolve;
    }).then(() => this.check());
    // A caller need not be listening.
    this.stopped.catch(() => {});
  }

  own<T extends { close(): unknown }>(part: T): T {
    this.#closers.push(() => part.close());
    return part;
  }

  check(): void {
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

function namespacesIn({ namespaces = [] }: ControllerOptions): [string, ...string[]] {
  const wrong = namespaces.find((each) => !isLabel(each));
  if (wrong !== undefined) throw new FairleadError("input", `${JSON.stringify(wrong)} is not a valid namespace.`);
  const [first = DEFAULT_NAMESPACE, ...others] = new Set(namespaces);
  return [first, ...others];
}

async function install(cluster: Cluster, namespace: string, signal: AbortSignal | undefined): Promise<void> {
  await Promise.all([installCrds(cluster, signal), createNamespace(cluster, namespace, true, signal)]);
}

async function assemble(options: ControllerOptions, life: Life): Promise<string | undefined> {
  const { signal, listen, allowLocalRepos, pollEvery } = options;
  const log: Log = options.onLog ?? (() => {});
  const namespaces = namespacesIn(options);
  const [namespace] = namespaces;
  const access = await findAccess(options);
  const cluster = life.own(openCluster(access, { onWarning: (message) => log({ level: "warn", message }) }));
  if (options.installCrds) await install(cluster, namespace, signal);

  let roster: Roster | undefined;
  let sets: SetRoster | undefined;
  const forBoth = (method: "wakeAll" | "reassign") => (): void => {
    roster?.[method]();
    sets?.[method]();
  };
  let share: JoinedShare | undefined;
  const common = { cluster, namespace, log, signal, onFatal: life.fail };
  const settings = life.own(await openSettings({ ...common, access, onChange: forBoth("wakeAll") }));
  const sources = life.own(openSources({ allowLocalRepos, pollEvery, log }));
  const onPush = (push: Push): void => {
    sources.pushed(push);
    share?.announce(push);
  };
  const serving = { cluster, listen, log, onPush, webhookSecret: settings.webhookSecret };
  const applications = () => roster?.applications() ?? [];
  const telemetry = life.own(await openService({ ...serving, applications, isReady: () => life.isUp }));
  // It leaves its share only after its workers have stopped, so that the next replica finds the locks free.
  share = life.own(await joinShare({ ...common, namespaces, onChange: forBoth("reassign"), onPush: sources.pushed }));
  const services = { ...common, settings, sources, telemetry };
  const own = life.own(new Roster({ ...services, lookouts: new Lookouts() }, share, (each) => sets?.notice(each)));
  roster = own;
  await unlessAborted(Promise.all(namespaces.map((each) => own.follow(each, life.fail))), signal);
  life.check();
  sets = life.own(new SetRoster({ ...services, applicationsIn: own.applicationsIn }, share));
  for (const each of namespaces) void sets.follow(each);
  life.isUp = true;
  log({ level: "info", message: "The controller has started.", namespaces: namespaces.join(","), url: telemetry.url });
  return telemetry.url;
}

/** Resolves once it has listed the Applications and its settings, and joined the other replicas. */
export async function startController(options: ControllerOptions = {}): Promise<Controller> {
  const life = new Life();
  try {
    return { url: await assemble(options, life), stopped: life.stopped, stop: life.stop };
  } catch (error) {
    await life.stop();
    throw error;
  }
}
