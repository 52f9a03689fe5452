/** The ground for an operation that brings no manifests of its own: a deletion, or a run of the tests. */

import { survey } from "../observe/survey.ts";
import { type Declared, declare } from "../plan/declared.ts";
import { type HookTrigger, selectHelmHooks } from "../plan/helm-hooks.ts";
import { placementOf } from "../plan/placement.ts";
import type { Stored } from "../record/store.ts";
import type { ReleaseState } from "../release/state.ts";
import { APP_LABEL } from "../resource/app.ts";
import type { Manifest } from "../resource/object.ts";
import { redactorFor } from "../resource/redact.ts";
import { readHistory } from "./app-history.ts";
import { Autoscalers } from "./autoscalers.ts";
import { withTakenOver } from "./helm-takeover.ts";
import { inventoryOf } from "./inventory.ts";
import type { AppOptions, AppSettings } from "./options.ts";
import type { Prepared } from "./prepared.ts";
import { recoverEntries } from "./recovery.ts";
import { assignManagers } from "./releases.ts";
import { readGround, type Site } from "./site.ts";
import { Updater } from "./update.ts";

/** An app as it was last deployed. */
export interface RecordedApp extends Omit<Prepared, "plan" | "declared" | "operation" | "leavers"> {
  readonly stored: Stored;
  /** The number of the revision that was deployed last, which is not the record's if Helm deployed it. */
  readonly latestRevision: number;
  /** The archive is damaged, or a delete hook in it cannot be unsealed. */
  readonly lacksManifests: boolean;
  readonly releaseStates: readonly ReleaseState[];
}

const isDeleteHook = ({ object }: Manifest): boolean =>
  placementOf(object).phases.some((phase) => phase.endsWith("Delete"));

/** Undefined if there is no such app. The sync options add to those of the last revision. */
export async function readRecordedApp(
  site: Site,
  options: AppOptions & Pick<AppSettings, "syncOptions">,
  trigger: HookTrigger,
): Promise<RecordedApp | undefined> {
  const { signal } = options;
  const { app, cluster, forbids } = site;
  const { catalog, stored } = await readGround(site, [], signal);
  if (!stored) return undefined;
  const { revision, digest, source, hooks, basis, renders } = stored.state;
  const history = await readHistory(site, { stored, catalog }, signal);
  const recalled = history.recallLatest();
  const { manifests: last = [], settings = stored.state } = recalled ?? {};
  const syncOptions = [...(settings.syncOptions ?? []), ...(options.syncOptions ?? [])];
  // Whoever can edit the record must gain nothing by it.
  const allowed = declare(last, app.namespace, catalog, syncOptions).filter(({ ref }) => !forbids?.(ref));
  const manifests: readonly Declared[] = selectHelmHooks(assignManagers(allowed, history.releases), () => trigger);
  const recovered = stored.isRestored ? await recoverEntries(site, stored, stored.state.inventory, signal) : [];
  const inventory = withTakenOver(inventoryOf(stored, app, catalog, recovered), history.takeover);
  const wanted = [...inventory.values()].flatMap(({ ref, version }) =>
    forbids?.(ref) ? [] : { ref, version, essential: true },
  );
  const live = await survey(wanted, { cluster, catalog, signal, labelSelector: `${APP_LABEL}=${app.name}` });
  return {
    ...{ catalog, stored, revision, digest, source, hooks, basis, renders, manifests, inventory, live, syncOptions },
    releases: [],
    lacksManifests: recalled ? (recalled.sealed ?? []).some(isDeleteHook) : stored.state.history.length > 0,
    latestRevision: history.revisions.at(-1)?.revision ?? revision,
    releaseStates: history.releases,
    trials: new Map(),
    mayAdopt: () => false,
    updater: new Updater(cluster, new Autoscalers(cluster, catalog, [], []), () => undefined),
    redact: redactorFor([...manifests.map(({ object }) => object), ...live.objects]),
  };
}
