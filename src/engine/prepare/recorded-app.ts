/** The ground for an operation that brings no manifests of its own: a deletion, or a run of the tests. */

import { APP_LABEL } from "../../core/app.ts";
import type { Manifest } from "../../core/object.ts";
import { createRedactor } from "../../core/redact.ts";
import { readSnapshot } from "../../kube/cache/snapshot.ts";
import { parsePlacement } from "../../plan/desired/annotations.ts";
import { type HookTrigger, selectHelmHooks } from "../../plan/desired/hooks.ts";
import { type DesiredObject, toDesiredObjects } from "../../plan/desired/objects.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { ReleaseState } from "../../release/state.ts";
import { assignManagers } from "../helm/releases.ts";
import { withTakenOver } from "../helm/takeover.ts";
import { readHistory } from "../history/app-history.ts";
import { indexInventory } from "../history/inventory.ts";
import type { AppOptions, AppSettings } from "../options.ts";
import { readRecordAndKinds, type SyncTarget } from "../target.ts";
import { Autoscalers } from "../tasks/autoscalers.ts";
import { Updater } from "../tasks/updater.ts";
import type { PreparedSync } from "./prepared.ts";
import { recoverEntries } from "./recovery.ts";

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
  trigger: HookTrigger,
): Promise<RecordedApp | undefined> {
  const { signal } = options;
  const { app, cluster, forbids } = target;
  const { catalog, stored } = await readRecordAndKinds(target, [], signal);
  if (!stored) return undefined;
  const { revision, digest, source, hooks, basis, renders } = stored.state;
  const history = await readHistory(target, { stored, catalog }, signal);
  const loaded = history.loadLatest();
  const { manifests: last = [], settings = stored.state } = loaded ?? {};
  const syncOptions = [...(settings.syncOptions ?? []), ...(options.syncOptions ?? [])];
  // Whoever can edit the record must gain nothing by it.
  const allowed = toDesiredObjects(last, app.namespace, catalog, syncOptions).filter(({ ref }) => !forbids?.(ref));
  const manifests: readonly DesiredObject[] = selectHelmHooks(assignManagers(allowed, history.releases), () => trigger);
  const recovered = stored.isRestored ? await recoverEntries(target, stored, stored.state.inventory, signal) : [];
  const inventory = withTakenOver(indexInventory(stored, app, catalog, recovered), history.takeover);
  const wanted = [...inventory.values()].flatMap(({ ref, version }) =>
    forbids?.(ref) ? [] : { ref, version, essential: true },
  );
  const live = await readSnapshot(wanted, { cluster, catalog, signal, labelSelector: `${APP_LABEL}=${app.name}` });
  return {
    catalog,
    stored,
    revision,
    digest,
    source,
    hooks,
    basis,
    renders,
    manifests,
    inventory,
    live,
    syncOptions,
    releases: [],
    lacksManifests: loaded ? (loaded.sealed ?? []).some(isDeleteHook) : stored.state.history.length > 0,
    latestRevision: history.revisions.at(-1)?.revision ?? revision,
    releaseStates: history.releases,
    dryRuns: new Map(),
    mayAdopt: () => false,
    updater: new Updater(cluster, new Autoscalers(cluster, catalog, [], []), () => undefined),
    redact: createRedactor([...manifests.map(({ object }) => object), ...live.objects]),
  };
}
