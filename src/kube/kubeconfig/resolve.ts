/** Chooses the cluster and the credentials as kubectl does: from a kubeconfig, or else from the pod's service account. */
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { FairleadError } from "../../core/errors.ts";
import type { ConnectOptions } from "../cluster.ts";
import type { Impersonation, RestConfig } from "../rest-config.ts";
import { readNamedFile } from "./files.ts";
import { type Kubeconfig, loadKubeconfig, type NamedEntry, parseKubeconfig, type UserEntry } from "./load.ts";
import { type EnvVars, findProxy, loadServerConfig } from "./server.ts";
import { createRereadingSource, loadCredentialSource, readBearer } from "./user.ts";

/** The pod's own cluster and service account, or undefined outside a pod that has one mounted in `folder`. */
async function loadInClusterConfig(env: EnvVars, folder: string): Promise<RestConfig | undefined> {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(folder, "token");
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  if (!URL.canParse(server)) {
    throw new FairleadError("input", "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT do not make an address.");
  }
  return {
    server,
    ca: await readNamedFile(join(folder, "ca.crt"), "the cluster's certificate authority"),
    proxy: findProxy(new URL(server), env),
    namespace: env.POD_NAMESPACE || (await readFile(join(folder, "namespace"), "utf8").catch(() => "")).trim(),
    credentials: createRereadingSource(async () => ({ authorization: await readBearer(tokenFile) })),
  };
}

const REHEARSAL_EXTENSION = "fairlead.dev/rehearsal";
const MOST_NAMES_SHOWN = 10;

/** Where this machine keeps what the options leave open. */
function getHostEnvironment(): { env: EnvVars; home: string; serviceAccountFolder: string } {
  return { env: process.env, home: homedir(), serviceAccountFolder: "/var/run/secrets/kubernetes.io/serviceaccount" };
}

async function readKubeconfig(options: ConnectOptions, { env, home }: ReturnType<typeof getHostEnvironment>) {
  const listed = (env.KUBECONFIG ?? "").split(delimiter).filter((path) => path !== "");
  const defaults = listed.length > 0 ? listed : [join(home, ".kube", "config")];
  const paths = options.kubeconfig ? [options.kubeconfig] : defaults;
  const text = options.kubeconfigText;
  if (text !== undefined && options.kubeconfig) {
    throw new FairleadError("input", "Give a kubeconfig's path or its text, and not both.");
  }
  const config = text === undefined ? await loadKubeconfig(paths) : parseKubeconfig(text);
  if (options.kubeconfig && config.files.length === 0) {
    throw new FairleadError("input", `The kubeconfig ${options.kubeconfig} does not exist.`);
  }
  return { config, paths };
}

export interface KubeContext {
  readonly name: string;
  readonly server: string;
}

/** The contexts of the kubeconfig that these options name, each with the address of its cluster. */
export async function listContexts(options: ConnectOptions): Promise<KubeContext[]> {
  const { config } = await readKubeconfig(options, getHostEnvironment());
  return config.contexts.flatMap((context) => {
    // The first entry of a name is the one that counts.
    if (config.contexts.find(({ name }) => name === context.name) !== context) return [];
    const server = config.clusters.find(({ name }) => name === context.entry.cluster)?.entry.server;
    return server ? { name: context.name, server } : [];
  });
}

/** The cluster and credentials that kubectl would use, except that no configuration is an error. */
export async function loadRestConfig(options: ConnectOptions, host = getHostEnvironment()): Promise<RestConfig> {
  const { env, serviceAccountFolder } = host;
  const { config, paths } = await readKubeconfig(options, host);
  const context = options.context || config.currentContext;
  if (context && config.files.length > 0) return loadContext(config, context, options, env);
  // Someone who named a file or a context, or has contexts to choose from, does not mean the pod's own cluster.
  const mayBePod =
    !options.kubeconfig && options.kubeconfigText === undefined && !context && config.contexts.length === 0;
  const pod = mayBePod ? await loadInClusterConfig(env, serviceAccountFolder) : undefined;
  if (pod) return { ...pod, impersonate: resolveImpersonation(options, {}) };
  throw toNoContextError(config, paths);
}

function toNoContextError(config: Kubeconfig, paths: readonly string[]): FairleadError {
  if (config.contexts.length > 0) {
    const problem = `No current context is set in ${config.files.join(", ")}`;
    return new FairleadError("input", `${problem}. Choose one with --context: ${formatNames(config.contexts)}.`);
  }
  const problem =
    config.files.length > 0
      ? `there is no context in ${config.files.join(", ")}`
      : `there is no kubeconfig at ${paths.join(" or ")}`;
  return new FairleadError("input", `No cluster is configured: ${problem}. Set KUBECONFIG or pass --kubeconfig.`);
}

async function loadContext(config: Kubeconfig, name: string, options: ConnectOptions, env: EnvVars) {
  const pick = <T>(what: string, entries: readonly NamedEntry<T>[], wanted: string): NamedEntry<T> => {
    const found = entries.find((each) => each.name === wanted);
    if (found) return found;
    const problem = `There is no ${what} "${wanted}" in ${config.files.join(", ")}`;
    throw new FairleadError("input", `${problem} (${what}s: ${formatNames(entries) || "none"}).`);
  };
  const { entry: context, file } = pick("context", config.contexts, name);
  if (!context.cluster) throw new FairleadError("input", `${file}: the context "${name}" names no cluster.`);
  const cluster = pick("cluster", config.clusters, context.cluster);
  const user = context.user ? pick("user", config.users, context.user) : undefined;
  const route = await loadServerConfig(cluster, env);
  // Like kubectl, never send credentials in the clear.
  const authenticates = user && route.server.startsWith("https:");
  return {
    ...route,
    credentials: authenticates ? await loadCredentialSource(user, { entry: cluster.entry, route }, env) : undefined,
    impersonate: resolveImpersonation(options, user?.entry ?? {}),
    namespace: context.namespace ?? undefined,
    rehearsal: cluster.entry.extensions?.some((extension) => extension.name === REHEARSAL_EXTENSION),
    disableCompression: cluster.entry["disable-compression"] ?? false,
  };
}

/** Whom to impersonate. Each option replaces its own field of the kubeconfig. */
function resolveImpersonation(options: ConnectOptions, entry: UserEntry): Impersonation | undefined {
  const user = options.as || entry.as;
  const uid = options.asUid || entry["as-uid"] || undefined;
  const groups = options.asGroups?.length ? options.asGroups : (entry["as-groups"] ?? []);
  const extra = entry["as-user-extra"] ?? {};
  if (user) return { user, uid, groups, extra };
  if (!uid && groups.length === 0 && Object.keys(extra).length === 0) return undefined;
  throw new FairleadError("input", "Impersonating a group, a UID or extra fields needs a user too: pass --as.");
}

function formatNames(entries: readonly NamedEntry<unknown>[]): string {
  const names = [...new Set(entries.map(({ name }) => name))];
  const more = names.length > MOST_NAMES_SHOWN ? ` and ${names.length - MOST_NAMES_SHOWN} more` : "";
  return names.slice(0, MOST_NAMES_SHOWN).join(", ") + more;
}
