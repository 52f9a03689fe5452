/** Reaches an Application's destination from the user's machine. */
import { IN_CLUSTER } from "../../argo/api/names.ts";
import type { RegisteredCluster } from "../../argo/settings/clusters.ts";
import { blameObject, parseSettingsField } from "../../argo/settings/objects.ts";
import { FairleadError } from "../../core/errors.ts";
import { restrictToDryRuns } from "../../engine/restrict.ts";
import type { Cluster, ConnectOptions } from "../../kube/cluster.ts";
import { CLUSTER_CONFIG, parseConfigJson, parseStaticCredentials, parseTransport } from "../../kube/cluster-config.ts";
import { openCluster } from "../../kube/connect.ts";
import { hasStatus } from "../../kube/errors.ts";
import { type KubeContext, listContexts, loadRestConfig } from "../../kube/kubeconfig/resolve.ts";
import type { RestConfig } from "../../kube/rest-config.ts";
import { STAND_IN } from "./stand-ins.ts";

/** The user's connection to the cluster that has the Applications. */
export interface UserConnection {
  readonly cluster: Cluster;
  /** What `cluster` was opened from, and the options that chose it. */
  readonly access: RestConfig;
  readonly options: ConnectOptions;
  warn(message: string): void;
}

interface OpenDestination {
  readonly access: RestConfig;
  readonly cluster: Cluster;
}

const toServerKey = (server: string): string =>
  (URL.canParse(server) ? new URL(server).href : server).replace(/\/+$/, "");

/**
 * The login in a cluster's Secret. One that needs a program or a cloud's identity is refused: the program is the
 * Secret's choice, and the identity would be this machine's, sent to a server of the Secret's choice.
 */
export function parseUserAccess({ server, label, secret }: RegisteredCluster): RestConfig {
  const refuse = (why: string): FairleadError =>
    new FairleadError(
      "denied",
      `The cluster ${label} cannot be reached: ${why}. Add a context for ${server} to your kubeconfig.`,
    );
  if (!secret || secret.digest === STAND_IN) throw refuse("you may not read its Secret");
  const subject = `The cluster Secret ${secret.name}`;
  const config = blameObject(subject, () =>
    parseSettingsField(CLUSTER_CONFIG, parseConfigJson(secret.data.config), "config"),
  );
  if (config.execProviderConfig || config.awsAuthConfig) {
    throw refuse(
      `the Secret ${secret.name} logs in with a program or a cloud's identity, which is for the controller alone`,
    );
  }
  return blameObject(subject, () => ({
    ...parseTransport(server, config),
    credentials: parseStaticCredentials(config),
  }));
}

/** The clusters that one call has opened. None of them lets a write through. */
export class Destinations {
  readonly home: Cluster;
  readonly #user: UserConnection;
  readonly #signal: AbortSignal;
  readonly #open = new Map<string, Promise<OpenDestination>>();
  readonly #accounts = new Map<string, Promise<Cluster | undefined>>();
  readonly #opened: Cluster[] = [];
  #contexts: Promise<KubeContext[]> | undefined;

  constructor(user: UserConnection, signal: AbortSignal) {
    this.home = restrictToDryRuns(user.cluster);
    this.#user = user;
    this.#signal = signal;
  }

  listContexts(): Promise<KubeContext[]> {
    this.#contexts ??= listContexts(this.#user.options);
    return this.#contexts;
  }

  /** Connects as the user if the kubeconfig knows the server, and otherwise with the login in the cluster's Secret. */
  async connect(registered: RegisteredCluster): Promise<Cluster> {
    return (await this.#connect(registered)).cluster;
  }

  /** Connects as a project's service account. Undefined if that is not allowed. */
  impersonate(registered: RegisteredCluster, user: string): Promise<Cluster | undefined> {
    const key = `${registered.server} ${registered.secret?.digest} ${user}`;
    const opening = this.#accounts.get(key) ?? this.#openAs(registered, user);
    this.#accounts.set(key, opening);
    return opening;
  }

  close(): void {
    for (const cluster of this.#opened) cluster.close();
  }

  #connect(registered: RegisteredCluster): Promise<OpenDestination> {
    const key = `${registered.server} ${registered.secret?.digest}`;
    const opening = this.#open.get(key) ?? this.#choose(registered);
    this.#open.set(key, opening);
    return opening;
  }

  async #choose(registered: RegisteredCluster): Promise<OpenDestination> {
    const { access: own, options } = this.#user;
    const wanted = toServerKey(registered.server);
    if (registered.server === IN_CLUSTER || wanted === toServerKey(own.server))
      return { access: own, cluster: this.home };
    const matching = (await this.listContexts()).filter(({ server }) => toServerKey(server) === wanted);
    const context = matching.find(({ name }) => name === registered.name) ?? matching[0];
    const access = context ? await loadRestConfig({ ...options, context: context.name }) : parseUserAccess(registered);
    return { access, cluster: this.#openCluster(access) };
  }

  async #openAs(registered: RegisteredCluster, user: string): Promise<Cluster | undefined> {
    const { access, cluster: reader } = await this.#connect(registered);
    // To replace the user that `--as` names would use rights that this one may lack.
    if (access.impersonate) return undefined;
    const cluster = { ...this.#openCluster({ ...access, impersonate: { user } }), readCatalog: reader.readCatalog };
    return cluster.readVersion({ signal: this.#signal }).then(
      () => cluster,
      (error: unknown) => (hasStatus(error, 403) ? undefined : Promise.reject(error)),
    );
  }

  #openCluster(access: RestConfig): Cluster {
    const cluster = openCluster(access);
    this.#opened.push(cluster);
    return restrictToDryRuns(cluster);
  }
}
