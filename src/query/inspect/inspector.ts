/** Sees Applications from the user's machine as their controller does: with its settings, and on their destinations. */
import { type Application, withoutSources } from "../../argo/api/application.ts";
import { APPLICATIONS, PROJECTS } from "../../argo/api/names.ts";
import { createOwnershipIndex, type OwnershipIndex } from "../../argo/ownership.ts";
import { type ResolvedApplication, resolveApplication } from "../../argo/resolve.ts";
import type { RegisteredCluster } from "../../argo/settings/clusters.ts";
import { CONFIG_MAP } from "../../argo/settings/config.ts";
import { type ClusterConnector, createProjectResolver, type SettingsSnapshot } from "../../argo/settings/resolve.ts";
import type { ProjectContext } from "../../argo/settings/types.ts";
import { isRunByFairlead } from "../../argo/status/summary.ts";
import { buildSyncTarget } from "../../argo/target.ts";
import { formatApp } from "../../core/app.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";
import { toApplication } from "../applications.ts";
import type { Destination } from "../why/explanation.ts";
import { Destinations, type UserConnection } from "./destinations.ts";
import { type ReadSettings, readSettings, readSettingsObjects } from "./settings.ts";
import { buildStandInClusters, buildStandInProject, buildStandInRepositories, getProjectName } from "./stand-ins.ts";

export interface InspectorOptions {
  /** The controller's first namespace. */
  readonly namespace: string;
  /**
   * Whether what is rendered is untrusted, as a pull request is. A limit that the user may not read or take on is then
   * an error, where otherwise it is a warning and does not apply.
   */
  readonly isStrict?: boolean;
  /** For a caller that keeps these from one call to the next. */
  readonly destinations?: Destinations;
  readonly settings?: ReadSettings;
  readonly signal: AbortSignal;
}

/** One Application, ready for the engine. Nothing that it holds can write. */
export interface InspectedApplication {
  readonly application: Application;
  readonly resolved: ResolvedApplication;
  readonly target: SyncTarget;
}

/** A destination that is chosen, and not yet connected to. */
interface ChosenDestination {
  readonly server: string;
  readonly cluster: RegisteredCluster;
  readonly user: string | undefined;
}

const CHOOSER: ClusterConnector<ChosenDestination> = {
  connect: (cluster, user) => ({ target: { server: cluster.server, cluster, user }, identity: [cluster.server, user] }),
};

/** Where the controller of an Application keeps its settings. */
export function getControllerNamespace({ metadata, status }: Application): string {
  return getText(status, "controllerNamespace") || metadata.namespace;
}

export class ApplicationInspector {
  readonly #options: InspectorOptions;
  readonly #user: UserConnection;
  readonly #destinations: Destinations;
  readonly #warned = new Set<string>();
  readonly #applications = new Map<string, Promise<Application[]>>();
  #settings: Promise<ReadSettings> | undefined;

  constructor(user: UserConnection, options: InspectorOptions) {
    this.#options = options;
    this.#user = user;
    this.#destinations = options.destinations ?? new Destinations(user, options.signal);
    this.#settings = options.settings && Promise.resolve(options.settings);
  }

  /** Passes each warning on once. */
  readonly warn = (message: string): void => {
    if (!this.#warned.has(message)) this.#user.warn(message);
    this.#warned.add(message);
  };

  /** Resolves an Application, which need not be in the cluster, and connects to its destination. */
  async open(application: Application): Promise<InspectedApplication> {
    const { namespace } = this.#options;
    const { denied } = await this.#readSettings();
    if (denied.has("config")) {
      this.#doWithout(
        `read ${CONFIG_MAP} in ${namespace}`,
        "its ignore rules, exclusions and build options are left out",
      );
    }
    const snapshot = await this.#completeSettings(application);
    const chosen = resolveApplication(application, { resolveProject: createProjectResolver(snapshot, CHOOSER) });
    const { server, cluster, user } = chosen.projectContext.target;
    const reader = await this.#destinations.connect(cluster);
    const writer = user === undefined ? reader : await this.#destinations.impersonate(cluster, user);
    if (!writer) this.#doWithout(`act as ${user}, as the project does`, "your own rights are used");
    const projectContext = { ...chosen.projectContext, target: { server, reader, writer: writer ?? reader } };
    const resolved = { ...chosen, projectContext };
    const ownership = await this.#readOwnership(application, snapshot);
    const home = {
      cluster: this.#openRecords(application),
      namespace,
      ownership,
      catalogAge: Number.POSITIVE_INFINITY,
    };
    return { application, resolved, target: buildSyncTarget(resolved, home) };
  }

