/** Watches the settings in the controller's first namespace. */
import { parseNotificationConfig } from "../../argo/notifications/config.ts";
import { type ArgoCdConfigState, findWebhookSecret, loadConfigOrKeepLast } from "../../argo/settings/config.ts";
import { resolveGeneratorAccess } from "../../argo/settings/generator-access.ts";
import {
  findUnstoredKeys,
  INSTALLATION_SECRET,
  type InstallationState,
  mergeInstallation,
} from "../../argo/settings/installation.ts";
import { type SettingsData, type SettingsObject, toSettingsObject } from "../../argo/settings/objects.ts";
import { parseAppSetConfig } from "../../argo/settings/parameters.ts";
import { BUILT_IN_DEFAULT } from "../../argo/settings/projects.ts";
import { createPauseTest, createProjectResolver, type SettingsSnapshot } from "../../argo/settings/resolve.ts";
import { collectSettings, mapSettingsSelectors, type SettingsName } from "../../argo/settings/selectors.ts";
import { describeUnusedKeys } from "../../argo/settings/sops-keys.ts";
import type { ControllerSettings } from "../../argo/settings/types.ts";
import { WEBHOOK_HOSTS } from "../../argo/settings/webhooks.ts";
import { raceAbort } from "../../core/abort.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { getText, isEmpty, toJson } from "../../core/json.ts";
import { Informer, type InformerWatch } from "../../kube/cache/informer.ts";
import type { Cluster, Collection } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { RestConfig } from "../../kube/rest-config.ts";
import type { Log } from "../options.ts";
import { ReconcileLoop } from "../runtime/reconcile-loop.ts";
import { ClusterConnections } from "./connections.ts";
import { chooseInstallationId, storeInstallation } from "./installation.ts";

export interface LiveSettingsOptions {
  /**
   * The controller's own client configuration, and the cluster that was opened from it. Closing the settings leaves
   * that open.
   */
  readonly access: RestConfig;
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly log: Log;
  /** Whether it only follows what a controller stores, as the server does. */
  readonly isReadOnly?: boolean;
  /**
   * The callbacks for a change and for a lost watch. Neither is called before the settings are open, or after they are
   * closed.
   */
  readonly onChange: () => void;
  readonly onFatal: (error: unknown) => void;
  /** Gives up the start. It does not close settings that are open. */
  readonly signal?: AbortSignal;
}

/** Starts to watch the settings, and resolves once everything has been listed. */
export async function openSettings(options: LiveSettingsOptions): Promise<ControllerSettings> {
  const settings = new LiveSettings(options);
  try {
    await settings.start();
    return settings;
  } catch (error) {
    settings.close();
    if (!hasStatus(error, 404)) throw error;
    throw new FairleadError("failed", "The cluster has no AppProject CRD. Add it with --install-crds.", {
      cause: error,
    });
  }
}

interface SettingsWatch extends InformerWatch {
  /** The objects, in the order of their names. */
  entries(): SettingsObject[];
}

const toFingerprint = ({ digest, labels, annotations }: SettingsObject) => toJson([digest, labels, annotations]);

/** Keeps a collection of settings in memory. It calls `onChange` only when something that is kept of them changes. */
function watchSettings(
  cluster: Cluster,
  collection: Collection,
  onChange: () => void,
  signal: AbortSignal,
): SettingsWatch {
  const informer = new Informer({
    transform: toSettingsObject,
    getKey: ({ metadata }) => metadata.name ?? "",
    isSame: (before, after) => toFingerprint(before) === toFingerprint(after),
    onChange: ({ deleted, updated }) => deleted.length + updated.length > 0 && onChange(),
  });
  const entries = () => informer.values().sort((one, other) => (one.name < other.name ? -1 : 1));
  return { ...informer.watch(cluster, collection, signal), entries };
}

function getData(single: SettingsWatch): SettingsData {
  return single.entries()[0]?.data ?? {};
}

class LiveSettings implements ControllerSettings {
  generation = 0;
  readonly #options: LiveSettingsOptions;
  readonly #connections: ClusterConnections;
  readonly #closing = new AbortController();
  readonly #watches: Readonly<Record<SettingsName, SettingsWatch>>;
  /** The settings in force. It is defined while they are open. */
  #current:
    | ({ readonly snapshot: SettingsSnapshot } & Pick<ControllerSettings, "resolveProject" | "isPaused">)
    | undefined;
  /** The parsed `argocd-cm`, with the digest of the `argocd-cm` that it was read from. */
  #argoCdConfig: ArgoCdConfigState & { readonly from?: string } = {};
  /** The same for `argocd-notifications-cm`. */
  #notifications = { config: parseNotificationConfig({}, {}), from: "" };
  #installation: InstallationState = { id: "", hadDefaultProject: false };
  /** Stores the installation's state, and tries again until that works. */
  readonly #saver: ReconcileLoop;
  #problems: readonly string[] = [];
  #isStale = false;
  #isReading = true;

