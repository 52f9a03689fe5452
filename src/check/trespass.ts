/** The objects that an Application's project would refuse. Pure. */
import type { Brief } from "../controller/app/brief.ts";
import type { Address } from "../controller/settings/settings.ts";
import { type Declared, definedKind } from "../plan/declared.ts";
import { BUILT_IN_KINDS } from "../plan/offline.ts";
import { firstFew } from "../resource/errors.ts";
import { groupBy } from "../resource/group.ts";
import { formatRef, kindKey, type ObjectRef, refTo } from "../resource/identity.ts";
import { CRD } from "../resource/kinds.ts";
import type { Origin } from "../resource/object.ts";
import type { Finding } from "./report.ts";

export function trespassesOf(declared: readonly Declared[], { app, options, charter }: Brief<Address>): Finding[] {
  const defined = new Set(declared.flatMap(({ ref, object }) => (kindKey(ref) === CRD ? definedKind(object) : [])));
  // Any other kind may be of either scope, but for one that is placed outside the destination on purpose.
  const isSure = (ref: ObjectRef): boolean =>
    Boolean(BUILT_IN_KINDS.find(ref)) ||
    defined.has(kindKey(ref)) ||
    (ref.namespace ?? app.namespace) !== app.namespace;
  const objectionTo = (ref: ObjectRef): string | undefined =>
    isSure(ref) || charter.forbids({ ...ref, namespace: ref.namespace ? undefined : app.namespace })
      ? charter.forbids(ref)
      : undefined;
  const wanted: { ref: ObjectRef; origin?: Origin }[] = [
    ...declared.filter(({ placement }) => placement.phases.length > 0),
    ...(options.managedNamespaceMetadata ? [{ ref: refTo("Namespace", app.namespace) }] : []),
  ];
  return [...groupBy(wanted, ({ ref }) => objectionTo(ref))].flatMap(([why, all]) => {
    const refs = firstFew(all.map(({ ref }) => formatRef(ref))).join(", ");
    return why ? { type: "unsupported", message: `${refs} would be refused: ${why}.`, origin: all[0]?.origin } : [];
  });
}
