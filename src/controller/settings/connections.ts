/** Opens the clusters that Secrets register, and keeps each open until its Secret changes. */

import { IN_CLUSTER } from "../../argo/api/names.ts";
import type { RegisteredCluster } from "../../argo/settings/clusters.ts";
import { blameObject, parseSettingsField, type SettingsObject } from "../../argo/settings/objects.ts";
import type { DestinationCluster } from "../../argo/settings/types.ts";
import type { Cluster } from "../../kube/cluster.ts";
import {
  CLUSTER_CONFIG,
  type ClusterConfig,
  createConfigError,
  parseConfigJson,
  parseStaticCredentials,
  parseTransport,
} from "../../kube/cluster-config.ts";
import { createExecSource } from "../../kube/kubeconfig/exec-plugin.ts";
import type { CredentialSource, RestConfig, ServerConfig } from "../../kube/rest-config.ts";
import type { Log } from "../options.ts";
import { parseAuthArgs } from "./cloud/request.ts";
import { createCloudSource, isBuiltInCommand } from "./cloud/source.ts";
import { openUnattended, shareLogin } from "./login.ts";

/**
 * The client configuration in a cluster's Secret. It is `own` itself if the Secret names the controller's cluster and
 * no other login.
 */
export function parseClusterSecret(server: string, secret: SettingsObject, own: RestConfig): RestConfig {
  const config = parseSettingsField(CLUSTER_CONFIG, parseConfigJson(secret.data.config), "config");
  const route = server === IN_CLUSTER ? own : parseTransport(server, config);
  // As in Argo CD, the controller's own cluster needs no login to AWS.
  const aws = route === own ? undefined : config.awsAuthConfig;
  const credentials = aws ? parseAwsAuth(aws) : parseCredentials(config, route, secret.name);
  if (route === own) return credentials ? shareLogin({ ...own, credentials, impersonate: undefined }) : own;
  return shareLogin({ ...route, credentials, disableCompression: config.disableCompression });
}

function parseAwsAuth({
  clusterName,
  roleARN,
  profile,
}: NonNullable<ClusterConfig["awsAuthConfig"]>): CredentialSource {
  if (!clusterName) throw createConfigError("config.awsAuthConfig needs a clusterName");
  return createCloudSource({ cloud: "aws", clusterName, roleARN, profile }, process.env);
}

function parseCredentials(config: ClusterConfig, route: ServerConfig, name: string): CredentialSource | undefined {
  const { execProviderConfig: exec } = config;
  if (exec && isBuiltInCommand(exec.command, process.env)) {
    return createCloudSource(parseAuthArgs(exec.args ?? []), { ...process.env, ...exec.env });
  }
  if (exec) {
    const env = Object.entries(exec.env ?? {}).map(([name, value]) => ({ name, value }));
    const plugin = { name, file: "config.execProviderConfig", entry: { ...exec, env, interactiveMode: "Never" } };
    const extensions = [{ name: "client.authentication.k8s.io/exec", extension: exec.config }];
    return createExecSource(plugin, { entry: { extensions }, route }, process.env);
  }
  return parseStaticCredentials(config);
}

interface OpenCluster {
  readonly access: RestConfig;
  readonly reader: Cluster;
  /** The clients that write, by the user that they impersonate. */
  readonly writers: Map<string, Cluster>;
}

/** The clusters that are open: one for each Secret in use, and one for each account on it. */
export class ClusterConnections {
  readonly #own: OpenCluster;
  readonly #log: Log;
  /** The open connections, and how often each has been closed, by the digest of a Secret. */
  readonly #open = new Map<string, OpenCluster>();
  readonly #closings = new Map<string, number>();

  constructor(access: RestConfig, cluster: Cluster, log: Log) {
    this.#own = { access, reader: cluster, writers: new Map() };
    this.#log = log;
  }

  /**
   * Connects to a cluster, as `user` if one is given. The identity changes whenever the target does, even if a Secret
   * is edited and put back.
   */
  connect(
    { server, secret }: RegisteredCluster,
    user: string | undefined,
  ): { target: DestinationCluster; identity: unknown } {
    const connection = secret ? this.#connect(server, secret) : this.#own;
    const { reader } = connection;
    const writer = user === undefined ? reader : this.#impersonate(connection, user);
    const identity = [server, user, secret?.digest, secret && this.#closings.get(secret.digest)];
    return { target: { server, reader, writer }, identity };
  }

  /** Closes the clusters whose Secrets have changed or gone. */
  keepOnly(secrets: readonly SettingsObject[]): void {
    const current = new Set(secrets.map(({ digest }) => digest));
    for (const [digest, connection] of this.#open) {
      if (current.has(digest)) continue;
      this.#open.delete(digest);
      if (connection === this.#own) continue;
      this.#closings.set(digest, (this.#closings.get(digest) ?? 0) + 1);
      for (const cluster of [connection.reader, ...connection.writers.values()]) cluster.close();
    }
  }

  /** Closes every cluster but the controller's own. */
  close(): void {
    this.keepOnly([]);
    for (const writer of this.#own.writers.values()) writer.close();
  }

  #connect(server: string, secret: SettingsObject): OpenCluster {
    const known = this.#open.get(secret.digest);
    if (known) return known;
    const access = blameObject(`The cluster Secret ${secret.name}`, () =>
      parseClusterSecret(server, secret, this.#own.access),
    );
    const connection =
      access === this.#own.access ? this.#own : { access, reader: this.#openCluster(access), writers: new Map() };
    this.#open.set(secret.digest, connection);
    return connection;
  }

  #impersonate({ access, reader, writers }: OpenCluster, user: string): Cluster {
    // Discovery is the same for every account, and a project may have one for each of a thousand namespaces.
    const writer = writers.get(user) ?? {
      ...this.#openCluster({ ...access, impersonate: { user } }),
      readCatalog: reader.readCatalog,
    };
    writers.set(user, writer);
    return writer;
  }

  #openCluster(access: RestConfig): Cluster {
    return openUnattended(access, (entry) => this.#log({ ...entry, server: access.server }));
  }
}
