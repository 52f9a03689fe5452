import { PROJECTS } from "../../application/names.ts";
import { unlessAborted } from "../../cluster/abort.ts";
import type { Access } from "../../cluster/access.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import type { Cluster, Collection } from "../../cluster/cluster.ts";
import { FairleadError } from "../../resource/errors.ts";
import { readLuaBinary } from "../../source/lua-binary.ts";
import type { Log } from "../log.ts";
import { chartersOf, type Snapshot } from "./charter.ts";
import { CONFIG_MAP, type CompileScripts, readPolicy } from "./config.ts";
import { Connections } from "./connections.ts";
import { type Data, SECRET_TYPE } from "./entry.ts";
import { type Mirror, mirror } from "./mirror.ts";
import type { Settings } from "./settings.ts";
import { MAIN_SECRET, REFERABLE, webhookSecretIn } from "./webhook-secret.ts";

const SECRETS = { group: "", version: "v1", kind: "Secret", plural: "secrets" };
const CONFIG_MAPS = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps" };

export interface SettingsOptions {
  /** The controller's own, and the cluster that was opened from it. Closing the settings leaves that open. */
  readonly access: Access;
  readonly cluster: Cluster;
  readonly namespace: string;
  readonly log: Log;
  /** Neither is called before the settings are open, or after they are closed. */
  readonly onChange: () => void;
  readonly onFatal: (error: unknown) => void;
  /** Gives up the start. It does not close settings that are open. */
  readonly signal?: AbortSignal;
}

/** Resolves once everything has been listed. */
export async function openSettings(options: SettingsOptions): Promise<Settings> {
  const [{ scriptCheck }, lua] = await Promise.all([import("../../health/lua/script-check.ts"), readLuaBinary()]);
  const settings = new LiveSettings(options, (scripts) => scriptCheck([scripts], lua));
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

/** Selectors keep out the records and whatever else apps put in the namespace. */
function mirrorsOf(follow: (collection: Collection) => Mirror) {
  const named = (api: Collection["api"], name: string) => follow({ api, fieldSelector: `metadata.name=${name}` });
  return {
    projects: follow({ api: PROJECTS }),
    secrets: follow({ api: SECRETS, labelSelector: `${SECRET_TYPE} in (repository,repo-creds,cluster)` }),
    referable: follow({ api: SECRETS, labelSelector: REFERABLE }),
    mainSecret: named(SECRETS, MAIN_SECRET),
    config: named(CONFIG_MAPS, CONFIG_MAP),
    knownHosts: named(CONFIG_MAPS, "argocd-ssh-known-hosts-cm"),
    authorities: named(CONFIG_MAPS, "argocd-tls-certs-cm"),
  };
}

function dataOf(single: Mirror): Data {
  return single.entries()[0]?.data ?? {};
}

class LiveSettings implements Settings {
  readonly #options: SettingsOptions;
  readonly #compile: CompileScripts;
  readonly #connections: Connections;
  readonly #closing = new AbortController();
  readonly #mirrors: ReturnType<typeof mirrorsOf>;
  #current: { readonly snapshot: Snapshot; readonly charterFor: Settings["charterFor"] } | undefined;
  #problems: readonly string[] = [];
  #pending: NodeJS.Immediate | undefined;

  constructor(options: SettingsOptions, compile: CompileScripts) {
    const { access, cluster, namespace, log } = options;
    this.#options = options;
    this.#compile = compile;
    this.#connections = new Connections(access, cluster, log);
    this.#mirrors = mirrorsOf((collection) =>
      mirror(cluster, { ...collection, namespace }, () => this.#changed(), this.#closing.signal),
    );
  }

  async start(): Promise<void> {
    const mirrors = Object.values(this.#mirrors);
    const ended = Promise.all(mirrors.map((each) => each.ended));
    await unlessAborted(Promise.race([Promise.all(mirrors.map((each) => each.listed)), ended]), this.#options.signal);
    this.#read();
    ended.catch((error) => this.#closing.signal.aborted || this.#options.onFatal(error));
  }

  readonly charterFor: Settings["charterFor"] = (application) => {
    if (!this.#current) throw new FairleadError("failed", "The controller has stopped.");
    return this.#current.charterFor(application);
  };

  readonly webhookSecret: Settings["webhookSecret"] = (host) => this.#webhook(host).secret;

  close(): void {
    this.#current = undefined;
    clearImmediate(this.#pending);
    this.#closing.abort();
    this.#connections.close();
  }

  #webhook(host: string) {
    return webhookSecretIn(host, dataOf(this.#mirrors.mainSecret), this.#mirrors.referable.entries());
  }

  /** Changes that arrive together are told once. */
  #changed(): void {
    if (!this.#current) return;
    this.#pending ??= setImmediate(() => {
      this.#pending = undefined;
      this.#read();
      this.#options.onChange();
    });
  }

  #read(): void {
    const { projects, secrets, config, knownHosts, authorities } = this.#mirrors;
    const snapshot: Snapshot = {
      ...readPolicy(dataOf(config), this.#current?.snapshot.policy, this.#compile),
      namespace: this.#options.namespace,
      projects: projects.entries(),
      secrets: secrets.entries(),
      trust: { knownHosts: dataOf(knownHosts).ssh_known_hosts, authorities: dataOf(authorities) },
    };
    this.#current = { snapshot, charterFor: chartersOf(snapshot, this.#connections) };
    this.#connections.keepOnly(snapshot.secrets);
    const problems = [snapshot, this.#webhook("github"), this.#webhook("gitlab")].flatMap((each) => each.problem ?? []);
    for (const message of problems)
      if (!this.#problems.includes(message)) this.#options.log({ level: "error", message });
    this.#problems = problems;
  }
}
