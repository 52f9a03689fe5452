import type { ObjectRef } from "../core/identity.ts";
import type { Manifest } from "../core/object.ts";
import type { ReleaseAction, StoredRender } from "../core/release.ts";
import type { Stage } from "../core/stage.ts";

/* What the record holds. docs/reference/record-format.md describes it, and every later release must read it. */

export const RECORD_FORMAT = 2;

/** An object that the app owns, or is about to write. */
export interface InventoryEntry {
  readonly ref: ObjectRef;
  readonly version: string;
  readonly wave: number;
  readonly hook?: true;
  /** Set if it was there before the app was, so a rollback does not remove it. */
  readonly adopted?: true;
  /** The revision that created it, unless it was adopted. A rollback removes it only by going back before that. */
  readonly createdIn?: number;
  /** The Helm release that deployed it last, whose marks stand in for the app's stamp. */
  readonly release?: string;
  /** Set for a Job that has succeeded, and that its time to live removes. */
  readonly expires?: true;
  /** Set if it was found by its stamp alone, after the record had been lost. */
  readonly unproven?: true;
  /** Set if it is no longer declared. */
  readonly left?: true;
  /** Its UID. Absent from the intent to write a new object until that write is known to have happened. */
  readonly uid?: string;
  /** Digests of the manifest as last applied, and of the object that came of it. While both hold, no write is due. */
  readonly digest?: string;
  readonly fingerprint?: string;
}

export interface RecordedOperation {
  readonly id: string;
  readonly type: "sync" | "delete";
  readonly by: string;
  readonly startedAt: string;
  /** The second that generated names hold, where that is not its start: no two operations may share one. */
  readonly namedAt?: string;
  /** Which of Helm's hooks are due, among manifests that come from no chart. */
  readonly action?: ReleaseAction;
  /** The steps of the hooks that have succeeded. */
  readonly hooksDone: readonly string[];
  /** How it ended. Absent while it runs, and after its run has died. */
  readonly outcome?: "succeeded" | "failed" | "timed-out" | "suspended" | "interrupted";
  readonly message?: string;
  readonly finishedAt?: string;
}

/** A render of a chart that the present revision deploys. */
export interface RenderStatus extends Pick<StoredRender, "id" | "release" | "version"> {
  /** A digest of what it depended on, which may be brought up to date while the render stands. */
  readonly inputsDigest: string;
  /** Whether a sync of it has succeeded, after which its hooks do not run again. */
  readonly isDeployed?: boolean;
  /** Whether the release is written to Helm's Secrets. */
  readonly usesHelmStorage?: boolean;
  /** The UID of the last of those Secrets that the record has taken in from Helm. */
  readonly lastImportedUid?: string;
}

/** The record's summary. It is small, so that listing apps reads nothing else. */
export interface RecordHead {
  readonly revision: number;
  /** A digest of all of the revision's manifests. */
  readonly digest: string;
  readonly source?: string;
  /** A digest of the revision's hooks alone, if it has any. */
  readonly hooks?: string;
  /** For an Application: a digest of the spec and commits that the revision was made from. */
  readonly basis?: string;
  /** For an Application: which one of that name it was, and which cluster it deployed to. */
  readonly uid?: string;
  readonly server?: string;
  /** The identity of the Terraform or Pulumi resource that has the app. */
  readonly instance?: string;
  /** The revision's own sync options, which say what a deletion must keep even if the archive is lost. */
  readonly syncOptions?: readonly string[];
  readonly renders?: readonly RenderStatus[];
  /** How many entries have a UID. */
  readonly size: number;
  readonly operation: RecordedOperation;
}

/** One revision, and how its last sync went. */
export interface RevisionRecord
  extends Pick<RecordedOperation, "by" | "startedAt" | "finishedAt" | "outcome" | "message"> {
  readonly revision: number;
  readonly digest: string;
  readonly source?: string;
  /** How many objects it declares. */
  readonly size: number;
  readonly rollbackOf?: number;
  /** Whether any sync of it has succeeded. */
  readonly hasSucceeded?: boolean;
}

/** Some time within a run, in milliseconds from its start. */
export interface StageSpan {
  readonly stage: Stage;
  readonly from: number;
  readonly to: number;
}

export interface ObjectSpan extends StageSpan {
  readonly ref: ObjectRef;
  /** The state of its last verdict, or else what was done with it. */
  readonly state: string;
  /** The last root cause that it waited on. */
  readonly awaited?: string;
}

/** What only the last sync that did anything knew, kept for others to show. It is bounded, whatever the app's size. */
export interface SyncTrace {
  readonly revision: number;
  readonly startedAt: string;
  readonly length: number;
  readonly moves: readonly { ref: ObjectRef; from: Stage; to: Stage; because: string }[];
  /** The stages. `size` counts the objects that each one started on. */
  readonly stages: readonly (StageSpan & { readonly size: number })[];
  /** The objects that took longest. */
  readonly objects: readonly ObjectSpan[];
}

export interface RecordState extends RecordHead {
  readonly inventory: readonly InventoryEntry[];
  /** The revisions, the oldest first. */
  readonly history: readonly RevisionRecord[];
  readonly trace?: SyncTrace;
}

/** Text that is encrypted with the key that a namespace holds. */
export interface SealedText {
  readonly namespace: string;
  readonly data: string;
}

/** A manifest as text, so that its integers stay exact. */
export interface ArchivedObject extends Pick<Manifest, "origin" | "template"> {
  readonly json: string;
  /** The whole text, where `json` only names the object. */
  readonly sealed?: SealedText;
}

export interface ArchivedRender extends Omit<StoredRender, "output"> {
  /** Indexes into the archive's objects. */
  readonly output: readonly number[];
  /** The places, among the revision's objects, of those that came of this render. */
  readonly places: readonly number[];
  /** The summary, where that is empty. */
  readonly sealed?: SealedText;
}

export interface ArchivedRevision {
  /** Indexes into the archive's objects. */
  readonly objects: readonly number[];
  readonly settings: unknown;
  readonly renders?: readonly ArchivedRender[];
}

/** The manifests of the revisions in the history. */
export interface Archive {
  readonly objects: readonly ArchivedObject[];
  readonly revisions: Readonly<Record<number, ArchivedRevision>>;
}
