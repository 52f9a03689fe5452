/** Reads the controller's settings once, as far as the user may. */
import { loadArgoCdConfig } from "../../argo/settings/config.ts";
import { mergeInstallation } from "../../argo/settings/installation.ts";
import { type SettingsObject, toSettingsObject } from "../../argo/settings/objects.ts";
import type { SettingsSnapshot } from "../../argo/settings/resolve.ts";
import {
  collectSettings,
  SETTINGS_SELECTORS,
  type SettingsName,
  type SettingsSelector,
} from "../../argo/settings/selectors.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { hasStatus } from "../../kube/errors.ts";

export interface ReadSettings {
  readonly snapshot: SettingsSnapshot;
  /** The settings that the user may not read. The snapshot has them as empty. */
  readonly denied: ReadonlySet<SettingsName>;
}

/** The webhooks' secrets and the keys for signatures play no part here, and are left unread. */
const WANTED = [
  ...(["projects", "secrets", "sopsSecrets", "installation"] as const),
  ...(["config", "parameters", "knownHosts", "authorities"] as const),
];

/** Undefined if the user may not read them. A kind that is not served has none. */
export async function readSettingsObjects(
  cluster: Cluster,
  { api, name, labelSelector }: SettingsSelector,
  namespace: string,
  signal: AbortSignal,
): Promise<SettingsObject[] | undefined> {
  const reading: Promise<readonly KubeObject[]> = name
    ? cluster.get({ api, namespace, name }, { signal }).then((found) => (found ? [found] : []))
    : cluster.list({ api, namespace, labelSelector }, { signal }).then(({ items }) => items);
  try {
    return (await reading).map(toSettingsObject).sort((one, other) => (one.name < other.name ? -1 : 1));
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
    return error.status === 404 ? [] : undefined;
  }
}

export async function readSettings(cluster: Cluster, namespace: string, signal: AbortSignal): Promise<ReadSettings> {
  const readings = WANTED.map(
    async (name) => [name, await readSettingsObjects(cluster, SETTINGS_SELECTORS[name], namespace, signal)] as const,
  );
  const found = new Map<SettingsName, SettingsObject[] | undefined>(await Promise.all(readings));
  const config = found.get("config")?.[0]?.data ?? {};
  const stored = found.get("installation")?.[0]?.data;
  const argoCdConfig = await loadArgoCdConfig(config);
  // With no ID, as under Argo CD, a stamp of any installation counts.
  const id = stored?.id?.trim() || (found.get("installation") && argoCdConfig.installationId);
  const installation = id ? mergeInstallation(stored ?? {}, { id, hadDefaultProject: false }) : undefined;
  return {
    snapshot: { ...collectSettings((name) => found.get(name) ?? []), namespace, argoCdConfig, installation },
    denied: new Set(WANTED.filter((name) => !found.get(name))),
  };
}
