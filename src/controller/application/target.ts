/** What the engine and the repo service are given for one Application. */

import { APPLICATIONS, IN_CLUSTER, PROJECTS } from "../../argo/api/names.ts";
import type { ResolvedApplication } from "../../argo/resolve.ts";
import type { ProjectContext } from "../../argo/settings/types.ts";
import { APPLICATION_WORDING } from "../../argo/status/wording.ts";
import { formatApp } from "../../core/app.ts";
import { formatRef, toKey } from "../../core/identity.ts";
import { Limiter } from "../../core/limiter.ts";
import type { KubeObject } from "../../core/object.ts";
import { createReleaseRenderer, verifyRenders } from "../../engine/helm/renderer.ts";
import { createValuesReader } from "../../engine/helm/values-reader.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { Cluster, Endpoint, ObjectAddress } from "../../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR } from "../../kube/discovery.ts";
import { ApiError } from "../../kube/errors.ts";
import type { ManifestRequest } from "../repo/types.ts";
import type { ControllerServices } from "../runtime/services.ts";
import type { DestinationContext } from "./context.ts";

/** One app's calls at a time: a third of a connection, so that an app of ten thousand objects leaves room for others. */
const MAX_CONCURRENT_CALLS = 16;

/**
 * Wraps a cluster so that it refuses the writes that the project forbids. The engine checks what is declared and recorded
 * first, but no path can go round this check, such as that of a kind whose scope shows only once its CRD is there.
 */
function restrictToProject(cluster: Cluster, forbids: ProjectContext["forbids"]): Cluster {
  const limit = new Limiter(MAX_CONCURRENT_CALLS);
  const write = async <T>(
    { api: { group, kind }, namespace, name }: ObjectAddress,
    call: () => Promise<T>,
  ): Promise<T> => {
    const ref = { group, kind, namespace, name };
    const isQuestion =
      ["authorization.k8s.io", "authentication.k8s.io"].includes(group) && kind.startsWith("SelfSubject");
    const why = isQuestion ? undefined : forbids(ref);
    if (why) throw new ApiError(403, "Forbidden", `${formatRef(ref)} is not allowed: ${why}`);
    return limit.add(call);
  };
  const at = (api: Endpoint, { metadata: { namespace, name = "" } }: KubeObject): ObjectAddress => ({
    api,
    namespace,
    name,
  });
  return {
    ...cluster,
    get: (address, options) => limit.add(() => cluster.get(address, options)),
    list: (collection, options) => limit.add(() => cluster.list(collection, options)),
    apply: (api, object, options) => write(at(api, object), () => cluster.apply(api, object, options)),
    create: (api, object, options) => write(at(api, object), () => cluster.create(api, object, options)),
    update: (api, object, options) => write(at(api, object), () => cluster.update(api, object, options)),
    patch: (address, type, patch, options) => write(address, () => cluster.patch(address, type, patch, options)),
    delete: (address, options) => write(address, () => cluster.delete(address, options)),
  };
}

export function createApplicationTarget(
  { app, uid, spec, helmStorage, projectContext: { target, forbids } }: ResolvedApplication,
  { cluster, namespace, index: { ownership } }: ControllerServices,
): SyncTarget {
  const { server } = target;
  const waiting = [
    { ...APPLICATIONS, ...(app.application ?? app) },
    { ...PROJECTS, namespace, name: spec.project || "default" },
  ].map(toKey);
  return {
    app,
    forbids,
    helmStorage,
    server,
    recordCluster: cluster,
    owner: { uid, server },
    catalogAge: DISCOVERY_HOLDS_FOR,
    withholdsLogs: true,
    wording: APPLICATION_WORDING,
    cluster: restrictToProject(target.writer, forbids),
    waitsForApp: (ref) => server === IN_CLUSTER && waiting.includes(toKey(ref)),
    isAbandoned: (ref, owner) => ownership.isAbandoned(ref, owner),
    findNextOwner: (ref) => ownership.findNextOwner(ref, formatApp(app)),
  };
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
