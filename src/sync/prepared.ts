import type { Survey } from "../observe/survey.ts";
import type { Declared } from "../plan/declared.ts";
import type { Plan } from "../plan/plan.ts";
import type { Entry, Operation } from "../record/state.ts";
import type { Stored } from "../record/store.ts";
import type { Catalog } from "../resource/api-kind.ts";
import type { Trial } from "./preflight.ts";
import type { Updater } from "./update.ts";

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
}
