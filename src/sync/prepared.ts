import type { Rejection } from "../health/rejection.ts";
import type { Survey } from "../observe/survey.ts";
import type { Declared } from "../plan/declared.ts";
import type { Plan } from "../plan/plan.ts";
import type { Effects } from "../plan/unapplied.ts";
import type { Entry, Operation, RenderStatus } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { KubeObject } from "../resource/object.ts";
import type { ImportedRevision } from "./helm-takeover.ts";
import type { DeclaredRelease } from "./releases.ts";
import type { Updater } from "./update.ts";

/** What a dry run showed of one object. */
export interface Trial {
  readonly need: "nothing" | "apply" | "recreate";
  readonly before?: KubeObject;
  readonly after?: KubeObject;
  readonly ceded?: boolean;
  /** Set where the server has tried an update. */
  readonly effects?: Effects;
  readonly rejection?: Rejection;
  /** The server's, for a plan to show. A real write shows its own. */
  readonly warnings?: readonly string[];
}

/** All that is read and decided before an operation's first write. */
export interface Prepared {
  readonly plan: Plan;
  readonly catalog: Catalog;
  readonly manifests: readonly Declared[];
  /** By the id of each step that applies it. */
  readonly declared: ReadonlyMap<string, Declared>;
  readonly revision: number;
  readonly digest: string;
  readonly source?: string;
  readonly hooks?: string;
  readonly basis?: string;
  readonly renders?: readonly RenderStatus[];
  readonly releases: readonly DeclaredRelease[];
  /** The revisions that Helm has deployed since the record was written. */
  readonly imported?: readonly ImportedRevision[];
  /** It covers only some objects, so it is no operation of the record's: the head stays as it is. */
  readonly isPartial?: boolean;
  readonly operation: Operation;
  readonly stored: Stored | undefined;
  /** The recorded objects that are declared or still the app's, by key. */
  readonly inventory: ReadonlyMap<string, Entry>;
  /** Those of them that are not declared. */
  readonly leavers: readonly Entry[];
  readonly live: Survey;
  readonly trials: ReadonlyMap<Declared, Trial>;
  readonly syncOptions: readonly string[];
  readonly updater: Updater;
  readonly redact: (text: string) => string;
  /** Whether another app's object may be taken over. */
  readonly mayAdopt: (live: KubeObject) => boolean;
}
