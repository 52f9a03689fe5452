import { kindKeyOf } from "../resource/identity.ts";
import { BINDINGS } from "../resource/kinds.ts";
import type { KubeObject } from "../resource/object.ts";
import type { Declared } from "./declared.ts";
import { holdsData, isContainer, optedOut } from "./guards.ts";
import { endsByItself } from "./hooks.ts";
import { handlingOf } from "./sync-options.ts";

export interface RecreationConsents {
  readonly recreate?: boolean;
  readonly pruneProtected?: boolean;
  readonly confirmDeletion?: boolean;
}

/** Argo CD's users mark a Job this way to have it run on every sync. */
export function runsEachSync({ handling, ref }: Declared): boolean {
  return handling.Force === "true" && handling.Replace === "true" && endsByItself(ref);
}

/** What the user must do before an object may be deleted and made again, or undefined if it may. */
export function barToRecreation(
  { handling, object }: Declared,
  live: KubeObject,
  { recreate, pruneProtected, confirmDeletion = false }: RecreationConsents,
): string | undefined {
  if (isContainer(live)) return "undo the change: making it again would delete all that it holds";
  const optOut = [object, live].flatMap((each) =>
    (["Prune", "Delete"] as const).flatMap(
      (operation) => optedOut(each, each === live ? handlingOf([], live) : handling, operation, confirmDeletion) ?? [],
    ),
  );
  if (optOut[0]) return `undo the change: it may not be deleted, as ${optOut[0]}`;
  // A binding holds nothing, and would go on granting the old role. `kubectl auth reconcile` and Argo CD replace it too.
  const isAsked = recreate === true || handling.Force === "true" || BINDINGS.includes(kindKeyOf(live));
  if (holdsData(live) && !(isAsked && pruneProtected)) {
    return "undo the change, or pass --recreate and --prune-protected to delete it with its data and make it again";
  }
  return isAsked ? undefined : "undo the change, or pass --recreate to delete it and make it again";
}