  constructor(options: LiveSettingsOptions) {
    const { access, cluster, namespace, log } = options;
    this.#options = options;
    this.#connections = new ClusterConnections(access, cluster, log);
    this.#saver = new ReconcileLoop({
      reconcile: async () => {
        if (this.#current) await storeInstallation(cluster, namespace, this.#installation, this.#saver.signal);
        return undefined;
      },
      now: () => cluster.now(),
      onError: (error) =>
        log({ level: "warn", message: `The Secret ${INSTALLATION_SECRET} could not be written: ${getMessage(error)}` }),
    });
    this.#watches = mapSettingsSelectors((collection) =>
      watchSettings(cluster, { ...collection, namespace }, () => this.#markStale(), this.#closing.signal),
    );
  }

  async start(): Promise<void> {
    const watches = Object.values(this.#watches);
    const ended = Promise.all(watches.map((each) => each.ended));
    await raceAbort(Promise.race([Promise.all(watches.map((each) => each.listed)), ended]), this.#options.signal);
    if (!this.#options.isReadOnly) await raceAbort(this.#identify(), this.#options.signal);
    await this.#read();
    this.#isReading = false;
    ended.catch((error) => this.#fail(error));
    if (this.#isStale) this.#markStale();
  }

  readonly resolveProject: ControllerSettings["resolveProject"] = (application) =>
    this.#requireOpen().resolveProject(application);

  readonly isPaused: ControllerSettings["isPaused"] = (application) => this.#requireOpen().isPaused(application);

  readonly getGeneratorAccess: ControllerSettings["getGeneratorAccess"] = (namespace, project) =>
    resolveGeneratorAccess(this.#requireOpen().snapshot, namespace, project);

  readonly getAppSetConfig: ControllerSettings["getAppSetConfig"] = () =>
    parseAppSetConfig(getData(this.#watches.parameters));

  readonly getNotificationSettings: ControllerSettings["getNotificationSettings"] = ({ spec }) => {
    const name = getText(spec, "project") || BUILT_IN_DEFAULT.name;
    const project = this.#requireOpen().snapshot.projects.find((each) => each.name === name);
    return { config: this.#notifications.config, project };
  };

  readonly webhookSecret: ControllerSettings["webhookSecret"] = (host) => this.#findWebhookSecret(host).secret;

  close(): void {
    this.#current = undefined;
    this.#closing.abort();
    void this.#saver.close();
    this.#connections.close();
  }

  /** Agrees with the other replicas on an ID, before anything is stamped with it. */
  async #identify(): Promise<void> {
    const { cluster, namespace } = this.#options;
    const { signal } = this.#closing;
    const id = getData(this.#watches.installation).id?.trim() || (await chooseInstallationId(cluster, signal));
    const known = { id, hadDefaultProject: this.#hasDefaultProject() };
    this.#installation = await storeInstallation(cluster, namespace, known, signal);
  }

  #hasDefaultProject(): boolean {
    return this.#watches.projects.entries().some(({ name }) => name === BUILT_IN_DEFAULT.name);
  }

  #updateInstallation(): InstallationState | undefined {
    const stored = getData(this.#watches.installation);
    const hadDefaultProject = this.#installation.hadDefaultProject || this.#hasDefaultProject();
    this.#installation = mergeInstallation(stored, { ...this.#installation, hadDefaultProject });
    if (this.#options.isReadOnly) return this.#installation.id ? this.#installation : undefined;
    if (!isEmpty(findUnstoredKeys(stored, this.#installation))) this.#saver.enqueue();
    return this.#installation;
  }

  #requireOpen() {
    if (!this.#current) throw new FairleadError("failed", "The controller has stopped.");
    return this.#current;
  }

  #findWebhookSecret(host: string) {
    return findWebhookSecret(host, getData(this.#watches.mainSecret), this.#watches.referable.entries());
  }

  #fail(error: unknown): void {
    if (this.#current) this.#options.onFatal(error);
  }

  #markStale(): void {
    this.#isStale = true;
    if (!this.#isReading) this.#catchUp().catch((error) => this.#fail(error));
  }

  async #catchUp(): Promise<void> {
    this.#isReading = true;
    while (this.#isStale) {
      // Changes that arrive together are told once.
      await new Promise(setImmediate);
      await this.#read();
      if (this.#current) this.#options.onChange();
    }
    this.#isReading = false;
  }

  async #read(): Promise<void> {
    const { config } = this.#watches;
    this.#isStale = false;
    const from = config.entries()[0]?.digest ?? "absent";
    if (from !== this.#argoCdConfig.from)
      this.#argoCdConfig = { ...(await loadConfigOrKeepLast(getData(config), this.#argoCdConfig.argoCdConfig)), from };
    if (this.#closing.signal.aborted) return;
    this.#readNotifications();
    const snapshot: SettingsSnapshot = {
      ...this.#argoCdConfig,
      ...collectSettings((name) => this.#watches[name].entries()),
      namespace: this.#options.namespace,
      installation: this.#updateInstallation(),
    };
    this.#current = {
      snapshot,
      resolveProject: createProjectResolver(snapshot, this.#connections),
      isPaused: createPauseTest(snapshot),
    };
    this.generation++;
    this.#connections.keepOnly(snapshot.secrets);
    this.#logNew(
      [snapshot, ...WEBHOOK_HOSTS.map((host) => this.#findWebhookSecret(host))]
        .flatMap((each) => each.problem ?? [])
        .concat(describeUnusedKeys(snapshot.sopsSecrets ?? []))
        .concat(this.#notifications.config.problems.map(({ message }) => message)),
    );
  }

  #readNotifications(): void {
    const { notifications, notificationsSecret, authorities } = this.#watches;
    const from = [notifications, notificationsSecret, authorities].map((each) => each.entries()[0]?.digest).join();
    if (from === this.#notifications.from) return;
    const config = parseNotificationConfig(getData(notifications), getData(notificationsSecret), getData(authorities));
    this.#notifications = { config, from };
  }

  #logNew(problems: readonly string[]): void {
    for (const message of problems) {
      if (!this.#problems.includes(message)) this.#options.log({ level: "error", message });
    }
    this.#problems = problems;
  }
}
