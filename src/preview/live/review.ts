/** Reviews, on their clusters, the Applications that a change reaches. It writes nothing. */

import { FairleadError } from "../../core/errors.ts";
import { Limiter } from "../../core/limiter.ts";
import { restrictToDryRuns } from "../../engine/restrict.ts";
import { openCluster } from "../../kube/connect.ts";
import { loadRestConfig } from "../../kube/kubeconfig/resolve.ts";
import { ApplicationInspector } from "../../query/inspect/inspector.ts";
import type { AppSnapshot } from "../app-snapshot.ts";
import { createEntryTest } from "../objects.ts";
import { type AppPair, getClusterKey } from "../ownership.ts";
import type { ApplicationPreview, PreviewOptions } from "../report.ts";
import {
  getPreview,
  type ReviewContext,
  type ReviewedApplication,
  reviewOnCluster,
  withFindings,
} from "./application.ts";
import { collectPendingChange, type OfflinePreview, type PendingChange } from "./change.ts";
import { completeFindings, describeUnchecked } from "./findings.ts";
import { findControllerNamespace } from "./fleet.ts";
import { createQuotaJudge } from "./quotas.ts";

const AT_ONCE = 8;

/** An app whose files change is reviewed even if nothing showed without a cluster, since a chart may ask that for more. */
function listReached({ rendered, previews }: OfflinePreview): (readonly [AppPair, AppSnapshot])[] {
  return [...rendered.keys()].flatMap((app) => {
    const snapshot = app.head ?? app.base;
    return snapshot && (previews.has(app) || app.hasNewSources) ? [[app, snapshot] as const] : [];
  });
}

function describeError(
  offline: OfflinePreview,
  app: AppPair,
  snapshot: AppSnapshot,
  error: unknown,
): ReviewedApplication {
  if (!(error instanceof FairleadError)) throw error;
  const finding = describeUnchecked(error.message);
  return { preview: withFindings(getPreview(offline, app, snapshot), [finding]) };
}

function sharePending(offline: OfflinePreview): ReviewContext["getPending"] {
  const byCluster = new Map<string, PendingChange>();
  return (app, snapshot) => {
    const key = getClusterKey(app, snapshot);
    const pending = byCluster.get(key) ?? collectPendingChange(offline, app, snapshot);
    byCluster.set(key, pending);
    return pending;
  };
}

export async function reviewOnClusters(
  offline: OfflinePreview,
  options: NonNullable<PreviewOptions["live"]>,
  signal: AbortSignal,
): Promise<Map<AppPair, ApplicationPreview>> {
  const access = await loadRestConfig(options);
  const reached = listReached(offline);
  if (reached.length === 0) return new Map();
  const opened = openCluster(access);
  const cluster = restrictToDryRuns(opened);
  const openContext = async (): Promise<ReviewContext> => {
    const controllerNamespace =
      options.namespace ?? (await findControllerNamespace(cluster, offline.sides.base, signal));
    const user = { cluster, access, options, warn: (message: string) => void offline.assumed.add(message) };
    const inspector = new ApplicationInspector(user, { namespace: controllerNamespace, isStrict: true, signal });
    const hasOwnEntry = createEntryTest(offline.rendered.keys());
    return {
      ...offline,
      inspector,
      cluster,
      controllerNamespace,
      signal,
      hasOwnEntry,
      getPending: sharePending(offline),
    };
  };
  const opening = openContext();
  const limit = new Limiter(AT_ONCE);
  try {
    const reviews = reached.map(([app, snapshot]) =>
      opening
        .then((context) => limit.add(() => reviewOnCluster(context, app, snapshot)))
        .catch((error: unknown) => {
          signal.throwIfAborted();
          return describeError(offline, app, snapshot, error);
        })
        .then((review) => ({ app, ...review })),
    );
    const all = await Promise.all(reviews);
    const judgeQuotas = createQuotaJudge(all.flatMap(({ claims = [] }) => claims));
    // An Application that is new will be run by what runs the others.
    const controllers = new Set(all.flatMap(({ controller }) => controller ?? []));
    const [common] = controllers.size === 1 ? controllers : [];
    return new Map(
      all.flatMap(({ app, preview, controller = common, claims = [], mask = offline.getRedactor(app) }) =>
        preview ? [[app, completeFindings({ ...preview, controller }, judgeQuotas(claims), mask)]] : [],
      ),
    );
  } finally {
    limit.clear();
    (await opening.catch(() => undefined))?.inspector.close();
    opened.close();
  }
}
