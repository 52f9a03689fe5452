import { PROJECTS } from "../../application/names.ts";
import { unlessAborted } from "../../cluster/abort.ts";
import type { Access } from "../../cluster/access.ts";
import { hasStatus } from "../../cluster/api-error.ts";
import type { Cluster, Collection } from "../../cluster/cluster.ts";
import { FairleadError } from "../../resource/errors.ts";
import type { Log } from "../log.ts";
import { chartersOf, type Snapshot } from "./charter.ts";
import { CONFIG_MAP, type PolicyReading, readPolicy } from "./config.ts";
import { Connections } from "./connections.ts";
import { type Data, SECRET_TYPE } from "./entry.ts";
import { type Mirror, mirror } from "./mirror.ts";
import { outreachOf } from "./outreach.ts";
import { PARAMETERS, setRulesOf } from "./parameters.ts";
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

/** Selectors keep out the records and whatever else apps put in the namespace. */
function mirrorsOf(follow: (collection: Collection) => Mirror) {
  const named = (api: Collection["api"], name: string) => follow({ api, fieldSelector: `metadata.name=${name}` });
  return {
    projects: follow({ api: PROJECTS }),
    secrets: follow({ api: SECRETS, labelSelector: `${SECRET_TYPE} in (repository,repo-creds,cluster)` }),
    referable: follow({ api: SECRETS, labelSelector: REFERABLE }),
    mainSecret: named(SECRETS, MAIN_SECRET),
    config: named(CONFIG_MAPS, CONFIG_MAP),
    parameters: named(CONFIG_MAPS, PARAMETERS),
    knownHosts: named(CONFIG_MAPS, "argocd-ssh-known-hosts-cm"),
    authorities: named(CONFIG_MAPS, "argocd-tls-certs-cm"),
  };
}

function dataOf(single: Mirror): Data {
  return single.entries()[0]?.data ?? {};
}

class LiveSettings implements Settings {
  readonly #options: SettingsOptions;
  readonly #connections: Connections;
  readonly #closing = new AbortController();
  readonly #mirrors: ReturnType<typeof mirrorsOf>;
  /** Defined while the settings are open. */
  #current: { readonly snapshot: Snapshot; readonly charterFor: Settings["charterFor"] } | undefined;
  /** With the digest of the `argocd-cm` that it was read from. */
  #policy: PolicyReading & { readonly from?: string } = {};
  #problems: readonly string[] = [];
  #isStale = false;
  #isReading = true;

  constructor(options: SettingsOptions) {
    const { access, cluster, namespace, log } = options;
    this.#options = options;
    this.#connections = new Connections(access, cluster, log);
    this.#mirrors = mirrorsOf((collection) =>
      mirror(cluster, { ...collection, namespace }, () => this.#changed(), this.#closing.signal),
    );
  }

  async start(): Promise<void> {
    const mirrors = Object.values(this.#mirrors);
    const ended = Promise.all(mirrors.map((each) => each.ended));
    await unlessAborted(Promise.race([Promise.all(mirrors.map((each) => each.listed)), ended]), this.#options.signal);
    await this.#read();
    this.#isReading = false;
    ended.catch((error) => this.#fail(error));
    if (this.#isStale) this.#changed();
  }

  readonly charterFor: Settings["charterFor"] = (application) => this.#opened().charterFor(application);

  readonly outreachFor: Settings["outreachFor"] = (namespace, project) =>
    outreachOf(this.#opened().snapshot, namespace, project);

  readonly setRules: Settings["setRules"] = () => setRulesOf(dataOf(this.#mirrors.parameters));

  readonly webhookSecret: Settings["webhookSecret"] = (host) => this.#webhook(host).secret;

  close(): void {
    this.#current = undefined;
    this.#closing.abort();
    this.#connections.close();
  }

  #opened() {
    if (!this.#current) throw new FairleadError("failed", "The controller has stopped.");
    return this.#current;
  }

  #webhook(host: string) {
    return webhookSecretIn(host, dataOf(this.#mirrors.mainSecret), this.#mirrors.referable.entries());
  }

  #fail(error: unknown): void {
    if (this.#current) this.#options.onFatal(error);
  }

  #changed(): void {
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
    const { projects, secrets, config, parameters, knownHosts, authorities } = this.#mirrors;
    this.#isStale = false;
    const from = config.entries()[0]?.digest ?? "absent";
    if (from !== this.#policy.from) this.#policy = { ...(await readPolicy(dataOf(config), this.#policy.policy)), from };
    if (this.#closing.signal.aborted) return;
    const snapshot: Snapshot = {
      ...this.#policy,
      namespace: this.#options.namespace,
      projects: projects.entries(),
      secrets: secrets.entries(),
      parameters: dataOf(parameters),
      trust: { knownHosts: dataOf(knownHosts).ssh_known_hosts, authorities: dataOf(authorities) },
    };
    this.#current = { snapshot, charterFor: chartersOf(snapshot, this.#connections) };
    this.#connections.keepOnly(snapshot.secrets);
    this.#logNew([snapshot, this.#webhook("github"), this.#webhook("gitlab")].flatMap((each) => each.problem ?? []));
  }

  #logNew(problems: readonly string[]): void {
    for (const message of problems) {
      if (!this.#problems.includes(message)) this.#options.log({ level: "error", message });
    }
    this.#problems = problems;
  }
}
