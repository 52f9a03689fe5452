/** The ground for an operation that brings no manifests of its own: a deletion, or a run of the tests. */

import type { Manifest } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { readSnapshot } from "../../kube/cache/snapshot.ts";
import { parsePlacement } from "../../plan/desired/annotations.ts";
import { type HookTrigger, selectHelmHooks } from "../../plan/desired/hooks.ts";
import { toDesiredObjects } from "../../plan/desired/objects.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { ReleaseState } from "../../release/state.ts";
import { assignManagers, withTakenOver } from "../helm/releases.ts";
import { indexInventory, recoverEntries } from "../history/inventory.ts";
import { readHistory } from "../history/revisions.ts";
import type { AppOptions, AppSettings } from "../options.ts";
import { type SyncTarget, toAppSelector } from "../target.ts";
import { Autoscalers } from "../tasks/autoscalers.ts";
import { Updater } from "../tasks/updater.ts";
import type { PreparedSync } from "./prepared.ts";
import { pickRevision } from "./prepared.ts";

/** An app as it was last deployed. */
export interface RecordedApp extends Omit<PreparedSync, "plan" | "declared" | "operation" | "pruneCandidates"> {
  readonly stored: StoredRecord;
  /** The number of the revision that was deployed last, which is not the record's if Helm deployed it. */
  readonly latestRevision: number;
  /** Whether the archive is damaged, or a delete hook in it cannot be unsealed. */
  readonly lacksManifests: boolean;
  readonly releaseStates: readonly ReleaseState[];
}

const isDeleteHook = ({ object }: Manifest): boolean =>
  parsePlacement(object).phases.some((phase) => phase.endsWith("Delete"));

/** Reads an app as it was last deployed, if there is one. The sync options add to those of its last revision. */
export async function readRecordedApp(
  target: SyncTarget,
  options: AppOptions & Pick<AppSettings, "syncOptions">,
  trigger?: HookTrigger,
): Promise<RecordedApp | undefined> {
  const { signal } = options;
  const { app, cluster, forbids } = target;
  const history = await readHistory(target, signal);
  if (!history) return undefined;
  const { catalog, stored, takeover } = history;
  // The manifests that were deployed last, by either tool.
  const loaded = history.loadRevision(takeover.revisions.at(-1)?.revision ?? stored.state.revision);
  const { manifests: last = [], settings = stored.state } = loaded ?? {};
  const syncOptions = [...(settings.syncOptions ?? []), ...(options.syncOptions ?? [])];
  // Whoever can edit the record must gain nothing by it.
  const allowed = toDesiredObjects(last, app.namespace, catalog, syncOptions).filter(({ ref }) => !forbids?.(ref));
  const manifests = selectHelmHooks(assignManagers(allowed, history.releases), () => trigger);
  const recovered = stored.isRestored ? await recoverEntries(target, stored, stored.state.inventory, signal) : [];
  const inventory = withTakenOver(indexInventory(stored, app, catalog, recovered), takeover);
  const wanted = [...inventory.values()].flatMap(({ ref, version }) =>
    forbids?.(ref) ? [] : { ref, version, essential: true },
  );
  const live = await readSnapshot(wanted, { cluster, catalog, signal, labelSelector: toAppSelector(app) });
  return {
    ...pickRevision(stored.state),
    catalog,
    stored,
    manifests,
    inventory,
    live,
    syncOptions,
    releases: [],
    lacksManifests: loaded ? (loaded.sealed ?? []).some(isDeleteHook) : stored.state.history.length > 0,
    latestRevision: history.revisions.at(-1)?.revision ?? stored.state.revision,
    releaseStates: history.releases,
    dryRuns: new Map(),
    mayAdopt: () => false,
    updater: new Updater({ cluster, autoscalers: new Autoscalers(cluster, catalog, [], []) }),
    redact: createRedactor([...manifests.map(({ object }) => object), ...live.objects]),
  };
}
