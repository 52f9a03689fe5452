/** One object is often found several times: in its file, and in what a kustomization or a parent app makes of that. Pure. */
import { digestOf } from "../resource/json.ts";
import type { Manifest } from "../resource/object.ts";
import { isWithin } from "../source/render/place.ts";
import type { Output } from "./renderer.ts";
import { identityOf, roleOf } from "./subjects.ts";

/** What is rendered takes the place of what it was rendered from. */
export function overlaid(earlier: readonly Manifest[], outputs: readonly Output[]): Manifest[] {
  const replaced = new Set<Manifest>();
  const later = outputs.flatMap(({ manifests, read }) => {
    const subjects = manifests.filter(roleOf);
    if (subjects.length === 0) return [];
    const files = new Set([...read, ...manifests.map(({ origin }) => origin.file)]);
    const isNear = ({ origin }: Manifest): boolean => read.some((path) => isWithin(path, origin.file));
    const identities = new Set(subjects.map(identityOf));
    const originals = earlier.filter(
      (each) => files.has(each.origin.file) || (identities.has(identityOf(each)) && isNear(each)),
    );
    for (const each of originals) replaced.add(each);
    return subjects.map((manifest) => {
      // Rendered output has no lines, and the file that a person would edit has.
      const [original, rival] = originals.filter((each) => identityOf(each) === identityOf(manifest));
      return original && !rival && !manifest.origin.line ? { ...original, object: manifest.object } : manifest;
    });
  });
  return distinct([...earlier.filter((each) => !replaced.has(each)), ...later]);
}

/** Two of one name that differ both stay, as those of two clusters do. */
function distinct(manifests: readonly Manifest[]): Manifest[] {
  const keyOf = (each: Manifest): string => digestOf([identityOf(each), { ...each.object, metadata: undefined }]);
  return [...new Map(manifests.map((each) => [keyOf(each), each])).values()];
}
