import type { App } from "../core/app.ts";
import type { ObjectRef } from "../core/identity.ts";
import type { Origin } from "../core/object.ts";
import type { Stage } from "../core/stage.ts";

/**
 * How far a step must have come for another to start.
 * - `written`: the server has accepted the object.
 * - `ready`: its verdict opens a wave; for a removal, it is gone or kept.
 * - `settled`: it is ready, and its new containers have stayed up.
 */
export type Milestone = "written" | "ready" | "settled";

export interface Edge {
  /** The id of the step that is waited for. */
  readonly on: string;
  readonly until: Milestone;
  /** What Kubernetes requires, as in "mounts". An edge that only keeps the order of stages has none. */
  readonly because?: string;
}

interface StepBase {
  readonly id: string;
  readonly stage: Stage;
  readonly after: readonly Edge[];
}

export interface ApplyStep extends StepBase {
  readonly type: "apply";
  readonly ref: ObjectRef;
  readonly origin: Origin;
  readonly hook: boolean;
}

export interface RemoveStep extends StepBase {
  readonly type: "remove";
  readonly ref: ObjectRef;
}

/** A step that does nothing. It lets many steps wait for many others with few edges. */
export interface GateStep extends StepBase {
  readonly type: "gate";
  /** What has happened when it opens, as in "wave 0 is ready". */
  readonly label: string;
}

export type Step = ApplyStep | RemoveStep | GateStep;

/** An object that is written before the stage that its manifest asks for, or is pruned before the rest. */
export interface Move {
  readonly ref: ObjectRef;
  readonly from: Stage;
  readonly to: Stage;
  /** Why it moves, as in "Job/migrate runs as it". */
  readonly because: string;
}

/** A remark, on one object or on the app. The message is a whole sentence. */
export interface Notice {
  readonly ref?: ObjectRef;
  /** The code of a hazard that every front shows. */
  readonly reason?: "SecretReplaced" | "RestartNeeded" | "ClaimsUnchanged" | "RecordRecovered";
  readonly message: string;
  readonly origin?: Origin;
}

export type SkipNotice = Required<Omit<Notice, "reason">>;

/** What a run will do, and in what order. It is plain data and holds no object's content. */
export interface Plan {
  readonly version: 1;
  readonly app: App;
  /** An acyclic graph. Every step comes after those that it waits for. */
  readonly steps: readonly Step[];
  /** The SyncFail hooks, which run if `steps` fail or time out. */
  readonly onFailure: readonly Step[];
  readonly moves: readonly Move[];
  /** What may go wrong, such as a reference that nothing satisfies or an unknown option. */
  readonly hazards: readonly Notice[];
  /** Declared objects that this run does not apply. */
  readonly skipped: readonly SkipNotice[];
  /** What the plan takes for granted because it could not look. */
  readonly assumptions: readonly string[];
}
