/** Reads what an app has deployed now: its record, with whatever Helm has deployed since the last sync. */

import { type ApiCatalog, toKey, toKindKey, toRef } from "../../core/identity.ts";
import { CRD } from "../../core/kinds.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import type { InventoryEntry, RecordHead, RecordState } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import { completeImported, type HelmTakeover, withTakenOver } from "../helm/takeover.ts";
import { locateRecord, type SyncTarget } from "../target.ts";
import { indexInventory } from "./inventory.ts";
import { readArchiveOrEmpty, readHelmChanges, unpackRevision } from "./revisions.ts";

const NO_TAKEOVER: HelmTakeover = { revisions: [], entries: [] };

/** The inventory after Helm's revisions, in which what the last of them has dropped is `left`. */
async function readInventory(
  target: SyncTarget,
  { stored, catalog }: { readonly stored: StoredRecord; readonly catalog: ApiCatalog },
  takeover: HelmTakeover,
  signal: AbortSignal | undefined,
): Promise<InventoryEntry[]> {
  const inventory = [...withTakenOver(indexInventory(stored, target.app, catalog), takeover).values()];
  const last = takeover.revisions.at(-1);
  if (!last) return inventory;
  const archive = await readArchiveOrEmpty(locateRecord(target, signal), stored);
  const { manifests } = completeImported(last, unpackRevision(target.app, archive, stored.state.revision));
  // A manifest that names no namespace is in that of its release.
  const declared = new Set(manifests.map(({ object }) => toKey(toRef(object))));
  const isDeclared = ({ ref }: InventoryEntry): boolean =>
    declared.has(toKey(ref)) || declared.has(toKey({ ...ref, namespace: undefined }));
  // Helm's revisions do not list what came from a chart's `crds` folder.
  return inventory.map((entry) =>
    isDeclared(entry) || toKindKey(entry.ref) === CRD ? entry : { ...entry, left: true },
  );
}

/** An app's record as it would be if it had taken in Helm's later revisions. */
export interface DeployedApp extends Pick<RecordState, "inventory" | "history"> {
  readonly head: RecordHead;
  /** Whether Helm deployed the last revision, and the record does not know of it yet. */
  readonly isFromHelm: boolean;
}

export async function readDeployedApp(
  target: SyncTarget,
  record: { readonly stored: StoredRecord; readonly catalog: ApiCatalog },
  signal?: AbortSignal,
): Promise<DeployedApp> {
  const { state } = record.stored;
  // A release that is installed after the app's deletion is not the app's.
  const changes =
    state.operation.type === "sync" ? await ignoreForbidden(readHelmChanges(target, record, signal)) : undefined;
  const takeover = changes?.takeover ?? NO_TAKEOVER;
  const inventory = await readInventory(target, record, takeover, signal);
  const history = [...state.history, ...takeover.revisions.map(({ past }) => past)];
  const last = takeover.revisions.at(-1)?.past;
  if (!last) return { head: state, inventory, history, isFromHelm: false };
  const { revision, source, by, startedAt, finishedAt, outcome, message } = last;
  const operation = { ...state.operation, by, startedAt, finishedAt, outcome, message };
  const size = inventory.filter(({ left }) => !left).length;
  return { head: { ...state, revision, source, size, operation }, inventory, history, isFromHelm: true };
}
