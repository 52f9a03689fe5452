import { keyOf } from "../../resource/identity.ts";
import { prepare } from "../../sync/prepare.ts";
import type { Site } from "../../sync/site.ts";
import { sync } from "../../sync/sync.ts";
import type { Sighted } from "./facts.ts";
import { failureOf } from "./results.ts";
import type { Seen } from "./sight.ts";

/* Work that is no operation, and leaves the status of the last one as it is. */

type Ground = Pick<Sighted, "brief" | "sight"> & { readonly site: Site; readonly signal: AbortSignal };

/** Whether a sync would now get past what stopped it. It writes nothing. */
export async function probe(keys: readonly string[], { brief, sight, site, signal }: Ground): Promise<boolean> {
  const order = { ...brief.options, manifests: sight.desired.manifests, prune: brief.automated?.prune, signal };
  const culprits = new Set(keys);
  const { trials } = await prepare(site, order, "plan");
  return [...trials].every(([{ key, api }, { rejection }]) => !culprits.has(key) || (api && !rejection));
}

/** Gives why it failed, if it did. */
export async function mend(objects: readonly Seen[], ground: Ground): Promise<string | undefined> {
  const { brief, sight, site, signal } = ground;
  const keys = new Set(objects.map(({ ref }) => keyOf(ref)));
  const result = await sync(site, {
    ...{ ...brief.options, manifests: sight.desired.manifests, signal },
    only: (ref) => keys.has(keyOf(ref)),
    leavesLastWave: true,
  });
  return result.outcome === "succeeded" ? undefined : failureOf(result);
}
