/** Reaches Applications with the rights of the one user of `fairlead ui`. */
import { findRemoteCluster } from "../../argo/status/summary.ts";
import { onAbort } from "../../core/abort.ts";
import { FairleadError } from "../../core/errors.ts";
import { MINUTE } from "../../core/units.ts";
import { RenderPool } from "../../source/workspace/pool.ts";
import { Destinations, type UserConnection } from "../inspect/destinations.ts";
import { createUserCommitReader } from "../inspect/fetch.ts";
import { ApplicationInspector, getControllerNamespace, withInspector } from "../inspect/inspector.ts";
import { renderApplication } from "../inspect/render.ts";
import { type ReadSettings, readSettings } from "../inspect/settings.ts";
import type { ApplicationAccess } from "./access.ts";
import { LiveQueries, type QueryHost } from "./live-query.ts";

export function createUserAccess(user: UserConnection, host: QueryHost): ApplicationAccess {
  const destinations = new Destinations(user, host.signal);
  onAbort(host.signal, () => destinations.close());
  const allSettings = new LiveQueries<ReadSettings>(host);
  return {
    isShared: false,
    async openDestination(application, scope) {
      const namespace = getControllerNamespace(application);
      const isLocal = findRemoteCluster(application, user.cluster.server) === undefined;
      try {
        const settings = await scope.use(
          allSettings.ensure(namespace, (own) => readSettings(own.watch(user.cluster), namespace, own.signal)),
        );
        const inspector = new ApplicationInspector(user, { namespace, signal: scope.signal, destinations, settings });
        const { cluster, healthCheck } = await inspector.openDestination(application);
        return { cluster: cluster === destinations.home ? user.cluster : cluster, healthCheck };
      } catch (error) {
        // The user's own rights decide what they see, and a project that refuses the app is what they want to look into.
        if (isLocal && error instanceof FairleadError && error.code !== "unreachable") return { cluster: user.cluster };
        throw error;
      }
    },
    withRender: (application, signal, use) =>
      withInspector(user, application, signal, async (inspector) => {
        const inspected = await inspector.open(application);
        const rendered = await renderApplication(inspected, {}, { signal, warn: inspector.warn });
        const pool = new RenderPool({ allowLocalRepos: true, timeLimit: MINUTE });
        const readCommit = createUserCommitReader(pool, inspected.resolved.projectContext.repositories, signal);
        return use({ inspected, rendered, readCommit }).finally(() => pool.close());
      }),
  };
}
