/** Reads and writes the Secret in which an installation keeps its identity. */
import { randomUUID } from "node:crypto";
import { CONTROLLER } from "../../argo/api/names.ts";
import {
  findUnstoredKeys,
  INSTALLATION_SECRET,
  type InstallationState,
  mergeInstallation,
} from "../../argo/settings/installation.ts";
import { toSettingsObject } from "../../argo/settings/objects.ts";
import { FairleadError } from "../../core/errors.ts";
import { isEmpty } from "../../core/json.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { NAMESPACES, SECRETS } from "../../kube/endpoints.ts";
import { hasStatus } from "../../kube/errors.ts";

/**
 * The ID for an installation that has stored none. It is the cluster's, so that a controller which is installed there
 * again knows its objects. One that may not read namespaces draws an ID.
 */
export async function chooseInstallationId(cluster: Cluster, signal: AbortSignal): Promise<string> {
  const system = await cluster.get({ api: NAMESPACES, name: "kube-system" }, { signal }).catch((error) => {
    if (!hasStatus(error, 403)) throw error;
  });
  return system?.metadata.uid ?? randomUUID();
}

/** Adds to the Secret what it lacks, and gives the state that all replicas then have. */
export async function storeInstallation(
  cluster: Cluster,
  namespace: string,
  known: InstallationState,
  signal: AbortSignal,
): Promise<InstallationState> {
  const name = INSTALLATION_SECRET;
  const options = { fieldManager: CONTROLLER, signal };
  for (;;) {
    const live = await cluster.get({ api: SECRETS, namespace, name }, { signal });
    const stored = live ? toSettingsObject(live).data : {};
    const state = mergeInstallation(stored, known);
    const stringData = findUnstoredKeys(stored, state);
    if (isEmpty(stringData)) return state;
    try {
      if (live) await cluster.update(SECRETS, { ...live, stringData }, options);
      else
        await cluster.create(
          SECRETS,
          { apiVersion: "v1", kind: "Secret", metadata: { name, namespace }, stringData },
          options,
        );
      return state;
    } catch (error) {
      if (!live && hasStatus(error, 404)) {
        throw new FairleadError(
          "failed",
          `The namespace ${namespace} does not exist. Create it, or pass --install-crds.`,
        );
      }
      // Another replica was first.
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
