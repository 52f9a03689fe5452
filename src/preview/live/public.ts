import type { AppPair } from "../ownership.ts";
import type { ApplicationPreview, PreviewOptions } from "../report.ts";
import type { OfflinePreview } from "./change.ts";

/** The previews that the clusters amend or add. Without `live` there are none, and no cluster's code is loaded. */
export async function reviewIfLive(
  offline: OfflinePreview,
  { live, signal = new AbortController().signal }: PreviewOptions,
): Promise<ReadonlyMap<AppPair, ApplicationPreview>> {
  return live ? (await import("./review.ts")).reviewOnClusters(offline, live, signal) : new Map();
}
