import type { App } from "../../core/app.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Cluster, WriteOptions } from "../../kube/cluster.ts";
import { NAMESPACES } from "../../kube/endpoints.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { AppSettings } from "../options.ts";

const NAMESPACE = { apiVersion: "v1", kind: "Namespace" };

/** Creates the app's namespace, ahead of the record and lock that it holds. If it is declared, its step does the rest. */
export async function createNamespace(
  cluster: Cluster,
  name: string,
  mayExist: boolean,
  signal?: AbortSignal,
): Promise<void> {
  try {
    await cluster.create(NAMESPACES, { ...NAMESPACE, metadata: { name } }, { signal });
  } catch (error) {
    // A user who may not even read namespaces may well have this one. If not, taking the lock says so.
    if (!hasStatus(error, 409) && !(mayExist && hasStatus(error, 403))) throw error;
  }
}

/** Applies a namespace's metadata. Each app has its own field manager, so that none removes another's labels. */
export async function applyNamespace(
  cluster: Cluster,
  app: App,
  managed: AppSettings["managedNamespaceMetadata"],
  options: WriteOptions,
): Promise<KubeObject> {
  const metadata = { name: app.namespace, labels: managed?.labels, annotations: managed?.annotations };
  const fieldManager = `fairlead-namespace-${app.name}`;
  return (await cluster.apply(NAMESPACES, { ...NAMESPACE, metadata }, { ...options, fieldManager })).object;
}
