import type { ObjectRef } from "../core/identity.ts";
import type { SyncOptions } from "./options.ts";

/** What a sync is asked to do, with what only a rollback or the controller may ask. */
export interface RunRequest extends SyncOptions {
  /** A rollback prunes the objects, by key, that the revisions after its target declared. */
  readonly rollback?: { readonly of: number; readonly added: ReadonlySet<string> };
  /** Apply or prune only these, and run no hook. */
  readonly only?: (ref: ObjectRef) => boolean;
  /** End once the last wave is written. */
  readonly leavesLastWave?: boolean;
  /** Take up the record's operation, however it ended, if it began at this time or later. */
  readonly continues?: number;
  /** For the record's head. */
  readonly basis?: string;
}
