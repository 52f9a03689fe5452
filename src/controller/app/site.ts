import pLimit from "p-limit";
import { ApiError } from "../../cluster/api-error.ts";
import type { Address, Cluster, Endpoint } from "../../cluster/cluster.ts";
import { formatApp } from "../../resource/app.ts";
import { formatRef } from "../../resource/identity.ts";
import type { KubeObject } from "../../resource/object.ts";
import { createReleaseRenderer, verifyRenders } from "../../sync/charts.ts";
import type { Site } from "../../sync/site.ts";
import { DISCOVERY_HOLDS_FOR, type Lookout } from "../lookout/lookout.ts";
import type { Charter } from "../settings/settings.ts";
import type { Recipe } from "../sources/sources.ts";
import type { Brief } from "./brief.ts";
import type { Services } from "./services.ts";

/** A third of a connection, so that an app of ten thousand objects leaves room for the others. */
const CALLS_AT_ONCE = 16;

/**
 * The engine checks what is declared and recorded before it writes. This is the check that no path can go round, as
 * that of a kind whose scope shows only once its CRD is there.
 */
function confined(cluster: Cluster, forbids: Charter["forbids"]): Cluster {
  const limit = pLimit(CALLS_AT_ONCE);
  const write = async <T>({ api: { group, kind }, namespace, name }: Address, call: () => Promise<T>): Promise<T> => {
    const ref = { group, kind, namespace, name };
    const isQuestion =
      ["authorization.k8s.io", "authentication.k8s.io"].includes(group) && kind.startsWith("SelfSubject");
    const why = isQuestion ? undefined : forbids(ref);
    if (why) throw new ApiError(403, "Forbidden", `${formatRef(ref)} is not allowed: ${why}`);
    return limit(call);
  };
  const at = (api: Endpoint, { metadata: { namespace, name = "" } }: KubeObject): Address => ({ api, namespace, name });
  return {
    ...cluster,
    get: (address, options) => limit(() => cluster.get(address, options)),
    list: (collection, options) => limit(() => cluster.list(collection, options)),
    apply: (api, object, options) => write(at(api, object), () => cluster.apply(api, object, options)),
    create: (api, object, options) => write(at(api, object), () => cluster.create(api, object, options)),
    update: (api, object, options) => write(at(api, object), () => cluster.update(api, object, options)),
    patch: (address, type, patch, options) => write(address, () => cluster.patch(address, type, patch, options)),
    delete: (address, options) => write(address, () => cluster.delete(address, options)),
  };
}

export function siteFor(
  { app, uid, helmStorage, charter: { target, forbids } }: Brief,
  { cluster, neighbours }: Services,
): Site {
  const { server } = target;
  return {
    ...{
      app,
      forbids,
      helmStorage,
      server,
      keeper: cluster,
      subject: { uid, server },
      catalogAge: DISCOVERY_HOLDS_FOR,
      withholdsLogs: true,
    },
    cluster: confined(target.writer, forbids),
    isAbandoned: (ref, owner) => neighbours.isAbandoned(ref, owner),
    heirOf: (ref) => neighbours.heirOf(ref, formatApp(app)),
  };
}

export function recipeFor(brief: Brief, { services, lookout }: { services: Services; lookout: Lookout }): Recipe {
  const { app, spec, sources, generatePaths, patches, releaseOptions, charter } = brief;
  const site = siteFor(brief, services);
  return {
    application: app.application && formatApp(app.application),
    name: (app.application ?? app).name,
    namespace: app.namespace,
    project: spec.project || "default",
    sources,
    generatePaths,
    patches,
    repositories: charter.repositories,
    config: charter.config,
    releaseOptions,
    capabilities: async () => ({ ...(await lookout.capabilities()), renderRelease: createReleaseRenderer(site) }),
    verifyRenders: (renders) => verifyRenders(site, renders),
  };
}
