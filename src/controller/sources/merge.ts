import { firstFew } from "../../resource/errors.ts";
import { formatRef, keyOf, refOf } from "../../resource/identity.ts";
import { formatOrigin, type Manifest } from "../../resource/object.ts";
import type { Desired } from "./sources.ts";

/** As in Argo CD, the last declaration of an object wins, within one source too. */
export function merge(
  bySource: readonly (readonly Manifest[])[],
  namespace: string,
): Pick<Desired, "manifests" | "repeated"> {
  const declared = new Map<string | Manifest, { readonly manifest: Manifest; readonly places: string[] }>();
  for (const [index, manifests] of bySource.entries()) {
    for (const manifest of manifests) {
      // Each object with only a generateName is one of its own.
      const key = manifest.object.metadata.name ? keyOf({ namespace, ...refOf(manifest.object) }) : manifest;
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
        const name = formatRef(refOf(manifest.object), namespace);
        return `${name} is declared ${places.length} times, and the last is used: ${firstFew(places).join(", ")}.`;
      }),
  };
}
