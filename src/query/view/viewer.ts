import type { Application } from "../../argo/api/application.ts";
import { APPLICATIONS } from "../../argo/api/names.ts";
import { createChildAbort } from "../../core/abort.ts";
import { Limiter } from "../../core/limiter.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { streamLogs } from "../inspect/logs/logs.ts";
import type { ApplicationLogOptions } from "../inspect/options.ts";
import type { ApplicationAccess } from "./access.ts";
import { type AppSnapshot, createExplainRequest, readAppSnapshot } from "./app-detail.ts";
import { watchDestination } from "./destination.ts";
import { LiveQueries, LiveQuery, type QueryHost, type QueryScope } from "./live-query.ts";
import { isControllerAbsent } from "./liveness.ts";
import type { AppTarget, ResourceDetail } from "./model.ts";
import { type Overview, readOverview } from "./overview.ts";
import { readResourceDetail } from "./resource-detail.ts";
import { toTargetKey } from "./rows.ts";
import { readSetSnapshot } from "./set-detail.ts";

export interface ViewerOptions {
  readonly cluster: Cluster;
  readonly host: QueryHost;
  readonly access: ApplicationAccess;
  /** The only namespaces to show. */
  readonly namespaces?: readonly string[];
}

const MAX_CONCURRENT_READS = 8;

/** Looks at one cluster for any number of pages. What they show is read once, and again only when it changes. */
export class Viewer {
  readonly cluster: Cluster;
  readonly host: QueryHost;
  readonly access: ApplicationAccess;
  readonly namespaces: readonly string[] | undefined;
  readonly overview: LiveQuery<Overview>;
  readonly #apps: LiveQueries<AppSnapshot>;
  readonly #resources: LiveQueries<ResourceDetail>;
  readonly #limit = new Limiter(MAX_CONCURRENT_READS);

  constructor({ cluster, host, access, namespaces }: ViewerOptions) {
    this.cluster = cluster;
    this.host = host;
    this.access = access;
    this.namespaces = namespaces;
    this.#apps = new LiveQueries(host);
    this.#resources = new LiveQueries(host);
    // The apps that `sync` deploys have no project, and so no role could be given a right to them.
    const inspectApp = access.isShared ? undefined : (target: AppTarget) => this.queryApp(target);
    const absences = new LiveQueries<boolean>(host);
    const queryAbsence = (namespace: string) =>
      absences.ensure(namespace, (scope) => isControllerAbsent(cluster, namespace, scope));
    this.overview = new LiveQuery(host, (scope) =>
      readOverview({ cluster, namespaces, inspectApp, queryAbsence }, scope),
    );
  }

  queryApp({ type, namespace, name }: AppTarget): LiveQuery<AppSnapshot> {
    const target = { type, namespace, name };
    const read = async (scope: QueryScope, last: AppSnapshot | undefined): Promise<AppSnapshot> =>
      type === "applicationset"
        ? readSetSnapshot(await createExplainRequest(this, target, scope))
        : readAppSnapshot(this, target, scope, last);
    // The list opens every app of `sync` at once.
    return this.#apps.ensure(toTargetKey(target), (scope, last) =>
      type === "app" ? this.#limit.add(() => read(scope, last)) : read(scope, last),
    );
  }

  queryResource(target: AppTarget, key: string): LiveQuery<ResourceDetail> {
    return this.#resources.ensure(`${toTargetKey(target)} ${key}`, async (scope) =>
      readResourceDetail(await scope.use(this.queryApp(target)), key, this.access.isShared, scope),
    );
  }

  /** Reads or follows the logs of an app's pods. Each reader has streams of its own, which no watch can share. */
  async streamLogs(
    target: AppTarget,
    options: Omit<ApplicationLogOptions, "name" | "signal">,
    { signal: given, warn }: { readonly signal: AbortSignal; warn(message: string): void },
  ): Promise<void> {
    const run = createChildAbort(given, this.host.signal);
    const { signal } = run;
    const scope = this.host.createScope(signal);
    try {
      const snapshot = await scope.use(this.queryApp(target));
      const { destination, application } = snapshot.stored ?? {};
      if (!destination) return warn("Its objects cannot be read.");
      const { forbids = () => undefined } = destination;
      const live = {
        application: application ?? toStandIn(snapshot),
        cluster: watchDestination(destination, scope),
        forbids,
      };
      await streamLogs(
        { ...live, signal, warn },
        { ...options, name: target.name },
        application && scope.watch(this.cluster),
      );
    } catch (error) {
      if (!given.aborted) throw error;
    } finally {
      run.abort();
    }
  }
}

/** An app that `sync` deploys as an Application that lists its objects, which is how the reader of logs finds pods. */
function toStandIn({ row: { name, namespace }, input }: AppSnapshot): Application {
  return {
    apiVersion: "argoproj.io/v1alpha1",
    kind: APPLICATIONS.kind,
    metadata: { name, namespace },
    spec: { project: "", destination: { namespace } },
    status: { resources: input.objects.map(({ ref }) => ref) },
  };
}
