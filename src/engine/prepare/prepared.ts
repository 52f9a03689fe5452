import type { ApiCatalog } from "../../core/identity.ts";
import type { KubeObject } from "../../core/object.ts";
import type { Redact } from "../../core/redact.ts";
import type { Rejection } from "../../health/rejection.ts";
import type { ObjectSnapshot } from "../../kube/cache/snapshot.ts";
import { isRunOnEverySync } from "../../plan/apply/recreation.ts";
import type { DesiredObject } from "../../plan/desired/objects.ts";
import type { UpdateEffects } from "../../plan/hazards/unapplied.ts";
import type { Plan } from "../../plan/plan.ts";
import type { InventoryEntry, RecordHead } from "../../record/state.ts";
import type { StoredRecord } from "../../record/store.ts";
import type { DeclaredRelease } from "../helm/releases.ts";
import type { ImportedRevision } from "../helm/takeover.ts";
import type { Updater } from "../tasks/updater.ts";

/** What a dry run showed of one object. */
export interface ObjectDryRun {
  readonly need: "nothing" | "apply" | "recreate";
  /** Whether the server has taken the update as a dry run. */
  readonly wasTried?: boolean;
  readonly before?: KubeObject;
  readonly after?: KubeObject;
  readonly ceded?: boolean;
  readonly unknownFields?: readonly string[];
  /** What the update does to running pods, where the server has tried it. */
  readonly effects?: UpdateEffects;
  readonly rejection?: Rejection;
  /** The server's warnings, for a plan to show. A real write shows its own. */
  readonly warnings?: readonly string[];
}

/** The fields of the record's head that say which revision it has. */
type RevisionHead = Pick<RecordHead, "revision" | "digest" | "source" | "hooks" | "basis" | "renders">;

export function pickRevision({ revision, digest, source, hooks, basis, renders }: RevisionHead): RevisionHead {
  return { revision, digest, source, hooks, basis, renders };
}

/** All that is read and decided before an operation's first write. */
export interface PreparedSync extends RevisionHead, Pick<RecordHead, "instance" | "operation"> {
  readonly plan: Plan;
  readonly catalog: ApiCatalog;
  readonly manifests: readonly DesiredObject[];
  /** Each desired object, by the id of each step that applies it. */
  readonly declared: ReadonlyMap<string, DesiredObject>;
  readonly releases: readonly DeclaredRelease[];
  /** The revisions that Helm has deployed since the record was written. */
  readonly imported?: readonly ImportedRevision[];
  /** Whether the run covers only some objects. It is then no operation of the record's, whose head stays. */
  readonly isPartial?: boolean;
  /** Whether this is another try at the record's revision, which leaves what was applied before as it is now. */
  readonly leavesDrift?: boolean;
  /** Whether to make the app's namespace again if it goes during the run. Only an Application's record outlives it. */
  readonly restoresNamespace?: boolean;
  readonly stored: StoredRecord | undefined;
  /** The recorded objects that are declared or still the app's, by key. */
  readonly inventory: ReadonlyMap<string, InventoryEntry>;
  /** The inventory's objects that are not declared. */
  readonly pruneCandidates: readonly InventoryEntry[];
  readonly live: ObjectSnapshot;
  readonly dryRuns: ReadonlyMap<DesiredObject, ObjectDryRun>;
  readonly syncOptions: readonly string[];
  readonly updater: Updater;
  readonly redact: Redact;
  /** Whether another app's object may be taken over. */
  readonly mayAdopt: (live: KubeObject) => boolean;
}

/** Whether an earlier try has applied an object, which this one leaves whatever has become of it. */
export function isLeftAsApplied(
  { leavesDrift, inventory }: Pick<PreparedSync, "leavesDrift" | "inventory">,
  declared: DesiredObject,
): boolean {
  return leavesDrift === true && inventory.get(declared.key)?.digest === declared.digest && !isRunOnEverySync(declared);
}
