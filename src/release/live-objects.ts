/** Looks in the cluster for what a chart has rendered. */
import { survey } from "../observe/survey.ts";
import { isInstalled, isLeftover } from "../plan/helm-hooks.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { APP_LABEL } from "../resource/app.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import type { KubeObject, Manifest } from "../resource/object.ts";
import { isReleaseObject, type ReleaseRef } from "../resource/release.ts";
import type { ReleaseDestination } from "./state.ts";

export interface CatalogRead {
  readonly catalog: Catalog;
  readonly signal?: AbortSignal;
}

/** The live object of each manifest that the app may have, or undefined where there is none. */
async function readLive(
  { app, cluster, forbids }: ReleaseDestination,
  manifests: readonly Manifest[],
  { namespace }: ReleaseRef,
  { catalog, signal }: CatalogRead,
): Promise<(KubeObject | undefined)[]> {
  const refs = manifests.flatMap(({ object }) => {
    const ref = refOf(object);
    const placed = { ...ref, namespace: catalog.find(ref)?.namespaced ? (ref.namespace ?? namespace) : undefined };
    return object.metadata.name && !forbids?.(placed) ? placed : [];
  });
  const wanted = refs.map((ref) => ({ ref, essential: true }));
  const live = await survey(wanted, { cluster, catalog, signal, labelSelector: `${APP_LABEL}=${app.name}` });
  return refs.map((ref) => live.get(keyOf(ref)));
}

/** Whether any tool has deployed these manifests already. */
export async function detectInstalled(
  destination: ReleaseDestination,
  manifests: readonly Manifest[],
  release: ReleaseRef,
  read: CatalogRead,
): Promise<boolean> {
  return isInstalled(await readLive(destination, manifests.filter(isReleaseObject), release, read));
}

/** Whether anything is left of these manifests in a namespace, their hooks included. With nothing to look for, it may be. */
export async function detectAnyLive(
  destination: ReleaseDestination,
  manifests: readonly Manifest[],
  release: ReleaseRef,
  read: CatalogRead,
): Promise<boolean> {
  const telling = manifests.filter(({ object }) => read.catalog.find(refOf(object))?.namespaced && !isLeftover(object));
  const live = await readLive(destination, telling, release, read);
  return live.length === 0 || live.some((object) => object && !object.metadata.deletionTimestamp);
}
