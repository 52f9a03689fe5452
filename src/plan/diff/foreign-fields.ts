/** Names the fields of an app's objects that others have set. A sync leaves them, so nothing else would show them. */

import { getOwnerApp, managesStamp } from "../../core/app.ts";
import { truncateList } from "../../core/errors.ts";
import { formatRef, toRef } from "../../core/identity.ts";
import { type Fields, getFields, getIn, isEmpty, isFields } from "../../core/json.ts";
import { findPodTemplatePath } from "../../core/kinds.ts";
import type { KubeObject, ManagedFields } from "../../core/object.ts";
import { getMemberValue, isManualManager, uniteEntries } from "../apply/managed-fields.ts";
import { MANAGER } from "../apply/migration.ts";

/** The managers that make a whole object, and so own its defaults. */
const CREATORS = /^kubectl-(create|run|expose)$/;
const BOOKKEEPING = /^status|^metadata\.annotations\.kubectl\.kubernetes\.io\/last-applied-configuration$/;

/** A member of a field set as a step of a path, as in `.command` or `[main]`. */
function formatMember(member: string): string {
  return member.startsWith("f:") ? `.${member.slice(2)}` : `[${Object.values(JSON.parse(member.slice(2))).join("/")}]`;
}

/** The paths in `set` that neither `own` nor `declared` has. An item that is new as a whole is named once. */
function findUnownedPaths(set: Fields, own: unknown, declared: unknown, prefix = ""): string[] {
  return Object.keys(set).flatMap((member) => {
    if (!/^[fk]:/.test(member)) return [];
    const [inner, path] = [getFields(set, member), prefix + formatMember(member)];
    const [owned, child] = [isFields(own) ? own[member] : undefined, getMemberValue(declared, member)];
    const isWhole = isEmpty(inner) || (member.startsWith("k:") && "." in inner);
    return isWhole && !owned && child === undefined ? path.slice(1) : findUnownedPaths(inner, owned, child, path);
  });
}

/** The paths of whatever a person has set, and of whatever any other program has added to the pods. */
function findForeignPaths(entry: ManagedFields, live: KubeObject, own: Fields, declared: unknown): string[] {
  const { manager = "", subresource, fieldsV1 } = entry;
  if (managesStamp(entry) || manager === MANAGER || CREATORS.test(manager) || (subresource && subresource !== "scale"))
    return [];
  const foreign = findUnownedPaths(getFields(fieldsV1), own, declared).filter((path) => !BOOKKEEPING.test(path));
  if (isManualManager(entry) || manager === "kubectl") return foreign;
  const pods = findPodTemplatePath(live)?.concat("spec").join(".");
  const inPods = pods ? foreign.filter((path) => path.startsWith(pods)) : [];
  // Only the program that made the object, before the app took it over, owns this default.
  return inPods.includes(`${pods}.schedulerName`) ? [] : inPods;
}

/** A sentence for each manager, with no values. Fields that `declared` has are a difference, and are left out. */
export function describeForeignFields(live: KubeObject, declared?: KubeObject): string[] {
  const entries = live.metadata.managedFields ?? [];
  if (entries.length < 2 || getOwnerApp(live) === undefined) return [];
  const own = uniteEntries(entries.filter(managesStamp));
  // Scaling records no manager where the field had none.
  const isStopped =
    getIn(live, "spec", "replicas") === 0 &&
    getIn(declared, "spec", "replicas") === undefined &&
    !entries.some(({ fieldsV1 }) => getIn(fieldsV1, "f:spec", "f:replicas"));
  const sentences = entries.flatMap((entry) => {
    const paths = findForeignPaths(entry, live, own, declared);
    const list = truncateList(paths).join(", ");
    return paths.length > 0 ? `In ${formatRef(toRef(live))}, ${entry.manager} has set ${list}.` : [];
  });
  return isStopped ? [...sentences, `In ${formatRef(toRef(live))}, someone has scaled spec.replicas to 0.`] : sentences;
}
