import { type ObjectRef, toKey, toKindKey } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import { createRedactor, type Redact } from "../../core/redact.ts";
import type { SyncTarget } from "../../engine/target.ts";
import { ignoreForbidden } from "../../kube/cache/snapshot.ts";
import { SECRETS } from "../../kube/endpoints.ts";
import { maskCredentials } from "../../source/url.ts";
import { findUsedSecrets } from "../inspect/live-objects.ts";
import { type AppSnapshot, readLiveObjects } from "./app-detail.ts";
import { toChildTarget } from "./graph.ts";

const MAX_LINES = 5000;

export function cutLines(lines: readonly string[]): string[] {
  const rest = lines.length > MAX_LINES ? [`… and ${lines.length - MAX_LINES} more lines`] : [];
  return [...lines.slice(0, MAX_LINES), ...rest];
}

/** Hides the values of the app's Secrets, past and present, and of those that its objects read, as far as they may be read. */
export async function loadRedactor(
  { stored, input }: AppSnapshot,
  target: SyncTarget,
  objects: readonly KubeObject[],
  signal: AbortSignal,
): Promise<Redact> {
  const declared = stored?.revision?.declared.map(({ object }) => object) ?? [];
  // A reader with no key to the record lacks just the objects that hold secrets, so the live ones stand in.
  const known = new Set(stored?.revision?.declared.map(({ key }) => key));
  const isSealed = (ref: ObjectRef): boolean => known.size > 0 && !known.has(toKey(ref)) && !toChildTarget(ref);
  const own = input.objects.flatMap(({ ref }) => (toKindKey(ref) === "Secret" || isSealed(ref) ? ref : []));
  const used = new Map(findUsedSecrets([...objects, ...input.manifests]).map((ref) => [toKey(ref), ref]));
  const reads = [...used.values()].map((ref) =>
    ignoreForbidden(target.cluster.get({ ...ref, api: SECRETS }, { signal })),
  );
  const [live, found] = await Promise.all([readLiveObjects(target, own, signal), Promise.all(reads)]);
  const secrets = [...live, ...found.flatMap((each) => each ?? []), ...(stored?.pastSecrets ?? [])];
  const redact = createRedactor([...objects, ...declared, ...secrets]);
  return (text) => maskCredentials(redact(text));
}
