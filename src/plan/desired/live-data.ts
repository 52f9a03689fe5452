/** Keeps a rollback from taking back what holds data: the keys that a Secret has gained, and the size of a claim. */

import { toKindKey } from "../../core/identity.ts";
import { getFields, getIn, withField } from "../../core/json.ts";
import { CLAIM } from "../../core/kinds.ts";
import type { KubeObject } from "../../core/object.ts";
import { parseQuantity } from "../../core/units.ts";
import { type ClusterView, findLive } from "../../core/view.ts";
import { MANAGER } from "../../plan/apply/migration.ts";
import { type DesiredObject, digestObject } from "./objects.ts";

const CLAIM_SIZE = ["spec", "resources", "requests", "storage"];

/** The Secret with the keys that its manager has added since. Those of others stay anyway. */
function withGainedKeys({ object, manager = MANAGER }: DesiredObject, live: KubeObject): KubeObject {
  const own = live.metadata.managedFields?.find((entry) => entry.manager === manager && entry.operation === "Apply");
  const declared = getFields(object, "data");
  const gained = Object.entries(getFields(live, "data")).filter(
    ([key]) => !Object.hasOwn(declared, key) && getIn(own?.fieldsV1, "f:data", `f:${key}`) !== undefined,
  );
  return gained.length > 0 ? withField(object, ["data"], { ...declared, ...Object.fromEntries(gained) }) : object;
}

function withGrownSize({ object }: DesiredObject, live: KubeObject): KubeObject {
  const size = getIn(live, ...CLAIM_SIZE);
  return parseQuantity(size) > parseQuantity(getIn(object, ...CLAIM_SIZE))
    ? withField(object, CLAIM_SIZE, size)
    : object;
}

const KEEPERS: Readonly<Record<string, typeof withGainedKeys>> = { Secret: withGainedKeys, [CLAIM]: withGrownSize };

export function withLiveData(
  declared: readonly DesiredObject[],
  view: ClusterView,
  syncOptions: readonly string[] = [],
): DesiredObject[] {
  return declared.map((each) => {
    const live = each.placement.hook ? undefined : findLive(view, each.ref);
    const object = live && KEEPERS[toKindKey(each.ref)]?.(each, live);
    if (!object || object === each.object) return each;
    return { ...each, object, digest: digestObject(object, each.handling, syncOptions) };
  });
}
