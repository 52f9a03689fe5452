import type { Adoption } from "../argo/adoption/adoption.ts";
import { withChildAbort } from "../core/abort.ts";
import { type App, validateApp } from "../core/app.ts";
import { FairleadError } from "../core/errors.ts";
import { createRedactor, redactError, redactMessages } from "../core/redact.ts";
import { FLAG_WORDING, type OptionWording } from "../core/wording.ts";
import { deleteApp } from "../engine/delete.ts";
import { diff } from "../engine/diff.ts";
import { createReleaseRenderer } from "../engine/helm/renderer.ts";
import { createValuesReader } from "../engine/helm/values-reader.ts";
import type {
  AppOptions,
  DeleteOptions,
  PlanOptions,
  RollbackOptions,
  StatusOptions,
  SyncOptions,
  TestOptions,
} from "../engine/options.ts";
import { planOnCluster } from "../engine/prepare/prepare.ts";
import type { SyncResult } from "../engine/result.ts";
import {
  type AppStatus,
  type AppSummary,
  listApps,
  type Revision,
  readRevisions,
  readStatus,
} from "../engine/status.ts";
import { supervise } from "../engine/supervise.ts";
import { rollback, sync } from "../engine/sync.ts";
import { createSyncTarget, type SyncTarget } from "../engine/target.ts";
import { testApp } from "../engine/test.ts";
import type { ConnectOptions } from "../kube/cluster.ts";
import { openCluster } from "../kube/connect.ts";
import { fetchCapabilities } from "../kube/discovery.ts";
import { loadRestConfig } from "../kube/kubeconfig/resolve.ts";
import type { Difference } from "../plan/diff/difference.ts";
import { planWithoutCluster } from "../plan/offline.ts";
import type { Plan } from "../plan/plan.ts";
import type { Explanation, WhyOptions } from "../query/why/explanation.ts";
import { isInstalledInHelm, readReleaseState } from "../release/state.ts";
import type { Capabilities } from "../source/source.ts";
import { refuseUnresolvedSecrets } from "../source/unresolved-secrets.ts";
import { type ApplicationCalls, bindApplicationCalls } from "./applications/calls.ts";
import type { AdoptApplicationOptions } from "./applications/options.ts";
import { bindInspectionCalls, type InspectionCalls } from "./inspection.ts";
import { bindObjectCalls, type ObjectCalls } from "./objects.ts";

export interface ClientOptions extends ConnectOptions {
  /** Takes the warnings that belong to no run, such as the API server's and the hazards that `diff` meets. */
  readonly onWarning?: (message: string) => void;
  /** @internal How messages name the options that they advise. Default: as flags. */
  readonly wording?: OptionWording;
  /** @internal Whether the handshake begins at once. No request is sent and no credential plugin runs for it. */
  readonly dialsEarly?: boolean;
}

export interface ListOptions {
  /** Default: the connection's. */
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly signal?: AbortSignal;
}

/**
 * Fairlead on one cluster. A call that stops before its first write rejects, with a `FairleadError` or with the
 * reason of its aborted signal. Once it has begun to write, it resolves with a result whatever the outcome,
 * unless it loses its lock or the cluster and so cannot record one. No event, result or error holds a Secret's value.
 */
export interface Client extends ApplicationCalls, InspectionCalls {
  readonly server: string;
  /** The context's namespace, or `default`. */
  readonly namespace: string;
  /** Whether this is a sandbox, in which no container runs and no webhook is called. */
  readonly rehearsal: boolean;
  /** @internal Single objects, for the resources of Terraform. */
  readonly objects: ObjectCalls;
  /** Plans, applies, and waits until this revision is running or cannot be. */
  sync(options: SyncOptions): Promise<SyncResult>;
  /** What `sync` would do. It writes nothing. */
  plan(options: PlanOptions): Promise<Plan>;
  /** How `sync` would change each object, from the server's dry run. It writes nothing. */
  diff(options: PlanOptions): Promise<Difference[]>;
  /** Syncs an earlier revision's manifests, as a new revision. Resolves with undefined if there is no such app. */
  rollback(options: RollbackOptions): Promise<SyncResult | undefined>;
  /** The oldest first. Undefined if there is no such app. */
  history(options: AppOptions): Promise<Revision[] | undefined>;
  /** Removes the app's objects and its record. Resolves with undefined if there is no such app. */
  delete(options: DeleteOptions): Promise<SyncResult | undefined>;
  /** Runs the app's Helm test hooks, and reports each with its log. Resolves with undefined if there is no such app. */
  test(options: TestOptions): Promise<SyncResult | undefined>;
  list(options?: ListOptions): Promise<AppSummary[]>;
  /** Undefined if there is no such app. */
  status(options: StatusOptions): Promise<AppStatus | undefined>;
  /** The latest revision of a Helm release, whichever tool deployed it. Undefined if none is installed, or to be seen. */
  helmRelease(options: AppOptions): Promise<{ readonly revision: number; readonly status: string } | undefined>;
  /** Explains an app, Helm release, Argo CD Application or object. It only reads, and rejects if there is none. */
  why(options: WhyOptions): Promise<Explanation>;
  /** What `render` shows a chart: the cluster's version and APIs, its objects for `lookup`, and the release's history. */
  capabilities(options?: { readonly signal?: AbortSignal }): Promise<Capabilities>;
  /**
   * Moves an Application or a set, with those below it, from Argo CD's namespace to Fairlead's or back, and leaves their
   * objects alone. It resolves with the problems if its checks find any. If it is cut off, the same call finishes the move.
   */
  adoptApplication(options: AdoptApplicationOptions): Promise<Adoption>;
  /** Ends every call and connection at once. A run that it cuts off is like one that was killed. */
  close(): void;
}

