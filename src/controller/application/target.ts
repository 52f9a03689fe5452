/** What the engine and the repo service are given for one Application. */

import type { ResolvedApplication } from "../../argo/resolve.ts";
import { buildSyncTarget } from "../../argo/target.ts";
import { formatApp } from "../../core/app.ts";
import { createReleaseRenderer, verifyRenders } from "../../engine/helm/renderer.ts";
import { createValuesReader } from "../../engine/helm/values-reader.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { DISCOVERY_HOLDS_FOR } from "../../kube/discovery.ts";
import type { ManifestRequest } from "../repo/types.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { DestinationContext } from "./context.ts";

export function createApplicationTarget(
  resolved: ResolvedApplication,
  { cluster, namespace, index: { ownership } }: ControllerServices,
): SyncTarget {
  return buildSyncTarget(resolved, { cluster, namespace, ownership, catalogAge: DISCOVERY_HOLDS_FOR });
}

export function createManifestRequest(
  resolved: ResolvedApplication,
  { services, cache }: DestinationContext,
): ManifestRequest {
  const { app, spec, sources, generatePaths, patches, releaseOptions, valuesFrom, projectContext } = resolved;
  const target = createApplicationTarget(resolved, services);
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
    capabilities: async () => ({
      ...(await cache.fetchCapabilities()),
      renderRelease: createReleaseRenderer(target),
      readValues: createValuesReader(target),
    }),
    verifyRenders: (renders) => verifyRenders(target, renders),
  };
}
