import type { AppPair } from "../ownership.ts";
import type { ApplicationPreview } from "../report.ts";
import type { OfflinePreview } from "./change.ts";
import type { LivePreviewOptions } from "./options.ts";

/** The previews that the clusters amend or add. Without `live` there are none, and no cluster's code is loaded. */
export async function reviewIfLive(
  offline: OfflinePreview,
  { live, signal = new AbortController().signal }: LivePreviewOptions,
): Promise<ReadonlyMap<AppPair, ApplicationPreview>> {
  return live ? (await import("./review.ts")).reviewOnClusters(offline, live, signal) : new Map();
}