/** For the calls that only read. Their signal may bring a limit. */
const NO_LIMIT = { timeout: 0 };

export async function connect(options: ClientOptions = {}): Promise<Client> {
  const access = await loadRestConfig(options);
  const cluster = openCluster(access, { onWarning: options.onWarning, dialsEarly: options.dialsEarly });
  const closing = new AbortController();
  const warn = (message: string): void => options.onWarning?.(message);
  const toApp = ({ name, namespace = cluster.namespace }: AppOptions): App => validateApp({ name, namespace });
  const { wording = FLAG_WORDING } = options;
  const createTarget = (app: App): SyncTarget => ({ ...createSyncTarget(cluster, app), wording });
  const toTarget = (given: AppOptions): SyncTarget => createTarget(toApp(given));
  const user = { cluster, access, options, warn };
  return {
    server: cluster.server,
    namespace: cluster.namespace,
    rehearsal: cluster.rehearsal,
    objects: bindObjectCalls(cluster),
    sync: (given) => supervise(given, closing.signal, (checked) => sync(toTarget(checked), checked)),
    plan: (given) =>
      supervise({ ...given, ...NO_LIMIT }, closing.signal, (checked) => planOnCluster(toTarget(checked), checked)),
    diff: (given) =>
      supervise({ ...given, ...NO_LIMIT }, closing.signal, (checked) =>
        diff(toTarget(checked), checked, (hazard) => warn(checked.supervision.redact(hazard))),
      ),
    rollback: (given) => supervise(given, closing.signal, (checked) => rollback(toTarget(checked), checked)),
    history: async (given) => readRevisions(cluster, toApp(given), given.signal),
    delete: (given) => supervise(given, closing.signal, (checked) => deleteApp(toTarget(checked), checked)),
    status: async (given) => readStatus(cluster, toApp(given), given),
    test: (given) => supervise(given, closing.signal, (checked) => testApp(toTarget(checked), checked)),
    capabilities: async (given) => ({
      ...(await fetchCapabilities(cluster, given)),
      renderRelease: (chart, request) => createReleaseRenderer(createTarget(request.app))(chart, request),
      readValues: createValuesReader({ cluster }),
    }),
    helmRelease: async (given) => {
      const { revisions } = await readReleaseState(toTarget(given), toApp(given), undefined, given.signal);
      const last = isInstalledInHelm(revisions) ? revisions.at(-1) : undefined;
      return last && { revision: last.version, status: last.status };
    },
    why: async (given) => (await import("../query/why/why.ts")).explainTarget(cluster, given),
    list: ({ namespace = cluster.namespace, allNamespaces, signal } = {}) =>
      listApps(cluster, allNamespaces ? undefined : namespace, warn, signal),
    ...bindApplicationCalls(cluster, closing.signal),
    ...bindInspectionCalls(user, closing.signal),
    adoptApplication: (given) =>
      withChildAbort([closing.signal, given.signal], async ({ signal }) =>
        (await import("./applications/adopt.ts")).adoptApplication(user, { ...given, signal }),
      ),
    close: () => {
      closing.abort(new FairleadError("failed", "The client was closed."));
      cluster.close();
    },
  };
}

/** What a first `sync` would do, with no cluster to ask. The namespace is `default` unless one is given. */
export function planOffline({ name, namespace = "default", manifests, ...options }: PlanOptions): Plan {
  const redact = createRedactor(manifests.map(({ object }) => object));
  try {
    refuseUnresolvedSecrets(manifests);
    return redactMessages(planWithoutCluster(validateApp({ name, namespace }), manifests, options), redact);
  } catch (error) {
    throw redactError(error, redact);
  }
}
