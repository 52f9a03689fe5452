/** The references that neither the cluster nor the change satisfies. It has no I/O. */
import { formatRef, toKey, toRef } from "../../core/identity.ts";
import { type KubeObject, locateField } from "../../core/object.ts";
import { getProducedSecret } from "../../core/references.ts";
import { type ClusterView, findObject } from "../../core/view.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import { findHookProducts } from "../../plan/hazards/hook-products.ts";
import { findRequiredReferences } from "../../plan/hazards/notices.ts";
import { canBeInUse } from "../../plan/prune/guards.ts";
import type { Problem } from "../problems.ts";

/** Each is only a warning, since an operator may yet make the object. `written` is what the whole change brings. */
export function findAbsentReferences(
  declared: readonly DesiredObject[],
  live: ClusterView,
  written: readonly KubeObject[],
): Problem[] {
  const coming = [...declared.map(({ object }) => object), ...written];
  const provided = new Set(coming.flatMap((each) => [toRef(each), getProducedSecret(each) ?? []].flat().map(toKey)));
  const problems = declared.flatMap((user) =>
    findRequiredReferences(user).flatMap(({ to, verb, path }): Problem[] => {
      const isAbsent = canBeInUse(to) && !provided.has(toKey(to)) && findObject(live, to) === "absent";
      if (!isAbsent || findHookProducts(declared).has(toKey(to))) return [];
      const message = `${formatRef(user.ref)} ${verb} ${formatRef(to, user.ref.namespace)}, which is neither declared nor in the cluster.`;
      const origin = locateField(user, path);
      return [{ id: `absent ${toKey(to)}`, type: "missing-reference", severity: "warning", message, origin }];
    }),
  );
  return [...new Map(problems.map((each) => [each.id, each])).values()];
}
