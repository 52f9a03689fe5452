/** Reaches Applications with the controller's settings: its clusters, its repositories' logins and its projects' limits. */
import { type Application, withoutSources } from "../argo/api/application.ts";
import { createOwnershipIndex } from "../argo/ownership.ts";
import { resolveApplication } from "../argo/resolve.ts";
import type { ControllerSettings, DestinationCluster } from "../argo/settings/types.ts";
import { buildSyncTarget } from "../argo/target.ts";
import { describeSources } from "../controller/application/target.ts";
import type { RepoService } from "../controller/repo/types.ts";
import { formatApp } from "../core/app.ts";
import type { KubeObject } from "../core/object.ts";
import { createRedactor, redactError } from "../core/redact.ts";
import { restrictToDryRuns } from "../engine/restrict.ts";
import type { Cluster } from "../kube/cluster.ts";
import { DISCOVERY_HOLDS_FOR } from "../kube/discovery.ts";
import { hasStatus } from "../kube/errors.ts";
import { listApplications } from "../query/applications.ts";
import { createCapabilities } from "../query/inspect/render.ts";
import type { ApplicationAccess } from "../query/view/access.ts";
import type { QueryHost, QueryScope } from "../query/view/live-query.ts";

export interface ControllerAccessOptions {
  readonly cluster: Cluster;
  readonly host: QueryHost;
  readonly namespaces: readonly [string, ...string[]];
  readonly settings: ControllerSettings;
  readonly sources: RepoService;
  /** Has a query run again when the settings change. */
  followSettings(scope: QueryScope): void;
}

/** The project's account, if the server may act as it, and otherwise its own. */
async function chooseClient({ reader, writer }: DestinationCluster, signal: AbortSignal) {
  const isAllowed =
    reader === writer ||
    (await writer
      .readVersion({ signal })
      .then(Boolean, (error) => (hasStatus(error, 403) ? false : Promise.reject(error))));
  return { client: restrictToDryRuns(isAllowed ? writer : reader), isAllowed };
}

export function createControllerAccess(options: ControllerAccessOptions): ApplicationAccess {
  const { cluster, host, namespaces, settings, sources } = options;
  const readOwnership = async (scope: QueryScope) => {
    const lists = namespaces.map((namespace) =>
      listApplications(scope.watch(cluster), { namespace, signal: scope.signal }),
    );
    const all = (await Promise.all(lists))
      .flat()
      .map((each): [string, Application] => [formatApp(each.metadata), each]);
    return createOwnershipIndex(new Map(all), new Set(namespaces), settings.resolveProject);
  };
  return {
    isShared: true,
    async openDestination(application, scope) {
      options.followSettings(scope);
      const { target, forbids, allowsNamespace, config } = settings.resolveProject(withoutSources(application));
      return { cluster: target.reader, forbids, allowsNamespace, healthCheck: config.healthCheck };
    },
    async withRender(application, signal, use) {
      const chosen = resolveApplication(application, settings);
      const { projectContext } = chosen;
      const { client, isAllowed } = await chooseClient(projectContext.target, signal);
      const destination = { ...projectContext.target, reader: client, writer: client };
      const resolved = { ...chosen, projectContext: { ...projectContext, target: destination } };
      const home = { cluster: restrictToDryRuns(cluster), namespace: namespaces[0], catalogAge: DISCOVERY_HOLDS_FOR };
      const target = buildSyncTarget(resolved, { ...home, ownership: await host.read(readOwnership, signal) });
      const secrets: KubeObject[] = [];
      // The server reads more than a project's account does, and a chart could print all that it looks up.
      const asAccount = isAllowed
        ? target
        : { ...target, cluster: { ...restrictToDryRuns(projectContext.target.writer), ...pickDiscovery(client) } };
      const request = { ...describeSources(resolved), capabilities: createCapabilities(asAccount, secrets, signal) };
      const response = await sources.readOnce(request, signal).catch((error: unknown) => {
        throw redactError(error, createRedactor(secrets));
      });
      return use({
        inspected: { application, resolved, target },
        rendered: { ...response, secrets },
        readCommit: (repoURL, commit) => sources.readCommit(repoURL, commit, projectContext.repositories),
      });
    },
  };
}

const pickDiscovery = ({ readCatalog, readVersion }: Cluster) => ({ readCatalog, readVersion });
