import { findDeployed } from "../../release/state.ts";
import { listRevisions, readRevision } from "../../release/storage.ts";
import type { Inquiry } from "./inquiry.ts";

export interface StoredRelease {
  /** Helm's JSON. It holds the user's values, so no part of it is shown unless it is chosen by name. */
  readonly release: unknown;
  readonly revision: number;
  /** The last earlier revision that was deployed. */
  readonly lastGood?: number;
}

/** The latest revision that one of Helm's two storage drivers in the cluster has. */
export async function readRelease(kind: "Secret" | "ConfigMap", inquiry: Inquiry): Promise<StoredRelease | undefined> {
  const { cluster, catalog, name, namespace, signal } = inquiry;
  const api = catalog.find({ group: "", kind });
  if (!api) return undefined;
  const store = { cluster, release: { name, namespace }, signal };
  const revisions = await listRevisions(store, api);
  const latest = revisions.at(-1);
  const release = latest && (await readRevision(store, latest.version, api));
  return release && { release, revision: latest.version, lastGood: findDeployed(revisions.slice(0, -1))?.version };
}
