import type { ManifestResponse } from "../controller/repo/types.ts";
import { truncateList } from "../core/errors.ts";
import { formatRef, toKey, toRef } from "../core/identity.ts";
import { formatOrigin, type Manifest } from "../core/object.ts";

/** As in Argo CD, the last declaration of an object wins, within one source too. */
export function mergeManifests(
  bySource: readonly (readonly Manifest[])[],
  namespace: string,
): Pick<ManifestResponse, "manifests" | "repeated"> {
  const declared = new Map<string | Manifest, { readonly manifest: Manifest; readonly places: string[] }>();
  for (const [index, manifests] of bySource.entries()) {
    for (const manifest of manifests) {
      // Each object with only a generateName is one of its own.
      const key = manifest.object.metadata.name ? toKey({ namespace, ...toRef(manifest.object) }) : manifest;
      const places = declared.get(key)?.places ?? [];
      places.push(formatOrigin(manifest.origin) + (bySource.length > 1 ? ` of source ${index + 1}` : ""));
      declared.set(key, { manifest, places });
    }
  }
  const all = [...declared.values()];
  return {
    manifests: all.map(({ manifest }) => manifest),
    repeated: all
      .filter(({ places }) => places.length > 1)
      .map(({ manifest, places }) => {
        const name = formatRef(toRef(manifest.object), namespace);
        return `${name} is declared ${places.length} times, and the last is used: ${truncateList(places).join(", ")}.`;
      }),
  };
}
