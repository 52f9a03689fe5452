/** The public options and report of `preview`. */
import type { CheckOptions } from "../check/report.ts";
import type { ObjectRef } from "../core/identity.ts";
import type { KubeObject, Origin } from "../core/object.ts";
import type { Phase } from "../core/stage.ts";
import type { ConnectOptions } from "../kube/cluster.ts";

export type ControllerName = "fairlead" | "argocd";

export interface PreviewOptions extends CheckOptions {
  /** What runs the apps. Default: with `live`, what each Application shows. Otherwise the report has both outcomes. */
  readonly controller?: ControllerName;
  /** The branch or commit that the work tree is to be merged into. Default: the remote's default branch, or `main`. */
  readonly base?: string;
  /** Compares with the clusters too. It names the one that has the Applications, and `{}` is the current context. */
  readonly live?: ConnectOptions & {
    /** The controller's namespace. Default: the one that the base's Applications show in the cluster. */
    readonly namespace?: string;
  };
}

/** One field that differs. A side that lacks the field is left out, and a secret value is a mask. */
export interface FieldChange {
  /** Such as `spec.template.spec.containers[web].image`. An item of a list goes by its name if it has one. */
  readonly path: string;
  readonly before?: unknown;
  readonly after?: unknown;
}

export interface ImageChange {
  readonly before?: string;
  readonly after?: string;
}

export interface ObjectChange {
  readonly ref: ObjectRef;
  /**
   * - `recreate`: it is deleted and made again, as an immutable field changes.
   * - `prune`: it is no longer declared, and is deleted.
   * - `delete`: it is deleted with its Application.
   * - `keep`: it is no longer declared, and stays for the `reason` that is given.
   * - `move`: the Application `movedTo` takes it over.
   */
  readonly action: "create" | "update" | "recreate" | "prune" | "delete" | "keep" | "move";
  readonly origin?: Origin;
  readonly isHook?: boolean;
  /** Why it is kept, as a clause. */
  readonly reason?: string;
  readonly movedTo?: string;
  /** What Argo CD does to an object that Fairlead keeps, or to one that moves unless its new owner syncs first. */
  readonly underArgoCd?: "prune" | "delete";
  /** The Application that has it on the base. */
  readonly movedFrom?: string;
  /** Whether its pods are replaced. */
  readonly restarts?: boolean;
  /** Whether that rests on a value in its pod template that the chart may draw anew. */
  readonly isRestartUncertain?: boolean;
  readonly images?: readonly ImageChange[];
  readonly fields?: readonly FieldChange[];
  /** The whole of an object that is created. */
  readonly object?: KubeObject;
}

export interface HookRun {
  readonly ref: ObjectRef;
  readonly phase: Phase;
  /** Whether it runs only if this app sees the commit before the one that takes its objects over. */
  readonly isUncertain?: boolean;
}

/** The keys that differ in a file that SOPS has encrypted. */
export interface EncryptedFileChange {
  readonly file: string;
  readonly added: readonly string[];
  readonly changed: readonly string[];
  readonly removed: readonly string[];
}

export interface PreviewFinding {
  /**
   * - `render-failed`: a source, a set or a file that was right on the base is broken.
   * - `not-rendered`: what changes is not known, as without the network, or where the base is broken too.
   * - `invalid`: the controller would refuse the Application.
   * - `forbidden`: the project or `argocd-cm` rules an object out.
   * - `shared-resource`: two Applications declare one object.
   * - `schema`: every API server refuses an object.
   * - `missing-reference`: something needs an object or a key that is removed, or is not there.
   * - `dependency`: Applications wait for each other, or for one that does not exist.
   * - `data-loss`: Argo CD deletes something that the app's objects do not show.
   * - `admission`, `quota`: the cluster will refuse an object or its pods.
   * - `drift`: the merge will overwrite what someone has changed in the cluster.
   * - `not-compared`: the cluster could not be asked about all of it.
   * - `hazard`: it goes wrong under Argo CD.
   */
  readonly type:
    | "render-failed"
    | "not-rendered"
    | "invalid"
    | "forbidden"
    | "shared-resource"
    | "immutable-field"
    | "deadlock"
    | "schema"
    | "missing-reference"
    | "dependency"
    | "data-loss"
    | "admission"
    | "quota"
    | "drift"
    | "not-compared"
    | "hazard"
    | "note";
  /** A `failure` is predicted, and is the branch's doing. */
  readonly severity: "failure" | "warning" | "note";
  /** The one controller under which it holds, where it is not known which runs the app. */
  readonly onlyUnder?: ControllerName;
  readonly message: string;
  readonly origin?: Origin;
}

/** Where an Application deploys. The cluster is a name or an address, as the spec has it. */
export interface PreviewDestination {
  readonly cluster: string;
  readonly namespace: string;
}

export interface ApplicationPreview {
  /** Its name, or `NAMESPACE/NAME` where only that tells it from another. */
  readonly name: string;
  readonly change: "created" | "changed" | "deleted";
  /** Where it is declared. For a generated Application, that is where its set is. */
  readonly origin: Origin;
  /** What declares or generates it, as in `ApplicationSet/web`. */
  readonly owner?: string;
  readonly destination: PreviewDestination;
  /** What it has on the base, where that is another. */
  readonly previousOwner?: string;
  readonly previousDestination?: PreviewDestination;
  /** Why the change takes effect only once someone acts, as a clause. */
  readonly manualReason?: string;
  /** For a deletion: whether that reason is a guard that Argo CD lacks. */
  readonly isKeptOnlyByFairlead?: boolean;
  /** What runs it, if that is known. All that is said of it then holds for that one. */
  readonly controller?: ControllerName;
  /** For a deletion: whether it takes the Application's objects with it. */
  readonly cascades?: boolean;
  /** How the Application itself changes. */
  readonly fields: readonly FieldChange[];
  readonly objects: readonly ObjectChange[];
  readonly hooks: readonly HookRun[];
  /** The changed files that it is rendered from. */
  readonly files: readonly string[];
  readonly encryptedFiles: readonly EncryptedFileChange[];
  readonly findings: readonly PreviewFinding[];
}

/** What a merge will do, as plain data, with no Secret's value. Files are named from the repository's root. */
export interface PreviewReport {
  readonly version: 1;
  /** The base as it was named, and the commit at which the work tree left it. */
  readonly base: { readonly ref: string; readonly commit: string };
  /** The affected Applications, by name. */
  readonly applications: readonly ApplicationPreview[];
  /** The Applications that will sync, in groups of which each waits for some of those before. Absent if none waits. */
  readonly order?: readonly (readonly string[])[];
  /** The findings on sets, settings and files. */
  readonly findings: readonly PreviewFinding[];
  /** What was taken for granted, for want of a cluster. */
  readonly assumptions: readonly string[];
}
