/** Which objects of the controller's first namespace hold settings, and how they make a snapshot. */
import { PROJECTS } from "../api/names.ts";
import { GPG_KEYS } from "../integrity/policy.ts";
import { NOTIFICATIONS_CONFIG_MAP, NOTIFICATIONS_SECRET } from "../notifications/config.ts";
import { CONFIG_MAP, MAIN_SECRET, REFERABLE } from "./config.ts";
import { INSTALLATION_SECRET } from "./installation.ts";
import { SECRET_TYPE, type SettingsObject } from "./objects.ts";
import { PARAMETERS } from "./parameters.ts";
import type { SettingsSnapshot } from "./resolve.ts";
import { SOPS_SECRET } from "./sops-keys.ts";

export interface SettingsSelector {
  readonly api: Readonly<Record<"group" | "version" | "kind" | "plural", string>>;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  /** The one object that `fieldSelector` selects, for a reader who may get and not list. */
  readonly name?: string;
}

const SECRETS = { group: "", version: "v1", kind: "Secret", plural: "secrets" };
const CONFIG_MAPS = { group: "", version: "v1", kind: "ConfigMap", plural: "configmaps" };

const named = (api: SettingsSelector["api"], name: string) => ({ api, name, fieldSelector: `metadata.name=${name}` });

/** The selectors keep out the records, and whatever else apps put in the namespace. */
export const SETTINGS_SELECTORS = {
  projects: { api: PROJECTS },
  secrets: { api: SECRETS, labelSelector: `${SECRET_TYPE} in (repository,repo-creds,cluster)` },
  sopsSecrets: { api: SECRETS, labelSelector: SOPS_SECRET },
  referable: { api: SECRETS, labelSelector: REFERABLE },
  mainSecret: named(SECRETS, MAIN_SECRET),
  installation: named(SECRETS, INSTALLATION_SECRET),
  config: named(CONFIG_MAPS, CONFIG_MAP),
  parameters: named(CONFIG_MAPS, PARAMETERS),
  knownHosts: named(CONFIG_MAPS, "argocd-ssh-known-hosts-cm"),
  authorities: named(CONFIG_MAPS, "argocd-tls-certs-cm"),
  gpgKeys: named(CONFIG_MAPS, GPG_KEYS),
  notifications: named(CONFIG_MAPS, NOTIFICATIONS_CONFIG_MAP),
  notificationsSecret: named(SECRETS, NOTIFICATIONS_SECRET),
} satisfies Record<string, SettingsSelector>;

export type SettingsName = keyof typeof SETTINGS_SELECTORS;

export function mapSettingsSelectors<T>(map: (selector: SettingsSelector) => T): Record<SettingsName, T> {
  const entries = Object.entries(SETTINGS_SELECTORS).map(([name, selector]) => [name, map(selector)]);
  return Object.fromEntries(entries);
}

/** The parts of a snapshot that need no parsing. `list` gives a selector's objects, in the order of their names. */
export function collectSettings(
  list: (name: SettingsName) => readonly SettingsObject[],
): Pick<SettingsSnapshot, "projects" | "secrets" | "sopsSecrets" | "parameters" | "gpgKeys" | "trust"> {
  const getData = (name: SettingsName) => list(name)[0]?.data ?? {};
  return {
    projects: list("projects"),
    secrets: list("secrets"),
    sopsSecrets: list("sopsSecrets"),
    parameters: getData("parameters"),
    gpgKeys: getData("gpgKeys"),
    trust: { knownHosts: getData("knownHosts").ssh_known_hosts, authorities: getData("authorities") },
  };
}
