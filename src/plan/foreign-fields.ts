/** Names the fields of an app's objects that others have set. A sync leaves them, so nothing else would show them. */

import { holdsStamp, ownerOf } from "../resource/app.ts";
import { firstFew } from "../resource/errors.ts";
import { formatRef, refOf } from "../resource/identity.ts";
import { type Fields, fieldsAt, isFields } from "../resource/json.ts";
import { podTemplatePath } from "../resource/kinds.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import { union } from "./field-set.ts";
import { childOf, isPerson } from "./hand-edits.ts";
import { MANAGER } from "./takeover.ts";

/** These make a whole object, and so own its defaults. */
const CREATORS = /^kubectl-(create|run|expose)$/;
const BOOKKEEPING = /^status|^metadata\.annotations\.kubectl\.kubernetes\.io\/last-applied-configuration$/;

/** As in `.command` or `[main]`. */
function formatMember(member: string): string {
  return member.startsWith("f:") ? `.${member.slice(2)}` : `[${Object.values(JSON.parse(member.slice(2))).join("/")}]`;
}

/** The paths in `set` that neither `own` nor `declared` has. An item that is new as a whole is named once. */
function listPaths(set: Fields, own: unknown, declared: unknown, prefix = ""): string[] {
  return Object.keys(set).flatMap((member) => {
    if (!/^[fk]:/.test(member)) return [];
    const [inner, path] = [fieldsAt(set, member), prefix + formatMember(member)];
    const [owned, child] = [isFields(own) ? own[member] : undefined, childOf(declared, member)];
    const isWhole = Object.keys(inner).length === 0 || (member.startsWith("k:") && "." in inner);
    return isWhole && !owned && child === undefined ? path.slice(1) : listPaths(inner, owned, child, path);
  });
}

/** Whatever a person has set, and whatever any other program has added to the pods. */
function listForeignPaths(entry: ManagedFields, live: KubeObject, own: Fields, declared: unknown): string[] {
  const { manager = "", subresource, fieldsV1 } = entry;
  if (holdsStamp(entry) || manager === MANAGER || CREATORS.test(manager) || (subresource && subresource !== "scale"))
    return [];
  const foreign = listPaths(fieldsAt(fieldsV1), own, declared).filter((path) => !BOOKKEEPING.test(path));
  if (isPerson(entry) || manager === "kubectl") return foreign;
  const pods = podTemplatePath(live)?.concat("spec").join(".");
  const inPods = pods ? foreign.filter((path) => path.startsWith(pods)) : [];
  // Only the program that made the object, before the app took it over, owns this default.
  return inPods.includes(`${pods}.schedulerName`) ? [] : inPods;
}

/** A sentence for each manager, with no values. Fields that `declared` has are a difference, and are left out. */
export function describeForeignFields(live: KubeObject, declared?: KubeObject): string[] {
  const entries = live.metadata.managedFields ?? [];
  if (entries.length < 2 || ownerOf(live) === undefined) return [];
  const own = entries.filter(holdsStamp).reduce((sum: Fields, { fieldsV1 }) => union(sum, fieldsAt(fieldsV1)), {});
  return entries.flatMap((entry) => {
    const paths = listForeignPaths(entry, live, own, declared);
    const list = firstFew(paths).join(", ");
    return paths.length > 0 ? `In ${formatRef(refOf(live))}, ${entry.manager} has set ${list}.` : [];
  });
}
