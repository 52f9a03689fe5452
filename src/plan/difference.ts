import { withoutStamp } from "../resource/app.ts";
import { kindKeyOf, type ObjectRef } from "../resource/identity.ts";
import { fieldsAt, toJson, withField } from "../resource/json.ts";
import type { KubeObject, Origin } from "../resource/object.ts";

/**
 * How a sync would change one object. Both sides are without status, bookkeeping and Fairlead's stamp, and a Secret's
 * values are masks that differ where the values do.
 */
export interface Difference {
  readonly ref: ObjectRef;
  readonly action: "create" | "update" | "recreate" | "prune";
  readonly origin?: Origin;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
}

const BOOKKEEPING = [
  ...["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"].map((key) => ["metadata", key]),
  // It repeats the whole object, and for a Secret its values.
  ["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"],
  ["status"],
];

function plain(object: KubeObject): KubeObject {
  const stripped = BOOKKEEPING.reduce((rest, path) => withField(rest, path, undefined), withoutStamp(object));
  const emptied = ["labels", "annotations"].filter(
    (key) => Object.keys(fieldsAt(stripped, "metadata", key)).length === 0,
  );
  return emptied.reduce((rest, key) => withField(rest, ["metadata", key], undefined), stripped);
}

function masked(object: KubeObject, other: KubeObject | undefined, side: string): KubeObject {
  if (kindKeyOf(object) !== "Secret") return object;
  const others = fieldsAt(other, "data");
  const masks = Object.entries(fieldsAt(object, "data")).map(([key, value]) => [
    key,
    Object.hasOwn(others, key) && others[key] !== value ? `*** (${side})` : "***",
  ]);
  // Other tools too keep a copy of the whole object in an annotation.
  const copies = Object.entries(object.metadata.annotations ?? {}).filter(([, text]) =>
    /(data|stringData)\\?"?\s*:/.test(text),
  );
  const hidden = copies.reduce((rest, [name]) => withField(rest, ["metadata", "annotations", name], "***"), object);
  return object.data ? { ...hidden, data: Object.fromEntries(masks) } : hidden;
}

/** A live object as it may be shown, with its status. */
export function fitToShow(live: KubeObject): KubeObject {
  return { ...masked(plain(live), undefined, ""), status: live.status };
}

/** The two sides as they are shown, or undefined if nothing that is shown differs. */
export function sidesOf(
  live: KubeObject | undefined,
  next: KubeObject | undefined,
): Pick<Difference, "before" | "after"> | undefined {
  const [before, after] = [live, next].map((side) => side && plain(side));
  if (toJson(before) === toJson(after)) return undefined;
  return { before: before && masked(before, after, "before"), after: after && masked(after, before, "after") };
}
