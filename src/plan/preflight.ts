import { isMalformed, lacksRight, NOT_YET, type Rejection } from "../health/rejection.ts";
import { keyOf, kindKey, kindKeyOf } from "../resource/identity.ts";
import { CRD, grants, isWorkload } from "../resource/kinds.ts";
import { type Declared, definedKind } from "./declared.ts";
import { reliancesOf } from "./hazards.ts";
import { isAllocated } from "./immutability.ts";

const MAY_CLEAR = /exceeded quota|being terminated|is terminating|not found|no PriorityClass/;

/** Charts get past an immutable field with a hook that deletes the old object. Its rights give it away. */
function hookMayDelete({ api }: Declared, all: readonly Declared[]): boolean {
  const hasHook = all.some(({ placement, object }) => placement.phases.includes("PreSync") && isWorkload(object));
  return hasHook && api !== undefined && all.some(({ object }) => grants(object, ["delete"], api.plural));
}

/**
 * Whether a dry run's rejection of `subject` will be the same in its wave. It will not if the cause may clear, or if
 * one of the other objects that are about to change could mend it.
 */
export function isFinal(
  rejection: Rejection,
  subject: Declared,
  changing: readonly Declared[],
  all = changing,
): boolean {
  const others = changing.filter((other) => other !== subject);
  if (lacksRight(rejection)) return true;
  const kind = kindKey(subject.ref);
  if (others.some(({ object }) => kindKeyOf(object) === CRD && definedKind(object) === kind)) return false;
  if (isAllocated(rejection)) return !others.some(({ ref }) => kindKey(ref) === kind);
  if (isMalformed(rejection)) return !(rejection.isImmutable && hookMayDelete(subject, all));
  if (
    ![400, 403, 422].includes(rejection.status ?? 0) ||
    MAY_CLEAR.test(rejection.message) ||
    NOT_YET.test(rejection.message)
  )
    return false;
  // A webhook can look at anything, and so can be moved by any change.
  if (/admission webhook/.test(rejection.message)) return others.length === 0;
  const reliances = new Set(reliancesOf(subject).map(({ to }) => keyOf(to)));
  const setsRules = ({ ref }: Declared): boolean =>
    ref.group === "admissionregistration.k8s.io" || ["LimitRange", "ResourceQuota"].includes(kindKey(ref));
  const readsParameters = /AdmissionPolicy/.test(rejection.message);
  return !others.some(
    (other) => reliances.has(other.key) || setsRules(other) || (readsParameters && other.ref.kind === "ConfigMap"),
  );
}
