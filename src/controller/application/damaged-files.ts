import { FairleadError } from "../../core/errors.ts";
import { formatRef, toRef } from "../../core/identity.ts";
import { readDeployedManifests } from "../../engine/history/revisions.ts";
import type { SyncTarget } from "../../engine/target.ts";
import type { ManifestResponse } from "../../source/generate.ts";

/** Throws if a file that was skipped as no manifest had objects at the last sync. It is damaged, and they would be pruned. */
export async function refuseDamagedFiles(
  { unparsed = [] }: ManifestResponse,
  target: SyncTarget,
  signal: AbortSignal,
): Promise<void> {
  const deployed = unparsed.length > 0 ? await readDeployedManifests(target, signal) : undefined;
  const lost = deployed?.find(({ origin }) => unparsed.includes(origin.file));
  if (!lost) return;
  const problem = `${lost.origin.file} is not valid YAML, and declared ${formatRef(toRef(lost.object))} at the last sync`;
  throw new FairleadError("input", `${problem}. Mend the file, or delete it.`);
}
