/** Adds the installation to the stamps that have none, or its other ID. It changes nothing else, so nothing restarts. */
import { buildInstallationPatch } from "../../core/app.ts";
import { hasStatus } from "../../kube/errors.ts";
import type { Comparison } from "../compare.ts";
import type { SyncTarget } from "../target.ts";

/** Each patch holds only for the object as it was compared. One that has changed waits for the next comparison. */
export async function migrateStamps({ app, cluster }: SyncTarget, compared: Comparison, signal: AbortSignal) {
  const patches = compared.objects.map(async ({ ref, version, live, hasOldStamp }) => {
    const api = hasOldStamp && compared.catalog.find(ref, version);
    if (!api || !live) return;
    await cluster.patch({ ...ref, api }, "merge", buildInstallationPatch(live, app), { signal }).catch((error) => {
      if (!hasStatus(error, 404, 409)) throw error;
    });
  });
  await Promise.all(patches);
}
