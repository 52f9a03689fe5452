/** Words what Argo CD deletes and Fairlead does not. */
import type { ApplicationPreview, ObjectChange } from "../../../../index.ts";

/** Whether an app loses something under Argo CD that the rest of the report shows as kept. */
export function hasLosses({ objects, findings, isKeptOnlyByFairlead }: ApplicationPreview): boolean {
  const isWarned = findings.some(({ type }) => type === "data-loss");
  return isKeptOnlyByFairlead === true || isWarned || objects.some(({ underArgoCd }) => underArgoCd);
}

export function describeLosses(
  { objects, change, isKeptOnlyByFairlead }: ApplicationPreview,
  formatObjects: (objects: readonly ObjectChange[]) => string,
): string[] {
  const lost = objects.filter(({ underArgoCd }) => underArgoCd);
  const [kept, moved] = [
    lost.filter(({ action }) => action === "keep"),
    lost.filter(({ action }) => action === "move"),
  ];
  const option = change === "deleted" ? "Delete=false" : "Prune=false";
  const remedy = `To keep each under both, first merge the annotation argocd.argoproj.io/sync-options: ${option} on it.`;
  const sentences = [
    ...(kept.length > 0 ? [`Argo CD deletes ${formatObjects(kept)}, which only Fairlead keeps.`] : []),
    ...(moved.length > 0 ? [`Argo CD deletes ${formatObjects(moved)}, unless the new owner syncs first.`] : []),
  ];
  return [
    ...(isKeptOnlyByFairlead ? ["Argo CD deletes this Application at once. Only Fairlead holds that back."] : []),
    ...(sentences.length > 0 ? [[...sentences, remedy].join("\n")] : []),
  ];
}