  /** Connects to the destination alone, for reading what is there. That needs no source to be valid. */
  async openDestination(application: Application): Promise<Destination & Pick<ProjectContext, "forbids">> {
    const bare = withoutSources(application);
    const { target, forbids, config } = createProjectResolver(await this.#completeSettings(bare), CHOOSER)(bare);
    return { cluster: await this.#destinations.connect(target.cluster), forbids, healthCheck: config.healthCheck };
  }

  /** The Applications of a namespace, read once. There are none where the user may not list them. */
  listApplications(namespace: string): Promise<Application[]> {
    const list = () =>
      this.#destinations.home.list({ api: APPLICATIONS, namespace }, { signal: this.#options.signal }).then(
        ({ items }) => items.map(toApplication),
        (error: unknown) => (hasStatus(error, 403, 404) ? [] : Promise.reject(error)),
      );
    const listing = this.#applications.get(namespace) ?? list();
    this.#applications.set(namespace, listing);
    return listing;
  }

  /** Whether the user may not read the Secrets of clusters and repositories, which can allow what a project does not. */
  async lacksSecrets(): Promise<boolean> {
    return (await this.#readSettings()).denied.has("secrets");
  }

  close(): void {
    this.#destinations.close();
  }

  #readSettings(): Promise<ReadSettings> {
    this.#settings ??= readSettings(this.#destinations.home, this.#options.namespace, this.#options.signal);
    return this.#settings;
  }

  #doWithout(right: string, outcome: string): void {
    if (this.#options.isStrict) throw new FairleadError("denied", `You may not ${right}.`);
    this.warn(`You may not ${right}, so ${outcome}.`);
  }

  /** The settings, with stand-ins for those that the user may not read. */
  async #completeSettings(application: Application): Promise<SettingsSnapshot> {
    const { snapshot, denied } = await this.#readSettings();
    const projects = denied.has("projects") ? await this.#readProject(application) : snapshot.projects;
    if (!denied.has("secrets")) return { ...snapshot, projects };
    const clusters = buildStandInClusters(application, await this.#destinations.listContexts());
    const repositories = this.#options.isStrict ? [] : buildStandInRepositories(application);
    return { ...snapshot, projects, secrets: [...clusters, ...repositories] };
  }

  /** Reads one project by its name, which a user who may not list them often may. */
  async #readProject(application: Application) {
    const { namespace, signal } = this.#options;
    const name = getProjectName(application);
    const found = await readSettingsObjects(this.#destinations.home, { api: PROJECTS, name }, namespace, signal);
    if (!found) this.#doWithout(`read the AppProject ${name} in ${namespace}`, "its limits are not checked");
    return found ?? [buildStandInProject(application)];
  }

  async #readOwnership({ metadata }: Application, snapshot: SettingsSnapshot): Promise<OwnershipIndex> {
    const namespaces = [...new Set([this.#options.namespace, metadata.namespace])];
    const all = (await Promise.all(namespaces.map((each) => this.listApplications(each)))).flat();
    // Of a namespace that could not be listed, no Application is known to have gone.
    const listed = new Set(all.map((each) => each.metadata.namespace));
    const byName = new Map(all.map((each) => [formatApp(each.metadata), each]));
    return createOwnershipIndex(byName, listed, createProjectResolver(snapshot, CHOOSER));
  }

  /** The cluster with the Application's record. To a user who may not read that, there is none. */
  #openRecords(application: Application): Cluster {
    const { home } = this.#destinations;
    const get: Cluster["get"] = (address, options) =>
      home.get(address, options).catch((error: unknown) => {
        if (!hasStatus(error, 403)) throw error;
        const outcome = "so a chart's random values may show as changes";
        if (isRunByFairlead(application))
          this.warn(`You may not read the records in ${address.namespace}, ${outcome}.`);
        return undefined;
      });
    return { ...home, get };
  }
}

/** Runs `use` with an inspector for the controller of this Application. */
export async function withInspector<T>(
  user: UserConnection,
  application: Application,
  signal: AbortSignal,
  use: (inspector: ApplicationInspector) => Promise<T>,
): Promise<T> {
  const inspector = new ApplicationInspector(user, { namespace: getControllerNamespace(application), signal });
  try {
    return await use(inspector);
  } finally {
    inspector.close();
  }
}
