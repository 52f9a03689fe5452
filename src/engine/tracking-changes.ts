/** Takes out of a difference the marks that Argo CD adds to what it applies, and that no manifest declares. */
import type { App } from "../core/app.ts";
import { type FieldPath, getIn, withField } from "../core/json.ts";
import type { KubeObject } from "../core/object.ts";
import {
  INSTALLATION_ID,
  isAppliedByArgoCd,
  listInstanceNames,
  listTrackingLabels,
  TRACKING_ID,
} from "../plan/apply/tracking.ts";
import { type Difference, toDiffSides } from "../plan/diff/difference.ts";

const ANNOTATIONS = [TRACKING_ID, INSTALLATION_ID];
const LONGEST_LABEL = 63;

/** The labels of a live object that Argo CD has set. A chart may declare one of them too, and may mean to change it. */
function findTrackingLabels(before: KubeObject, after: KubeObject, app: App) {
  const values = listInstanceNames(app).map((name) => name.slice(0, LONGEST_LABEL));
  // Where it tracks by label alone, it overwrites the declared value.
  const overwrites = before.metadata.annotations?.[TRACKING_ID] === undefined && isAppliedByArgoCd(before);
  return listTrackingLabels(app).filter(
    (label) =>
      values.includes(before.metadata.labels?.[label] ?? "") && (overwrites || !after.metadata.labels?.[label]),
  );
}

/** Undefined if nothing else differs. `live` is the object as it was read, with its field managers. */
export function withoutTrackingChanges(
  difference: Difference,
  live: KubeObject | undefined,
  app: App,
): Difference | undefined {
  const { before, after } = difference;
  if (!before || !after || !live) return difference;
  const paths: FieldPath[] = [
    ...ANNOTATIONS.map((name) => ["metadata", "annotations", name]),
    ...findTrackingLabels(live, after, app).map((name) => ["metadata", "labels", name]),
  ];
  const marks = paths.filter((path) => getIn(before, ...path) !== undefined);
  const marked = marks.reduce((rest, path) => withField(rest, path, getIn(before, ...path)), after);
  return toDiffSides(before, marked) && { ...difference, after: marked };
}
