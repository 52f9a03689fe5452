/** Follows the settings that say who gets in, and keeps the key with which tokens are signed. */
import { randomBytes } from "node:crypto";
import { RBAC_CONFIG_MAP } from "../../argo/auth/policy.ts";
import { type AuthSettings, parseAuthSettings, SIGNING_KEY } from "../../argo/auth/settings.ts";
import { MAIN_SECRET } from "../../argo/settings/config.ts";
import type { SettingsData } from "../../argo/settings/objects.ts";
import { SETTINGS_SELECTORS, type SettingsSelector } from "../../argo/settings/selectors.ts";
import { FairleadError } from "../../core/errors.ts";
import { getText } from "../../core/json.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { CONFIG_MAPS, SECRETS } from "../../kube/endpoints.ts";
import { hasStatus } from "../../kube/errors.ts";
import { readSettingsObjects } from "../../query/inspect/settings.ts";
import type { QueryScope } from "../../query/view/live-query.ts";

export interface ServerSettings extends AuthSettings {
  readonly signingKey?: Uint8Array;
  /** For `argocd`, which renders a local folder by itself. */
  readonly kustomizeBuildOptions?: string;
  /** The label with which Argo CD, as it was set up, may have marked an app's objects. */
  readonly trackingLabel?: string;
}

/** It is read from the Secret itself, since Argo CD's key may be bytes that are no text. */
function getSigningKey(secret: KubeObject | undefined): Uint8Array | undefined {
  const encoded = getText(secret, "data", SIGNING_KEY);
  return encoded ? new Uint8Array(Buffer.from(encoded, "base64")) : undefined;
}

/** With no method given, it was the label up to Argo CD 2. */
function findTrackingLabel(config: SettingsData): string | undefined {
  if (config["application.resourceTrackingMethod"]?.trim() === "annotation") return undefined;
  return config["application.instanceLabelKey"]?.trim() || "app.kubernetes.io/instance";
}

export async function readServerSettings(
  home: Cluster,
  namespace: string,
  scope: QueryScope,
  last: ServerSettings | undefined,
): Promise<ServerSettings> {
  const [cluster, { signal }] = [scope.watch(home), scope];
  const list = async (selector: SettingsSelector) => {
    const found = await readSettingsObjects(cluster, selector, namespace, signal);
    if (!found)
      throw new FairleadError(
        "denied",
        `The server may not read ${selector.name ?? selector.api.plural} in ${namespace}.`,
      );
    return found;
  };
  const readData = async (selector: SettingsSelector) => (await list(selector))[0]?.data ?? {};
  const [config, parameters, rbac, secret, referable, projects] = await Promise.all([
    readData(SETTINGS_SELECTORS.config),
    readData(SETTINGS_SELECTORS.parameters),
    readData({ api: CONFIG_MAPS, name: RBAC_CONFIG_MAP }),
    readData(SETTINGS_SELECTORS.mainSecret),
    list(SETTINGS_SELECTORS.referable),
    list(SETTINGS_SELECTORS.projects),
  ]);
  const signingKey = getSigningKey(await cluster.get({ api: SECRETS, namespace, name: MAIN_SECRET }, { signal }));
  return {
    ...parseAuthSettings({ config, parameters, rbac, secret, referable, projects }, last),
    signingKey,
    kustomizeBuildOptions: config["kustomize.buildOptions"],
    trackingLabel: findTrackingLabel(config),
  };
}

/** The stored key, or else a new one. Of replicas that make one at the same time, the first wins. */
export async function ensureSigningKey(cluster: Cluster, namespace: string): Promise<Uint8Array> {
  const address = { api: SECRETS, namespace, name: MAIN_SECRET };
  for (;;) {
    const secret = await cluster.get(address);
    if (!secret) throw new FairleadError("failed", `There is no Secret ${MAIN_SECRET} to keep ${SIGNING_KEY} in.`);
    const stored = getSigningKey(secret);
    if (stored) return stored;
    const data = { [SIGNING_KEY]: Buffer.from(randomBytes(32).toString("base64")).toString("base64") };
    const patch = { metadata: { resourceVersion: secret.metadata.resourceVersion }, data };
    await cluster.patch(address, "merge", patch, { fieldManager: "fairlead-server" }).catch((error: unknown) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
}
