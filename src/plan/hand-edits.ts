import { at, type Fields, fieldsAt, listAt, withField } from "../resource/json.ts";
import type { KubeObject, ManagedFields } from "../resource/object.ts";
import { picks } from "./field-set.ts";

/** The manager of what a person has edited and the manifest has since dropped. It is never sent to the server. */
export const RETIRED = "fairlead-retired";

/** Not `kubectl-rollout`: removing its annotation would restart the pods again. */
const PEOPLE = /^(kubectl-(?!rollout).*|argocd-server|k9s)$/;

export function isPerson({ manager = "" }: ManagedFields): boolean {
  return PEOPLE.test(manager);
}

export function handEditsOf(live: KubeObject): ManagedFields[] {
  return (live.metadata.managedFields ?? []).filter((entry) => !entry.subresource && isPerson(entry));
}

/** The field or item that a member of a field set stands for. */
export function childOf(value: unknown, member: string): unknown {
  return member.startsWith("f:") ? at(value, member.slice(2)) : listAt(value).find((item) => picks(member, item));
}

/** Parts a field set into what stays, and what `earlier` declared and `next` does not. */
export function splitFields(set: Fields, earlier: unknown, next: unknown): { stays: Fields; goes: Fields } {
  const stays: Record<string, unknown> = {};
  const goes: Record<string, unknown> = {};
  for (const member of Object.keys(set)) {
    const inner = fieldsAt(set, member);
    const [was, is] = [childOf(earlier, member), childOf(next, member)];
    const isLeaf = Object.keys(inner).length === 0;
    if (was === undefined || (isLeaf && is !== undefined)) stays[member] = inner;
    else if (is === undefined && (isLeaf || !member.startsWith("f:"))) goes[member] = inner;
    else {
      const parts = splitFields(inner, was, is);
      if (Object.keys(parts.stays).length > 0) stays[member] = parts.stays;
      if (Object.keys(parts.goes).length > 0) goes[member] = parts.goes;
    }
  }
  return { stays, goes };
}

/** A manager's entry, with the fields that are to go in an entry of their own. */
export function retire(entry: ManagedFields, { stays, goes }: { stays: Fields; goes: Fields }): ManagedFields[] {
  if (Object.keys(goes).length === 0) return [entry];
  return [
    { ...entry, fieldsV1: stays },
    { ...entry, manager: RETIRED, fieldsV1: goes },
  ];
}

/**
 * The live object with its managed fields put right, or itself if they are. An edit by hand makes a declared field
 * the editor's, so it would outlive its manifest. And `stringData` is tracked under a name that the object lacks.
 */
export function withTrueOwners(live: KubeObject, earlier: KubeObject | undefined, next: KubeObject): KubeObject {
  const edits = earlier ? handEditsOf(live) : [];
  const all = live.metadata.managedFields ?? [];
  const corrected = all.flatMap((entry): ManagedFields[] => {
    const { "f:stringData": strings, ...set } = fieldsAt(entry.fieldsV1);
    if (strings && live.kind === "Secret") {
      return [{ ...entry, fieldsV1: { ...set, "f:data": { ...fieldsAt(set, "f:data"), ...fieldsAt(strings) } } }];
    }
    return edits.includes(entry) ? retire(entry, splitFields(fieldsAt(entry.fieldsV1), earlier, next)) : [entry];
  });
  return corrected.every((entry, index) => entry === all[index])
    ? live
    : withField(live, ["metadata", "managedFields"], corrected);
}
