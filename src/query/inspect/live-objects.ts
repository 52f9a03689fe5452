/** Reads the objects that an Application's status lists, and the Secrets whose values they or their logs may repeat. */
import type { Application } from "../../argo/api/application.ts";
import { toApp } from "../../argo/api/names.ts";
import { type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { findReferences } from "../../core/references.ts";
import { findObject } from "../../core/view.ts";
import { toAppSelector } from "../../engine/target.ts";
import { readSnapshot } from "../../kube/cache/snapshot.ts";
import type { Cluster } from "../../kube/cluster.ts";

/** An Application's destination, for reading. */
export interface LiveScope {
  readonly application: Application;
  readonly cluster: Cluster;
  forbids(ref: ObjectRef): string | undefined;
  readonly signal: AbortSignal;
  warn(message: string): void;
}

export function findUsedSecrets(objects: readonly KubeObject[]): ObjectRef[] {
  return objects.flatMap(findReferences).flatMap(({ to }) => (toKindKey(to) === "Secret" ? to : []));
}

/** Reads those of these objects that the project allows, in their order. `unread` could not be read. */
export async function readObjects(
  { application, cluster, forbids, signal }: LiveScope,
  refs: readonly ObjectRef[],
): Promise<{ objects: KubeObject[]; unread: ObjectRef[] }> {
  const allowed = [...new Map(refs.map((ref) => [toKey(ref), ref])).values()].filter((ref) => !forbids(ref));
  const catalog = await cluster.readCatalog({ signal });
  const wanted = allowed.map((ref) => ({ ref, essential: false }));
  const found = await readSnapshot(wanted, {
    cluster,
    catalog,
    signal,
    labelSelector: toAppSelector(toApp(application)),
  });
  return {
    objects: allowed.flatMap((ref) => found.get(toKey(ref)) ?? []),
    unread: allowed.filter((ref) => findObject(found, ref) === "unknown"),
  };
}

/** Reads Secrets in order to hide their values. A project that may not declare them may still mount them. */
export function readSecrets(scope: LiveScope, refs: readonly ObjectRef[]): ReturnType<typeof readObjects> {
  return readObjects({ ...scope, forbids: () => undefined }, refs);
}
