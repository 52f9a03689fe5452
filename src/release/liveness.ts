import { survey } from "../observe/survey.ts";
import { isInstalled } from "../plan/helm-hooks.ts";
import type { Catalog } from "../resource/api-kind.ts";
import { APP_LABEL } from "../resource/app.ts";
import { keyOf, refOf } from "../resource/identity.ts";
import type { Manifest } from "../resource/object.ts";
import { isReleaseObject, type ReleaseRef } from "../resource/release.ts";
import type { ReleaseDestination } from "./state.ts";

/** Whether any tool has deployed these manifests already. */
export async function checkInstalled(
  { cluster, forbids }: ReleaseDestination,
  manifests: readonly Manifest[],
  { name, namespace }: ReleaseRef,
  { catalog, signal }: { readonly catalog: Catalog; readonly signal?: AbortSignal },
): Promise<boolean> {
  const refs = manifests.filter(isReleaseObject).flatMap(({ object }) => {
    const ref = refOf(object);
    const placed = { ...ref, namespace: catalog.find(ref)?.namespaced ? (ref.namespace ?? namespace) : undefined };
    return forbids?.(placed) ? [] : placed;
  });
  const wanted = refs.map((ref) => ({ ref, essential: true }));
  const live = await survey(wanted, { cluster, catalog, signal, labelSelector: `${APP_LABEL}=${name}` });
  return isInstalled(refs.map((ref) => live.get(keyOf(ref))));
}
