import { holdsStamp } from "../resource/app.ts";
import { kindKeyOf } from "../resource/identity.ts";
import { at, fieldsAt, listAt, textAt } from "../resource/json.ts";
import { BINDINGS, hasKey } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Declared } from "./declared.ts";
import { holdsData, isContainer, optedOut } from "./guards.ts";
import { endsByItself } from "./hooks.ts";
import { handlingOf } from "./sync-options.ts";

export interface RecreationConsents {
  readonly recreate?: boolean;
  readonly pruneProtected?: boolean;
  readonly confirmDeletion?: boolean;
  /** Who the run acts as, where a binding's role is to change. */
  readonly user?: UserInfo;
}

export interface UserInfo {
  readonly username?: string;
  readonly groups?: readonly string[];
}

function bindsUser(binding: KubeObject, { username, groups = [] }: UserInfo = {}): boolean {
  return listAt(binding, "subjects").some((subject) => {
    const [kind, name = "", namespace = binding.metadata.namespace] = ["kind", "name", "namespace"].map((key) =>
      textAt(subject, key),
    );
    if (kind === "Group") return groups.includes(name);
    return username === (kind === "ServiceAccount" ? `system:serviceaccount:${namespace}:${name}` : name);
  });
}

/** Whether a Secret or ConfigMap has a key that someone else put there, and that a new one would lack. */
function hasForeignKeys(live: KubeObject, declared: KubeObject): boolean {
  const others = (live.metadata.managedFields ?? []).filter(
    (entry) => !holdsStamp(entry) && entry.manager !== "kube-controller-manager",
  );
  const isForeign = (key: string): boolean => others.some(({ fieldsV1 }) => at(fieldsV1, "f:data", `f:${key}`));
  return Object.keys(fieldsAt(live, "data")).some((key) => !hasKey(declared, key) && isForeign(key));
}

/** Argo CD's users mark a Job this way to have it run on every sync. */
export function runsEachSync({ handling, ref }: Declared): boolean {
  return handling.Force === "true" && handling.Replace === "true" && endsByItself(ref);
}

/** What the user must do before an object may be deleted and made again, or undefined if it may. */
export function barToRecreation(
  { handling, object }: Declared,
  live: KubeObject,
  { recreate, pruneProtected, confirmDeletion = false, user }: RecreationConsents,
): string | undefined {
  if (isContainer(live)) return "undo the change: making it again would delete all that it holds";
  const optOut = [object, live].flatMap((each) =>
    (["Prune", "Delete"] as const).flatMap(
      (operation) => optedOut(each, each === live ? handlingOf([], live) : handling, operation, confirmDeletion) ?? [],
    ),
  );
  if (optOut[0]) return `undo the change: it may not be deleted, as ${optOut[0]}`;
  const isAsked = recreate === true || handling.Force === "true";
  if ((holdsData(live) || hasForeignKeys(live, object)) && !(isAsked && pruneProtected)) {
    return "undo the change, or pass --recreate and --prune-protected to delete it with its data and make it again";
  }
  if (BINDINGS.includes(kindKeyOf(live)) && !isAsked) {
    // It holds nothing, and would go on granting the old role. `kubectl auth reconcile` and Argo CD replace it too.
    if (!bindsUser(live, user)) return undefined;
    return "give the new binding another name: without this one, the user who syncs may lack the right to make it";
  }
  return isAsked ? undefined : "undo the change, or pass --recreate to delete it and make it again";
}
