/** The plan and the result of moving an Application or a set to another controller's namespace. */

/** An Application or a set. It has the same name in both namespaces. */
export interface AdoptionSubject {
  readonly kind: "Application" | "ApplicationSet";
  readonly name: string;
}

export interface AdoptionStep extends AdoptionSubject {
  /**
   * - `create`: creates the copy, held so that no controller acts on it.
   * - `hold`: holds the original too, and takes its finalizers and owners off.
   * - `await`: waits until the controller of a set shows that it has seen the hold.
   * - `update`: gives the copy all that the original has by now, with its history.
   * - `delete`: deletes the original, on condition that it has not changed since.
   * - `release`: ends the hold on the copy, and gives it the original's finalizers.
   */
  readonly action: "create" | "hold" | "await" | "update" | "delete" | "release";
}

/** What a check has found. */
export interface AdoptionFinding extends AdoptionSubject {
  readonly reason:
    | "NotFound"
    | "NoController"
    | "SameController"
    | "NameTaken"
    | "OtherMove"
    | "Deleting"
    | "OperationRunning"
    | "HasParent"
    | "SetError"
    | "WriteRefused"
    | "SettingsMissing"
    | "SettingsDiffer"
    | "InvalidSpec"
    | "Unsupported"
    | "NotChecked"
    | "SyncFailed"
    | "SyncRefused"
    | "SyncChanges"
    | "Leftovers"
    | "ManifestOutdated";
  /** It may have several lines. */
  readonly message: string;
  readonly remedy?: string;
  /** Whether `force` makes this problem a warning. */
  readonly forcible?: boolean;
}

/** A child whose manifest must be given the new namespace, since its parent would make it again in the old one. */
export interface AdoptionEdit extends AdoptionSubject {
  /** The Application that declares it. */
  readonly parent: string;
  /** The file and the line, or the template. */
  readonly origin: string;
}

export interface Adoption extends AdoptionSubject {
  /**
   * - `refused`: there are problems.
   * - `planned`: it was a dry run, and there are none.
   * - `suspended`: all has moved, and the parents stay held until `edits` are committed and the call is repeated.
   */
  readonly outcome: "succeeded" | "planned" | "suspended" | "refused";
  readonly from: string;
  readonly namespace: string;
  /** Who runs the Applications of `namespace`. */
  readonly controller: "Fairlead" | "Argo CD";
  /** Those that were taken or, in a dry run, would be. */
  readonly steps: readonly AdoptionStep[];
  readonly problems: readonly AdoptionFinding[];
  readonly warnings: readonly AdoptionFinding[];
  readonly edits: readonly AdoptionEdit[];
}
