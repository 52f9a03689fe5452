/** What the engine and the repo service are given for one Application. */

import type { ResolvedApplication } from "../../argo/resolve.ts";
import { buildSyncTarget } from "../../argo/target.ts";
import { formatApp } from "../../core/app.ts";
import { MINUTE } from "../../core/units.ts";
import { createReleaseRenderer, verifyRenders } from "../../engine/helm/renderer.ts";
import { createValuesReader } from "../../engine/helm/values-reader.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { DISCOVERY_HOLDS_FOR } from "../../kube/discovery.ts";
import { observeResponses } from "../cache/responses.ts";
import type { ManifestRequest } from "../repo/types.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { DestinationContext } from "./context.ts";

/** A target that reads from the server. */
export function createApplicationTarget(
  resolved: ResolvedApplication,
  { caches, namespace, index: { ownership } }: ControllerServices,
): SyncTarget {
  const { cluster } = caches.records;
  return buildSyncTarget(resolved, { cluster, namespace, ownership, catalogAge: DISCOVERY_HOLDS_FOR });
}

/** How long discovery holds for kinds that are being watched. A kind that goes ends its watch. */
const WATCHED_KINDS_HOLD_FOR = 10 * MINUTE;

export interface CacheOptions {
  /** Whether to read from the server what the watches know. */
  readonly bypassCache?: boolean;
  /** Whether the manifests are those whose objects are being tracked. */
  readonly isTracked?: boolean;
}

/** A target that tells the caches what it learns. It also asks them first, unless told to bypass them. */
export function createCachedTarget(
  resolved: ResolvedApplication,
  { services, cache }: DestinationContext,
  { bypassCache, isTracked }: CacheOptions = {},
): SyncTarget {
  const target = createApplicationTarget(resolved, services);
  const { reader, writer } = resolved.projectContext.target;
  // The watches have the controller's rights, which a project's service account may lack.
  const objects = reader === writer ? cache.objects : undefined;
  return {
    ...target,
    cluster: observeResponses(target.cluster, cache.objects),
    catalogAge: isTracked && !bypassCache && cache.objects.isLive ? WATCHED_KINDS_HOLD_FOR : target.catalogAge,
    caches: bypassCache ? undefined : { objects, records: services.caches.records },
  };
}

/** All of a request for manifests that the Application and its settings decide. */
export function describeSources(resolved: ResolvedApplication): Omit<ManifestRequest, "capabilities"> {
  const { app, spec, sources, generatePaths, patches, releaseOptions, valuesFrom, projectContext } = resolved;
  return {
    application: app.application && formatApp(app.application),
    name: (app.application ?? app).name,
    instanceName: projectContext.instanceName,
    namespace: app.namespace,
    project: spec.project || "default",
    sources,
    generatePaths,
    patches,
    repositories: projectContext.repositories,
    integrity: projectContext.integrity,
    config: projectContext.config,
    limits: projectContext.limits,
    releaseOptions,
    valuesFrom,
    sopsKeys: projectContext.sopsKeys,
  };
}

export function createManifestRequest(resolved: ResolvedApplication, context: DestinationContext): ManifestRequest {
  // Most sources have no chart, and never ask for it.
  const createTarget = (): SyncTarget => createCachedTarget(resolved, context);
  return {
    ...describeSources(resolved),
    capabilities: async () => ({
      ...(await context.cache.fetchCapabilities()),
      renderRelease: createReleaseRenderer(createTarget()),
      readValues: createValuesReader(createTarget()),
    }),
    verifyRenders: (renders) => verifyRenders(createTarget(), renders),
  };
}
