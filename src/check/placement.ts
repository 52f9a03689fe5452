/** Where an Application's objects go, and which of them only one app can have. It has no I/O. */
import type { ResolvedApplication } from "../argo/resolve.ts";
import type { ClusterAddress } from "../argo/settings/types.ts";
import { formatRefs, type ObjectRef } from "../core/identity.ts";
import type { Manifest } from "../core/object.ts";
import { isSharedCrd } from "../core/release.ts";
import { createExcluder, withoutExcluded } from "../plan/desired/exclusions.ts";
import { type DesiredObject, toDesiredObjects } from "../plan/desired/objects.ts";
import { BUILT_IN_KINDS } from "../plan/offline.ts";

/** An app's objects as the controller would place them: `all` of them, and those that stay `declared` after the exclusions. */
export function placeObjects(
  manifests: readonly Manifest[],
  { app, options, projectContext }: ResolvedApplication<ClusterAddress>,
) {
  const all = toDesiredObjects(manifests, app.namespace, BUILT_IN_KINDS, options.syncOptions);
  const excluder = createExcluder(options, projectContext.target.server);
  return { all, excluder, declared: withoutExcluded(all, excluder) };
}

export const isSynced = ({ placement }: DesiredObject): boolean => placement.phases.length > 0;

/** Whether only one app can have an object. Apps may share the name of a hook, and a chart's CRD. */
export function isExclusive(declared: DesiredObject): boolean {
  return isSynced(declared) && !declared.placement.hook && !isSharedCrd(declared);
}

export function describeSharing(otherOwner: string, refs: readonly ObjectRef[], namespace?: string): string {
  return `The Application ${otherOwner} also declares ${formatRefs(refs, namespace)}, and only one app can have an object.`;
}
